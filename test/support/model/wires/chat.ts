import { event, type Json, partsOf, textIn, type View, type Wire } from "../script.js";

const FINISH = { stop: "stop", calls: "tool_calls", length: "length", refusal: "content_filter" };
const isSystem = (message: Json) => ["system", "developer"].includes(message.role);

export function chatView({ messages, tools = [] }: Json): View {
  return {
    system: messages
      .filter(isSystem)
      .map((message) => textIn(message.content))
      .join("\n"),
    messages: messages
      .filter((message) => !isSystem(message))
      .map(({ role, content }) => ({ role, text: textIn(content) })),
    tools: tools.map((tool) => tool.function.name),
    images: messages.flatMap((message) => partsOf(message.content)).filter((part) => part.type === "image_url").length,
  };
}

/** Each provider has its own field for thinking. */
function thinkingDelta(provider: string, text: string, signature: string): object {
  if (provider === "groq") return { reasoning: text };
  if (provider === "mistral") return { content: [{ type: "thinking", thinking: [{ type: "text", text }] }] };
  if (provider === "openrouter") return { reasoning_details: [{ type: "reasoning.text", text, signature }] };
  return { reasoning_content: text };
}

/** OpenAI's chat completions, which most providers also speak. */
export const chat: Wire = {
  path: /\/chat\/completions$/,
  view: chatView,
  stream({ provider, text, thinking, signature, calls, finish, usage }) {
    const head = { id: "chatcmpl-1", object: "chat.completion.chunk", created: 1, model: "scripted" };
    const delta = (fields: object) => event({ ...head, choices: [{ index: 0, delta: fields, finish_reason: null }] });
    const counts = usage && {
      prompt_tokens: usage.input,
      completion_tokens: usage.output,
      total_tokens: usage.input + usage.output,
      prompt_tokens_details: { cached_tokens: usage.cached },
      ...(provider === "deepseek" && { prompt_cache_hit_tokens: usage.cached }),
    };
    const totals = { usage: counts, ...(provider === "groq" && { x_groq: { usage: counts } }) };
    return {
      content: [
        delta({ role: "assistant", content: "" }),
        ...(thinking ? [delta(thinkingDelta(provider, thinking, signature))] : []),
        ...(text ? [delta({ content: text })] : []),
        ...calls.map(({ id, name, args }, index) =>
          delta({ tool_calls: [{ index, id, type: "function", function: { name, arguments: args } }] }),
        ),
      ],
      ending: [
        event({ ...head, choices: [{ index: 0, delta: {}, finish_reason: FINISH[finish] }], ...totals }),
        "data: [DONE]\n\n",
      ],
    };
  },
};
