import type {
  LanguageModelV3FilePart,
  LanguageModelV3FunctionTool,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3TextPart,
} from "@ai-sdk/provider";
import { type ChatMessage, type ChatTool, type ContentPart, type ToolCall, textOf } from "./chat.js";
import { type Replies, validName } from "./replies.js";

type UserPart = LanguageModelV3TextPart | LanguageModelV3FilePart;

const partsOf = ({ content }: ChatMessage): ContentPart[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);

const isImage = (part: ContentPart) => part.type === "image_url";

export const hasImages = (messages: ChatMessage[]) => messages.some((message) => partsOf(message).some(isImage));

function userParts(part: ContentPart, withImages: boolean): UserPart[] {
  if (part.type !== "image_url") return part.text?.trim() ? [{ type: "text", text: part.text }] : [];
  // Any other URL would be fetched, from outside the sandbox, at the agent's word.
  const [prefix, mediaType] = /^data:(image\/[\w.+-]+);base64,/.exec(part.image_url.url) ?? [];
  if (!prefix || !mediaType || !withImages) return [{ type: "text", text: "[An image that you cannot see was here.]" }];
  return [{ type: "file", mediaType, data: part.image_url.url.slice(prefix.length) }];
}

function resultMessage({ id, function: { name } }: ToolCall, result?: ChatMessage): LanguageModelV3Message {
  const text = result ? textOf(result) : "The call did not run.";
  const output = { type: "text" as const, value: text.trim() ? text : "(empty)" };
  return { role: "tool", content: [{ type: "tool-result", toolCallId: id, toolName: validName(name), output }] };
}

/**
 * The conversation in the shape that every provider accepts: one system message, at the start, and each call
 * followed at once by its result. A stopped or compacted session breaks both rules.
 */
export function toPrompt(messages: ChatMessage[], replies: Replies, withImages: boolean): LanguageModelV3Prompt {
  const results = new Map(messages.filter(({ role }) => role === "tool").map((each) => [each.tool_call_id, each]));
  const called = new Set(messages.flatMap((message) => message.tool_calls ?? []).map(({ id }) => id));
  const prompt: LanguageModelV3Prompt = [];
  for (const [index, message] of messages.entries()) {
    const last = prompt.at(-1);
    if (message.role === "system" && (!last || last.role === "system")) {
      const content = [last?.content, textOf(message)].filter(Boolean).join("\n\n");
      if (content) prompt[0] = { role: "system", content };
    } else if (message.role === "assistant") {
      const content = replies.recall(message, messages.slice(0, index));
      if (content.length > 0) prompt.push({ role: "assistant", content });
      prompt.push(...(message.tool_calls ?? []).map((call) => resultMessage(call, results.get(call.id))));
    } else {
      // A result's text is already with its call. Few providers take an image there.
      const parts = called.has(message.tool_call_id ?? "") ? partsOf(message).filter(isImage) : partsOf(message);
      const content = parts.flatMap((part) => userParts(part, withImages));
      if (content.length > 0) prompt.push({ role: "user", content });
    }
  }
  return prompt;
}

/** Mistral refuses a user message straight after a tool message, which is where reminders go. */
export function separateUserFromTool(prompt: LanguageModelV3Prompt): LanguageModelV3Prompt {
  const bridge: LanguageModelV3Message = { role: "assistant", content: [{ type: "text", text: "Noted." }] };
  return prompt.flatMap((message, index) =>
    message.role === "user" && prompt[index - 1]?.role === "tool" ? [bridge, message] : [message],
  );
}

export function toTools(tools: ChatTool[], strict: false | undefined): LanguageModelV3FunctionTool[] {
  return tools.map(({ function: { name, description, parameters } }) => ({
    type: "function",
    name,
    description,
    inputSchema: { type: "object", properties: {}, ...parameters },
    strict,
  }));
}
