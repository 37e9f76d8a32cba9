import { event, type Wire } from "../script.js";
import { chatView } from "./chat.js";

const FINISH = { stop: "COMPLETE", calls: "TOOL_CALL", length: "MAX_TOKENS", refusal: "ERROR" };

/** Cohere's v2 chat. */
export const cohere: Wire = {
  path: /\/chat$/,
  view: chatView,
  stream({ text, thinking, calls, finish, usage = { input: 0, output: 0, cached: 0 } }) {
    const block = (type: string, value: string, index: number) => [
      { type: "content-start", index, delta: { message: { content: { type, [type]: "" } } } },
      { type: "content-delta", index, delta: { message: { content: { [type]: value } } } },
      { type: "content-end", index },
    ];
    const tokens = { input_tokens: usage.input, output_tokens: usage.output };
    const counts = { tokens, billed_units: tokens, cached_tokens: usage.cached };
    return {
      content: [
        { type: "message-start", id: "reply-1" },
        ...(thinking ? block("thinking", thinking, 0) : []),
        ...(text ? block("text", text, 1) : []),
        ...calls.flatMap(({ id, name, args }) => [
          {
            type: "tool-call-start",
            delta: { message: { tool_calls: { id, type: "function", function: { name, arguments: args } } } },
          },
          { type: "tool-call-end" },
        ]),
      ].map(event),
      ending: [event({ type: "message-end", delta: { finish_reason: FINISH[finish], usage: counts } })],
    };
  },
};
