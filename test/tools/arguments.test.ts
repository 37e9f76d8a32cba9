import fc from "fast-check";
import { expect, test } from "vitest";
import { allowing, toolRig } from "./rig.js";

const namesOf = (tools) => tools.map(({ definition }) => definition.function.name).join(" ");

test("offers ten small definitions, and a read-only run nothing that changes a file", async () => {
  const { tools } = await toolRig();
  expect(namesOf(tools)).toBe("Bash Read Grep Glob Tree Write Edit MultiEdit Delete WebFetch");
  expect(namesOf(tools.filter(({ readsOnly }) => readsOnly))).toBe("Read Grep Glob Tree WebFetch");
  expect(JSON.stringify(tools.map(({ definition }) => definition)).length).toBeLessThan(3300);
  const reading = await toolRig({ allowList: allowing({ writable: false }) });
  expect(namesOf(reading.tools)).toBe("Bash Read Grep Glob Tree WebFetch");
});

test("understands what can mean only one thing", async () => {
  const { call, text } = await toolRig({ files: { a: "1\n1\nthree\n" } });
  expect(await call("Read", { path: "a", offset: "3", limit: null })).toBe("3\tthree");
  expect(await call("Grep", { query: "THREE", i: "True", path: "", format: "text" })).toMatch(/^a:\d:/);
  expect(await call("Edit", { filePath: "a", old_str: 1, newString: 2, replace_all: "true" })).toMatch(/2 places/);
  expect(await call("MultiEdit", { file_path: "a", edits: '[{"old_string":"three","new_string":""}]' })).toBe(
    "Edited.",
  );
  expect(text("a")).toBe("2\n2\n\n");
});

test("corrects the rest, and changes nothing on a parameter that it does not know", async () => {
  const { call, text } = await toolRig({ files: { a: "kept" } });
  expect(await call("Bash", {})).toBe('Error: Bash takes a JSON object with a "command". command must be a string.');
  expect(await call("Read", { file_path: "a", limit: "all" })).toMatch(/limit must be a number/);
  expect(await call("Grep", { pattern: "a", output_mode: "x" })).toMatch(/one of content, files_with_matches, count/);
  expect(await call("Write", { file_path: "a" })).toMatch(/content must be a string/);
  expect(await call("Write", { file_path: "a", content: "x", append: true })).toMatch(
    /no parameter append, so nothing/,
  );
  expect(text("a")).toBe("kept");
});

test("no arguments make a reading tool throw, or overrun its room", async () => {
  const { outcome } = await toolRig({ files: { a: "a\n".repeat(5000) }, resultCharacters: 2000 });
  const value = fc.oneof(fc.constantFrom("a", ".", "*", "{", "!", "\\", "x".repeat(5000), 1, true), fc.jsonValue());
  const key = fc.constantFrom("file_path", "path", "pattern", "glob", "offset", "limit", "-C", "type", "other");
  const property = fc.asyncProperty(
    fc.constantFrom("Read", "Grep", "Glob", "Tree"),
    fc.dictionary(key, value, { maxKeys: 3 }),
    async (name, args) => {
      const { text } = await outcome(name, { ...(/^G/.test(name) && { pattern: "a" }), ...args });
      expect(text).toMatch(/^.{1,2000}$/s);
      expect(text).not.toMatch(/The tool's process|undefined|is not a function/);
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 400 });
});
