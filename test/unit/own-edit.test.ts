import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BARE_DIFF, withoutStepsLines } from "../../src/workspace/own-edits.js";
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
  ["it replaces the step's line with words of its own", "v = 1\nb\n", "v = 1-KEY\nb\n", "v = 2\nb\n", "v = 2\nb\n"],
  ["it deletes the line that the step changed", "a\nurl\nb\n", "a\nurl KEY\nb\n", "a\nb\n", "a\nb\n"],
  ["the lines look like a diff", "a\n", "a\nKEY\n", "a\nKEY\n@@ -1 +1 @@\n\\ x\n+y\n", "a\n@@ -1 +1 @@\n\\ x\n+y\n"],
])("the agent's lines are kept when %s", (_, committed, found, now, result) => {
  expect(merge(committed, found, now)).toEqual({ text: result });
});

test.each([
  ["changes the step's line", "a\n", "a\nKEY\n", "a\nKEY!\n", "a\n***!\n"],
  ["changes the step's word", "k=\n", "k=hunter22\n", "k = hunter23 # new\n", "k = *** # new\n"],
  ["adds to the step's short word", "pin=\n", "pin=7391\n", "pin=7391_old\n", "pin=***\n"],
  ["keeps a password with marks", "k=\n", "k=#p@ss!w0rd-\n", "k = #p@ss!w0rd- (new)\n", "k = *** (new)\n"],
  ["keeps a password of marks alone", "k=\n", "k= !@#$%^&*\n", "key= !@#$%^&*\n", "key= ***\n"],
  ["keeps a password of the file's own words", "db admin=\n", "db admin=admin\n", "pg admin=admin\n", "pg ***=***\n"],
  ["writes among the step's lines", "a\n", "a\nKEY\nPIN\n", "a\nKEY\nb\nPIN\n", "a\n***\nb\n***\n"],
  ["writes where the step removed a line", "a\nb\n", "a\n", "a\nc\n", "a\nc\n"],
  [
    "changes the step's line and copies it",
    "a\nb\nc\n",
    "a\nb\nc\nKEY\n",
    "KEY\na\nb\nc\nKEY!\n",
    "***\na\nb\nc\n***!\n",
  ],
  ["moves the step's line", "a\nb\nc\n", "a\nb\nc\nKEY\n", "KEY\na\nb\nc\n", "***\na\nb\nc\n"],
])("only the masked text has the edit when the agent %s", (_, committed, found, now, masked) => {
  expect(merge(committed, found, now)).toEqual({ text: committed, masked });
});

test("whatever the agent does to a step's lines, their words are in neither text, and its own are in one", () => {
  const step = fc.constantFrom("line #\n", "line # KEY#\n", "line #\nKEY#\n", "");
  const agent = fc.constantFrom("$&", "own#\n", "own#\n$&", "own# $&", "");
  const property = fc.property(fc.array(fc.tuple(step, agent), { maxLength: 8 }), (fates) => {
    const text = (version) => fates.map((fate, at) => version(fate).replaceAll("#", at)).join("");
    const now = text(([found, edit]) => edit.replace("$&", () => found || "\n"));
    const { text: kept, masked = kept } = merge(
      text(() => "line #\n"),
      text(([found]) => found),
      now,
    );
    expect(kept + masked).not.toContain("KEY");
    expect(masked.match(/own\d/g)).toEqual(now.match(/own\d/g));
  });
  fc.assert(property, { seed: 7, numRuns: 150 });
});

test("edits of different lines always come apart, however close they are", () => {
  const fates = fc.array(fc.constantFrom("same", "step", "agent", "added", "dropped"), { maxLength: 12 });
  const property = fc.property(fates, (lines) => {
    const text = (versions) => lines.map((fate, at) => (versions[fate] ?? "line #\n").replaceAll("#", at)).join("");
    const step = { step: "KEY #\n" };
    const agent = { agent: "edited #\n", added: "line #\nnew #\n", dropped: "" };
    expect(merge(text({}), text(step), text({ ...step, ...agent }))).toEqual({ text: text(agent) });
  });
  fc.assert(property, { seed: 7, numRuns: 150 });
});
