import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BARE_DIFF, withoutStepsLines } from "../../src/workspace/preexisting-changes.js";
import { scratchFolder, writeTree } from "../support/download-site.js";
import { GIT_ENV } from "../support/github/repository.js";

function merge(committed, found, now) {
  const cwd = scratchFolder();
  writeTree(cwd, { committed, found, now });
  const diff = (to) =>
    spawnSync("git", [...BARE_DIFF, "--no-index", "found", to], { cwd, env: GIT_ENV, encoding: "utf8" }).stdout;
  return withoutStepsLines(found, diff("committed"), diff("now"));
}

test.each([
  ["both add to the end", "a\n", "a\nKEY\n", "a\nKEY\nb\n", "a\nb\n"],
  ["both add to the start", "a\n", "KEY\na\n", "b\nKEY\na\n", "b\na\n"],
  ["they change neighbours", "a\r\nb\r\n", "KEY\r\nb\r\n", "KEY\r\nc\r\n", "a\r\nc\r\n"],
  ["the file had no last line break", "a", "a\nKEY\n", "a\nKEY\nb", "a\nb"],
  ["the step removed the line before", "a\nb\n", "b\n", "c\n", "a\nc\n"],
  ["the agent undid the step's change", "a\nb\n", "KEY\nb\n", "a\nb\nc\n", "a\nb\nc\n"],
  ["the lines look like a diff", "a\n", "a\nKEY\n", "a\nKEY\n@@ -1 +1 @@\n\\ x\n+y\n", "a\n@@ -1 +1 @@\n\\ x\n+y\n"],
])("the agent's lines are kept when %s", (_, committed, found, now, result) => {
  expect(merge(committed, found, now)).toEqual({ text: result, whole: true });
});

test.each([
  ["changes the step's line", "a\n", "a\nKEY\n", "a\nKEY!\n"],
  ["writes among the step's lines", "a\n", "a\nKEY\nPIN\n", "a\nKEY\nb\nPIN\n"],
  ["writes where the step removed a line", "a\nb\n", "a\n", "a\nc\n"],
  ["changes the step's line and copies it", "a\nb\nc\n", "a\nb\nc\nKEY\n", "KEY\na\nb\nc\nKEY!\n"],
  ["moves the step's line", "a\nb\nc\n", "a\nb\nc\nKEY\n", "KEY\na\nb\nc\n"],
])("nothing is kept when the agent %s", (_, committed, found, now) => {
  expect(merge(committed, found, now)).toEqual({ text: committed, whole: false });
});

test("edits of different lines always come apart, however close they are", () => {
  const fates = fc.array(fc.constantFrom("same", "step", "agent", "added", "dropped"), { maxLength: 12 });
  const property = fc.property(fates, (lines) => {
    const text = (versions) => lines.map((fate, at) => (versions[fate] ?? "line #\n").replaceAll("#", at)).join("");
    const step = { step: "KEY #\n" };
    const agent = { agent: "edited #\n", added: "line #\nnew #\n", dropped: "" };
    expect(merge(text({}), text(step), text({ ...step, ...agent }))).toEqual({ text: text(agent), whole: true });
  });
  fc.assert(property, { seed: 7, numRuns: 150 });
});
