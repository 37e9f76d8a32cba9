import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { compact } from "../../src/agent/compaction.js";
import { callRefusal, inOrder, slimTool } from "../../src/infer-cli/tool-calls.js";
import { hasCutLines, resultText } from "../../src/infer-cli/tool-results.js";
import { foldLine, lineSplitter } from "../../src/infer-cli/transcript.js";

const SEEDED = { seed: 1, numRuns: 200 };
const call = (name, args = {}, id = name) => ({
  id,
  type: "function",
  function: { name, arguments: JSON.stringify(args) },
});

describe("the transcript", () => {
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
      onResult: (_, { tool, content }) => expect([typeof tool, typeof content]).toEqual(["string", "string"]),
    };
    const line = fc.oneof(fc.string(), fc.json(), event.map(JSON.stringify));
    fc.assert(
      fc.property(line, (text) => foldLine(text, listener)),
      SEEDED,
    );
  });
});

describe("tool results", () => {
  const textOf = (tool, data) =>
    resultText({ tool, failed: false, rejected: false, content: JSON.stringify({ data }) });

  it.each([
    ["Bash", { output: "  a\tb\n\n" }, "  a\tb"],
    ["Read", { content: "", start_line: 9 }, "There are no lines at that offset."],
    ["Read", { content: "x", start_line: 1, end_line: 2000 }, "x\n[More lines may follow: read on from offset 2001.]"],
    ["Grep", {}, "No matches."],
    ["Grep", { files: ["./a/b.js"], truncated: true }, "a/b.js\n[There are more matches.]"],
    ["Grep", { counts: [{ file: "a", count: 2 }] }, "a:2"],
    ["Edit", { replaced_count: 3 }, "Edited in 3 places."],
    ["Delete", { deleted_files: null, deleted_dirs: ["lib"] }, "Deleted: lib"],
    ["WebFetch", { content: "x", saved_path: "/a.pdf" }, "Saved to /a.pdf"],
    ["Another", { a: 1 }, '{"a":1}'],
  ])("%s with %j", (tool, data, text) => expect(textOf(tool, data)).toBe(text));

  it("keep every line of a file as it is", () => {
    const line = fc.string({ unit: fc.constantFrom(" ", "\t", "1", "a", "é") });
    const holds = fc.property(fc.array(line, { minLength: 1 }), (lines) => {
      const content = lines.map((text, index) => `${String(index + 1).padStart(6)}\t${text}`).join("\n");
      expect(textOf("Read", { content })).toBe(lines.map((text, index) => `${index + 1}\t${text}`).join("\n"));
    });
    fc.assert(holds, SEEDED);
  });

  it("count as cut from 2,000 bytes on", () => {
    const lines = ["x".repeat(1999), "x".repeat(2000), "🎉".repeat(500)];
    expect(lines.map((line) => hasCutLines(`12\t${line}`, false))).toEqual([false, true, true]);
  });
});

describe("the calls of one reply", () => {
  const on = (name, file) => call(name, file ? { file_path: file } : {});

  it.each([
    [[on("Read", "a"), on("Read", "b"), on("Grep"), on("TodoWrite")], [4]],
    [[on("Write", "a"), on("Edit", "b"), on("TodoWrite")], [3]],
    [
      [on("Edit", "src/a"), on("Edit", "/work/src/a"), on("Bash"), on("Bash")],
      [1, 1, 1, 1],
    ],
  ])("run together unless they clash: %#", (calls, sizes) => {
    expect(inOrder(calls).map((batch) => batch.length)).toEqual(sizes);
  });

  it("keep their order, and nothing shares a batch with a change that it could see", () => {
    const onFile = fc.tuple(fc.constantFrom("Read", "Write", "Edit"), fc.constantFrom("a", "./a", "b"));
    const anywhere = fc.tuple(fc.constantFrom("Bash", "Grep", "Delete"));
    const holds = fc.property(fc.array(fc.oneof(onFile, anywhere)), (specs) => {
      const calls = specs.map(([name, file]) => ({ ...on(name, file), name, file: file?.at(-1) }));
      const batches = inOrder(calls);
      expect(batches.flat()).toEqual(calls);
      for (const batch of batches) {
        for (const change of batch.filter(({ name }) => name !== "Read" && name !== "Grep")) {
          const seeing = batch.filter(({ file }) => !file || !change.file || file === change.file);
          expect(seeing).toEqual([change]);
        }
      }
    });
    fc.assert(holds, SEEDED);
  });

  it.each([
    ["https://docs.test/a", true],
    ["https://API.docs.test/a", true],
    ["https://notdocs.test/", false],
    ["https://docs.test.other.test/", false],
    ["https://docs.test@other.test/", false],
    ["https://other.test/?docs.test", false],
    ["docs.test", false],
  ])("may fetch %s: %s", (url, allowed) => {
    expect(callRefusal(call("WebFetch", { url }), ["docs.test"]) === undefined).toBe(allowed);
  });

  it("offer a tool that the action does not know as it is", () => {
    const tool = { type: "function", function: { name: "Memory", parameters: { properties: { description: {} } } } };
    expect(slimTool(tool)).toBe(tool);
  });
});

describe("compaction", () => {
  const exchange = (id) => [
    { role: "assistant", content: "", tool_calls: [call("Read", {}, id)] },
    { role: "tool", tool_call_id: id, content: id.repeat(50_000) },
  ];
  const history = [{ role: "user", content: "task" }, ...["a", "b", "c"].flatMap(exchange)];
  const compacted = (messages, text, asked = []) =>
    compact(messages, { contextWindow: 4000, complete: async (request) => asked.push(request) && { text } });

  it("asks for notes within the window, and keeps each result with its call", async () => {
    const asked = [];
    const result = await compacted(history, "notes", asked);
    expect(JSON.stringify(asked).length).toBeLessThan(4000 * 3);
    expect(result).toEqual([history[0], { role: "user", content: expect.stringMatching(/notes$/) }, ...exchange("c")]);
  });

  it("loses nothing when the notes come back empty, or there is little to replace", async () => {
    expect(await compacted(history, " ")).toBe(history);
    expect(await compacted(history.slice(0, 5), "notes")).toEqual(history.slice(0, 5));
  });
});
