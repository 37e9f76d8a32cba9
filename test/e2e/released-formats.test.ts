// What a release stored must open whole in every later one. The fixtures are as the first release wrote them.
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { parseRecord } from "../../src/github/record.js";
import { realCli } from "../support/capabilities.js";
import { call, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { PROJECT } from "../support/sources.js";
import { BOT, repliesOn, taskOf, verdict } from "../support/threads.js";

const RELEASED = join(PROJECT, "test/fixtures/released/v1");
const released = (path) => readFileSync(join(RELEASED, path), "utf8");

test("a change's record tells the next run what was asked and where the work is", async () => {
  const s = await scene();
  const issue = s.github.openIssue();
  s.github.comment(issue, released("change-comment.md"), { author: BOT });
  const task = taskOf(await s.run({ event: s.mention("@infer why?", issue), script: [say("Because.")] }));
  expect(task).toContain('You, in an earlier run, answering "@infer fix <this> -- now"');
  expect(task).toContain("Branch: fix/issue-1. Files: src/add.js");
  expect(task).not.toContain("Exit Code");
});

test("a review's record keeps its comment and its finding", async () => {
  const s = await scene();
  const pull = s.github.openPull();
  const { id } = s.github.comment(pull, released("review-comment.md"), { author: BOT });
  s.github.commit(pull, { "more.js": "1;\n" });
  const event = s.github.events.pullRequest(pull, { action: "synchronize" });
  const run = await s.run({ event, script: [verdict("Nothing new.")] });
  expect(taskOf(run)).toContain("F1 (open) src/greet.js:1: A missing name greets `undefined`.");
  const [comment, ...others] = repliesOn(s.github, pull);
  expect([comment.id, others]).toEqual([id, []]);
  expect(parseRecord(comment.body).findings).toEqual(parseRecord(released("review-comment.md")).findings);
});

test("a memory folder is shown, read and added to, and its facts keep their bytes", async () => {
  const folder = join(RELEASED, "memory");
  const paths = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)));
  const s = await scene();
  const memory = s.github.addRepository(
    "acme/memory",
    Object.fromEntries(paths.map((path) => [path, released(`memory/${path}`)])),
  );
  const added = { operation: "write", name: "lint", type: "project", description: "About lint", content: "None." };
  // Only the real CLI has the Memory tool.
  const steps = realCli
    ? [call("Memory", { operation: "read", name: "acme-widgets/build" }), call("Memory", added)]
    : [];
  const run = await s.run({
    event: s.mention("@infer hi"),
    inputs: { "memory-repo": memory.url },
    script: [...steps, say("Hi.")],
  });
  expect(taskOf(run)).toMatch(/About tone.*About build/s);
  if (!realCli) return;
  expect(run.model.requests[1].toolResults[0]).toContain("Run node test.js.");
  for (const path of paths) expect(memory.file("main", path).startsWith(released(`memory/${path}`)), path).toBe(true);
  expect(memory.file("main", "acme-widgets/lint.md")).toContain("None.");
});
