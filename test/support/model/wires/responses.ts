import { event, type Json, partsOf, textIn, type Wire } from "../script.js";

const isSystem = (item: Json) => ["system", "developer"].includes(item.role);
const INCOMPLETE = { length: "max_output_tokens", refusal: "content_filter" };

/** OpenAI's Responses API, also as Azure serves it. */
export const responses: Wire = {
  path: /\/responses$/,
  view: ({ input, tools = [] }) => ({
    system: textIn(input.filter(isSystem).flatMap((item) => partsOf(item.content))),
    messages: input.flatMap((item) => {
      if (item.type === "function_call_output") return { role: "tool", text: textIn(item.output) };
      return item.role && !isSystem(item) ? { role: item.role, text: textIn(item.content) } : [];
    }),
    tools: tools.map((tool) => tool.name),
    images: input.flatMap((item) => partsOf(item.content)).filter((part) => part.type === "input_image").length,
  }),
  stream({ text, thinking, signature, calls, finish, usage }) {
    const items: { item: Json; deltas: object[] }[] = [];
    if (thinking) {
      items.push({
        item: { type: "reasoning", id: `rs_${signature}`, encrypted_content: signature },
        deltas: [{ type: "response.reasoning_summary_text.delta", summary_index: 0, delta: thinking }],
      });
    }
    if (text) {
      const item = { type: "message", id: `msg_${signature}` };
      items.push({ item, deltas: [{ type: "response.output_text.delta", delta: text }] });
    }
    for (const { id, name, args } of calls) {
      const item = { type: "function_call", id: `fc_${id}`, call_id: id, name, arguments: args, status: "completed" };
      items.push({ item, deltas: [] });
    }
    const reason = INCOMPLETE[finish];
    const response = {
      incomplete_details: reason && { reason },
      usage: usage && {
        input_tokens: usage.input,
        input_tokens_details: { cached_tokens: usage.cached },
        output_tokens: usage.output,
      },
    };
    return {
      content: [
        { type: "response.created", response: { id: "resp_1", created_at: 1, model: "scripted" } },
        ...items.flatMap(({ item, deltas }, output_index) => [
          { type: "response.output_item.added", output_index, item },
          ...deltas.map((delta) => ({ ...delta, output_index, item_id: item.id })),
          { type: "response.output_item.done", output_index, item },
        ]),
      ].map(event),
      ending: [event({ type: reason ? "response.incomplete" : "response.completed", response })],
    };
  },
};
