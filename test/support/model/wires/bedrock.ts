import { gzipSync } from "node:zlib";
import { splitResults, textIn, type Wire } from "../script.js";

const FINISH = { stop: "end_turn", calls: "tool_use", length: "max_tokens", refusal: "content_filtered" };
const STRING_HEADER = 7;

function uint(value: number, bytes: number): Buffer {
  const buffer = Buffer.alloc(bytes);
  buffer.writeUIntBE(value, 0, bytes);
  return buffer;
}

/** `zlib.crc32` needs Node 20.15, but every gzip trailer holds the same sum. */
const withCrc = (bytes: Buffer) => Buffer.concat([bytes, gzipSync(bytes).subarray(-8, -4).reverse()]);

/** One message of AWS's binary event stream. */
function frame(type: string, payload: object): Buffer {
  const headers = Buffer.concat(
    Object.entries({ ":message-type": "event", ":event-type": type }).flatMap(([name, value]) => [
      uint(name.length, 1),
      Buffer.from(name),
      uint(STRING_HEADER, 1),
      uint(value.length, 2),
      Buffer.from(value),
    ]),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const prelude = withCrc(Buffer.concat([uint(headers.length + body.length + 16, 4), uint(headers.length, 4)]));
  return withCrc(Buffer.concat([prelude, headers, body]));
}

/** Bedrock's Converse API. */
export const bedrock: Wire = {
  path: /\/converse-stream$/,
  contentType: "application/vnd.amazon.eventstream",
  view: ({ system, messages, toolConfig }) => ({
    system: textIn(system),
    messages: messages.flatMap(({ role, content }) =>
      splitResults(role, content, (part) => part.toolResult && textIn(part.toolResult.content)),
    ),
    tools: (toolConfig?.tools ?? []).map((tool) => tool.toolSpec.name),
    images: messages.flatMap(({ content }) => content).filter((part) => part.image).length,
  }),
  stream({ text, thinking, signature, calls, finish, usage }) {
    const blocks: { start?: object; deltas: object[] }[] = [
      ...(thinking
        ? [{ deltas: [{ reasoningContent: { text: thinking } }, { reasoningContent: { signature } }] }]
        : []),
      ...(text ? [{ deltas: [{ text }] }] : []),
      ...calls.map(({ id, name, args }) => ({
        start: { toolUse: { toolUseId: id, name } },
        deltas: [{ toolUse: { input: args } }],
      })),
    ];
    const counts = usage && {
      inputTokens: usage.input - usage.cached,
      cacheReadInputTokens: usage.cached,
      outputTokens: usage.output,
      totalTokens: usage.input + usage.output,
    };
    return {
      content: [
        frame("messageStart", { role: "assistant" }),
        ...blocks.flatMap(({ start, deltas }, contentBlockIndex) => [
          ...(start ? [frame("contentBlockStart", { contentBlockIndex, start })] : []),
          ...deltas.map((delta) => frame("contentBlockDelta", { contentBlockIndex, delta })),
          frame("contentBlockStop", { contentBlockIndex }),
        ]),
      ],
      ending: [frame("messageStop", { stopReason: FINISH[finish] }), frame("metadata", { usage: counts })],
    };
  },
};
