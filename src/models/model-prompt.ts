import type {
  JSONObject,
  LanguageModelV3,
  LanguageModelV3FilePart,
  LanguageModelV3FunctionTool,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3TextPart,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import type { Config } from "../config/config.js";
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

/**
 * Uses all four marks that Anthropic allows. The one on the last result keeps the history cached when the message
 * after it is a note that the next request no longer has in that place.
 */
export function markForCache(
  prompt: LanguageModelV3Prompt,
  tools: LanguageModelV3FunctionTool[],
  mark: SharedV3ProviderOptions,
): void {
  const lastOf = (role: string) => prompt.findLast((message) => message.role === role);
  for (const item of [tools.at(-1), lastOf("system"), lastOf("tool"), prompt.at(-1)]) {
    if (item) item.providerOptions = mark;
  }
}

type Effort = NonNullable<Config["reasoning-effort"]>;

/** For models that take a number of thinking tokens in place of a level. */
const BUDGETS = { none: 0, minimal: 1024, low: 4000, medium: 10_000, high: 24_000, xhigh: 30_000 };
const CLAUDE_WITH_BUDGET = /claude-(3|\w+-4(-[015])?(-\d{8}|@|-v\d|$))/;

const fromLow = (effort: Effort) => (effort === "minimal" ? "low" : effort);
const upToHigh = (effort: Effort) => (effort === "xhigh" ? "high" : effort);

function claude(effort: Effort, name: string): { thinking: JSONObject; effort?: string } {
  if (effort === "none") return { thinking: { type: "disabled" } };
  if (CLAUDE_WITH_BUDGET.test(name)) return { thinking: { type: "enabled", budgetTokens: BUDGETS[effort] } };
  return { thinking: { type: "adaptive" }, effort: fromLow(effort) };
}

function gemini(effort: Effort, name: string): JSONObject {
  if (name.includes("gemini-2")) return { thinkingConfig: { thinkingBudget: BUDGETS[upToHigh(effort)] } };
  return { thinkingConfig: { thinkingLevel: effort === "none" ? "minimal" : upToHigh(effort) } };
}

function bedrock(effort: Effort, name: string): JSONObject {
  if (effort === "none") return {};
  if (!name.includes("claude")) return { reasoningConfig: { maxReasoningEffort: upToHigh(fromLow(effort)) } };
  const { thinking, effort: maxReasoningEffort } = claude(effort, name);
  return { reasoningConfig: { ...thinking, maxReasoningEffort } };
}

const OFF = { thinking: { type: "disabled" } };

/** How each package spells `reasoning-effort`, at the nearest level that it has. */
const THINKING: Record<string, (effort: Effort, name: string) => JSONObject> = {
  anthropic: claude,
  google: gemini,
  bedrock,
  // A deployment's name does not show that its model reasons.
  azure: (effort) => ({ reasoningEffort: effort, forceReasoning: true }),
  openrouter: (effort) => ({ reasoning: { effort } }),
  mistral: (effort) => ({ reasoningEffort: effort === "none" ? "none" : "high" }),
  groq: (effort) => ({ reasoningEffort: upToHigh(fromLow(effort)) }),
  xai: (effort) => ({ reasoningEffort: fromLow(effort) }),
  cohere: (effort) => (effort === "none" ? OFF : { thinking: { type: "enabled", tokenBudget: BUDGETS[effort] } }),
  deepseek: (effort) => (effort === "none" ? OFF : { thinking: { type: "enabled" }, reasoningEffort: fromLow(effort) }),
  moonshotai: (effort) =>
    effort === "none"
      ? OFF
      : { thinking: { type: "enabled" }, reasoningEffort: fromLow(effort) === "low" ? "low" : "high" },
};

/** The name under which a model's package looks for its options. */
function packageOf({ provider }: LanguageModelV3): string {
  return /anthropic|bedrock/.exec(provider)?.[0] ?? provider.replace(/\..*/, "");
}

export const speaksResponses = (model: LanguageModelV3) => model.provider.endsWith(".responses");

export function providerOptions(
  model: LanguageModelV3,
  effort: Effort | undefined,
  promptCacheKey: string,
): SharedV3ProviderOptions {
  const key = packageOf(model);
  const thinking = effort && (THINKING[key]?.(effort, model.modelId) ?? { reasoningEffort: effort });
  // With nothing stored at OpenAI, its package asks for the reasoning in encrypted form, which can be replayed.
  const storage = speaksResponses(model) && { store: false, promptCacheKey };
  return { [key]: { ...thinking, ...storage } };
}

/** Claude caches only what is marked. Other models cache a repeated prefix by themselves. */
export function cacheMark(model: LanguageModelV3): SharedV3ProviderOptions | undefined {
  const key = packageOf(model);
  const isClaude = model.modelId.includes("claude");
  if (key === "bedrock" && isClaude) return { bedrock: { cachePoint: { type: "default" } } };
  if (key === "anthropic" || (key === "openrouter" && isClaude))
    return { [key]: { cacheControl: { type: "ephemeral" } } };
  return undefined;
}
