import { event, splitResults, textIn, type Wire } from "../script.js";

const FINISH = { stop: "STOP", calls: "STOP", length: "MAX_TOKENS", refusal: "SAFETY" };

/** Gemini's API, also as Vertex serves it. */
export const google: Wire = {
  path: /:streamGenerateContent$/,
  view: ({ systemInstruction, contents, tools = [] }) => ({
    system: textIn(systemInstruction?.parts),
    messages: contents.flatMap(({ role, parts }) =>
      splitResults(role === "model" ? "assistant" : role, parts, (part) => part.functionResponse?.response.content),
    ),
    tools: tools.flatMap((tool) => tool.functionDeclarations).map((tool) => tool.name),
    images: contents.flatMap(({ parts }) => parts).filter((part) => part.inlineData).length,
  }),
  stream({ text, thinking, signature, calls, finish, usage }) {
    const parts = [
      ...(thinking ? [{ text: thinking, thought: true }] : []),
      ...(text ? [{ text }] : []),
      ...calls.map(({ name, args }, index) => ({
        functionCall: { name, args: JSON.parse(args) },
        thoughtSignature: index === 0 ? signature : undefined,
      })),
    ];
    const last = { text: "", thoughtSignature: calls.length ? undefined : signature };
    const usageMetadata = usage && {
      promptTokenCount: usage.input,
      cachedContentTokenCount: usage.cached,
      candidatesTokenCount: usage.output,
    };
    return {
      content: parts.map((part) => event({ candidates: [{ content: { role: "model", parts: [part] } }] })),
      ending: [
        event({
          candidates: [{ content: { role: "model", parts: [last] }, finishReason: FINISH[finish] }],
          usageMetadata,
        }),
      ],
    };
  },
};
