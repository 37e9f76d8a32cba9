import { event, partsOf, splitResults, textIn, type Wire } from "../script.js";

const FINISH = { stop: "end_turn", calls: "tool_use", length: "max_tokens", refusal: "refusal" };

/** Anthropic's messages, also as Vertex serves them. */
export const anthropic: Wire = {
  path: /\/messages$|:streamRawPredict$/,
  billsEarly: true,
  view: ({ system, messages, tools = [] }) => ({
    system: textIn(system),
    messages: messages.flatMap(({ role, content }) =>
      splitResults(role, partsOf(content), (part) => (part.type === "tool_result" ? textIn(part.content) : undefined)),
    ),
    tools: tools.map((tool) => tool.name),
    images: messages.flatMap((message) => partsOf(message.content)).filter((part) => part.type === "image").length,
  }),
  stream({ text, thinking, signature, calls, finish, usage = { input: 0, output: 0, cached: 0 } }) {
    const blocks: object[][] = [];
    if (thinking) {
      blocks.push([
        { type: "thinking", thinking: "" },
        { type: "thinking_delta", thinking },
        { type: "signature_delta", signature },
      ]);
    }
    if (text) {
      blocks.push([
        { type: "text", text: "" },
        { type: "text_delta", text },
      ]);
    }
    for (const { id, name, args } of calls) {
      blocks.push([
        { type: "tool_use", id, name, input: {} },
        { type: "input_json_delta", partial_json: args },
      ]);
    }
    const counts = {
      input_tokens: usage.input - usage.cached,
      cache_read_input_tokens: usage.cached,
      output_tokens: 0,
    };
    return {
      content: [
        { type: "message_start", message: { id: "msg_1", role: "assistant", model: "scripted", usage: counts } },
        ...blocks.flatMap(([block, ...deltas], index) => [
          { type: "content_block_start", index, content_block: block },
          ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
          { type: "content_block_stop", index },
        ]),
      ].map(event),
      ending: [
        { type: "message_delta", delta: { stop_reason: FINISH[finish] }, usage: { output_tokens: usage.output } },
        { type: "message_stop" },
      ].map(event),
    };
  },
};
