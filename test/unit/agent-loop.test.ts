import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { History } from "../../src/agent/history.js";
import { sideBySide } from "../../src/agent/run-calls.js";
import { understandReply, withoutThinking } from "../../src/agent/understand.js";
import { lineSplitter, readCliLine } from "../../src/infer-cli/cli-output.js";
import { argumentsForCli, outcomeOfCli, slimDefinition } from "../../src/infer-cli/cli-tools.js";
import { ContextOverflow } from "../../src/models/chat.js";

const SEEDED = { seed: 1, numRuns: 200 };
const call = (name, args = {}, id = name) => ({
  id,
  type: "function",
  function: { name, arguments: JSON.stringify(args) },
});

describe("the CLI's output", () => {
  it("gives the same lines however the bytes arrive, and drops only those past the limit", () => {
    const line = fc.string({ unit: "grapheme", maxLength: 20 }).filter((text) => !text.includes("\n"));
    const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
    const holds = fc.property(fc.array(line), sizes, fc.nat(80), (lines, chunks, longest) => {
      const seen = [];
      const split = lineSplitter((text) => seen.push(text), longest);
      const bytes = Buffer.from(lines.map((text) => `${text}\n`).join(""));
      for (let [at, index] = [0, 0]; at < bytes.length; at += chunks[index++ % chunks.length]) {
        split(bytes.subarray(at, at + chunks[index % chunks.length]));
      }
      expect(seen).toEqual(lines.filter((text) => Buffer.byteLength(text) <= longest));
    });
    fc.assert(holds, SEEDED);
  });

  it("passes on only what it knows, in its proper shape, whatever a line holds", () => {
    const any = fc.jsonValue({ maxDepth: 1 });
    const event = fc.record({
      type: fc.constantFrom("notification", "agent_error", "info"),
      role: fc.constantFrom("tool", "assistant"),
      todos: fc.oneof(any, fc.array(any)),
      ...Object.fromEntries(["message", "content", "tool_call_id", "tool_execution"].map((key) => [key, any])),
    });
    const listener = {
      onTodos: (todos) => todos.map(({ content }) => expect(content).toBeTypeOf("string")),
      onError: (message) => expect(message).toBeTypeOf("string"),
      onResult: (id, { content }) => expect([typeof id, typeof content]).toEqual(["string", "string"]),
      onOther: (line) => expect(line).toBeTypeOf("string"),
    };
    const line = fc.oneof(fc.string(), fc.json(), event.map(JSON.stringify));
    fc.assert(
      fc.property(line, (text) => readCliLine(text, listener)),
      SEEDED,
    );
  });
});

describe("the CLI's tools", () => {
  it("offer a tool that the action does not know as it is", () => {
    const tool = { type: "function", function: { name: "Memory", parameters: { properties: { description: {} } } } };
    expect(slimDefinition(tool)).toBe(tool);
  });

  it("get a plan in the one form that the CLI takes", () => {
    const todos = ["Plain", { id: 2, title: "B", status: "In Progress" }, { content: "C", status: "active" }];
    expect(argumentsForCli("TodoWrite", { todos }, "/checkout").todos).toEqual([
      { content: "Plain", status: "pending" },
      { content: "B", status: "in_progress" },
      { content: "C", status: "pending" },
    ]);
  });

  it("fail the run when one wants an approval", () => {
    expect(() => outcomeOfCli("Memory", { failed: true, rejected: true, content: "" })).toThrow("wants an approval");
  });
});

const toolOf = (name, properties = {}) => ({ definition: { function: { name, parameters: { properties } } } });
const TOOLS = [
  toolOf("Read"),
  toolOf("Write", { content: { type: "string" } }),
  toolOf("MultiEdit", { edits: { type: "array" } }),
];
const understood = (text, toolCalls = []) => understandReply({ text, toolCalls }, TOOLS, false);

describe("a reply", () => {
  it.each([
    ["<think>a</think>b", "b"],
    [" <Thinking>a\n</Thinking>\n<think>c</think>\nb", "b"],
    ["opened by the template\n</think>\n\nb", "b"],
    ["<think>cut off", ""],
    ["Strip `<think>` and `</think>`\nfirst.", "Strip `<think>` and `</think>`\nfirst."],
    ["Like this:\n```\n</think>\n```", "Like this:\n```\n</think>\n```"],
  ])("%j says %j", (text, said) => {
    expect(withoutThinking(text)).toBe(said);
  });

  it.each([
    ["<tool_call>\n{}\n</tool_call>", "asText"],
    ['Let me look.\n<function_calls>\n<invoke name="Read">', "asText"],
    ['[TOOL_CALLS]Read{"file_path": "a"}', "asText"],
    ['```json\n{"name": "read", "parameters": {"file_path": "a"}}\n```', "asText"],
    ["```xml\n<tool_call>x</tool_call>\n```", "asText"],
    ["The parser misses `<tool_call>` tags:\n```\n<function=Read>\n```", undefined],
    ['{"name": "widgets", "arguments": 3}', undefined],
    [" \n", "empty"],
  ])("%j is the mistake %s", (text, mistake) => {
    expect(understood(text).mistake).toBe(mistake);
  });

  it("keeps a file's content as text, even if that is JSON", () => {
    const calls = [call("write", { content: "[1]" }), call("multi_edit", { arguments: { edits: "[1]" } })];
    expect(understood("", calls).calls).toMatchObject([
      { name: "Write", args: { content: "[1]" } },
      { name: "MultiEdit", args: { edits: [1] } },
    ]);
  });

  it("gives every call a tool or a correction, whatever it holds", () => {
    const name = fc.oneof(fc.string(), fc.constantFrom("Read", "MultiEdit", "constructor"));
    const holds = fc.property(fc.string(), name, fc.oneof(fc.string(), fc.json()), (text, name, args) => {
      const [{ tool, fault }] = understood(text, [{ id: "1", function: { name, arguments: args } }]).calls;
      expect(Boolean(tool)).toBe(!fault);
    });
    fc.assert(holds, SEEDED);
  });

  it("has its calls run in order, and only reads side by side", () => {
    const holds = fc.property(fc.array(fc.boolean()), (kinds) => {
      const calls = kinds.map((readsOnly) => ({ tool: { readsOnly } }));
      const groups = sideBySide(calls);
      expect(groups.flat()).toEqual(calls);
      expect(groups.filter((group) => group.length > 1 && group.some(({ tool }) => !tool.readsOnly))).toEqual([]);
      expect(groups.filter((group, at) => group[0].tool.readsOnly && groups[at + 1]?.[0].tool.readsOnly)).toEqual([]);
    });
    fc.assert(holds, SEEDED);
  });
});

describe("the history", () => {
  /** Plays turns with results of these sizes, against a provider that takes `most` characters. Returns its requests. */
  async function play(sizes, { notes = "notes", contextWindow = 4000, most = Number.POSITIVE_INFINITY } = {}) {
    const requests = [];
    async function complete(_, request) {
      const size = JSON.stringify(request.messages).length;
      if (size > most) throw new ContextOverflow("Too long.", "");
      const id = `call${requests.push(structuredClone(request))}`;
      const turn = { text: "", toolCalls: [call("Read", {}, id)], inputTokens: size / 3, outputTokens: 1 };
      return request.tools ? turn : { text: notes };
    }
    const run = { config: { "compact-auto-at": 50 }, journal: { run: {} } };
    const history = new History({ run, contextWindow, models: { complete } }, "system", "task", []);
    for (const size of sizes)
      history.addResults([{ call: (await history.ask([])).toolCalls[0], text: "x".repeat(size) }]);
    await history.ask([]);
    return requests;
  }
  const rolesIn = ({ messages }) => messages.map(({ role }) => role).join(" ");

  it("asks for notes within the window, and keeps each result with its call", async () => {
    const [summary, next] = (await play([50_000, 50_000, 50_000])).slice(-2);
    expect(JSON.stringify(summary).length).toBeLessThan(4000 * 3);
    expect(rolesIn(next)).toBe("system user user assistant tool");
    expect(next.messages[2].content).toMatch(/notes$/);
  });

  it.each([
    [undefined, 1],
    [50, 0],
  ])("with compact-auto-at %s, summarises %i times before the price rises, from the cache", async (percent, times) => {
    const requests = [];
    async function complete(_, request) {
      const id = `call${requests.push(structuredClone(request))}`;
      if (/your notes/.test(request.messages.at(-1).content)) return { text: "notes", toolCalls: [] };
      return { text: "", toolCalls: [call("Read", {}, id)], inputTokens: requests.length * 31_000, outputTokens: 1 };
    }
    const run = { config: { "compact-auto-at": percent }, journal: { run: {} } };
    const history = new History(
      { run, contextWindow: 1e6, priceStep: 1e5, models: { complete } },
      "system",
      "task",
      [],
    );
    for (const text of "abcd")
      history.addResults([{ call: (await history.ask([{ definition: "T" }])).toolCalls[0], text }]);
    expect(requests).toHaveLength(4 + times);
    expect(requests[3].tools).toEqual(["T"]);
    expect(requests[3].messages.slice(0, 6)).toEqual(requests[2].messages);
  });

  it("loses nothing when the notes come back empty, or there is little to replace", async () => {
    expect((await play([50_000, 50_000, 50_000], { notes: " " })).at(-1).messages).toHaveLength(8);
    expect((await play([50_000, 50_000])).at(-1).messages).toHaveLength(6);
  });

  it("fits any results into a window that is smaller than it was told, and keeps the task", async () => {
    const holds = fc.asyncProperty(fc.array(fc.nat(90_000), { maxLength: 40, size: "max" }), async (sizes) => {
      const { messages } = (await play(sizes, { contextWindow: 1_000_000, most: 12_000 })).at(-1);
      expect(messages[1].content).toBe("task");
    });
    await fc.assert(holds, { ...SEEDED, numRuns: 30 });
  });
});
