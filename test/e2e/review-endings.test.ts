import { expect, test } from "vitest";
import { resultOf } from "../support/delivered.js";
import { bash } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { verdict } from "../support/threads.js";

const FINDING = { path: "src/greet.js", line: 1, body: "The name is not escaped." };

test("a review that is wrapped up at a limit posts its findings, and the commit does not count as reviewed", async () => {
  const s = await scene();
  const event = s.github.events.pullRequest(s.github.openPull());
  const script = [...["ls", "pwd", "ls src", "ls -a"].map(bash), verdict("I got halfway.", [FINDING])];
  const run = await s.run({ event, inputs: { "max-turns": 5, "review-inline": true }, script });
  expect([run.outputs.status, s.github.threads.length]).toEqual(["stopped-early", 1]);
  expect(resultOf(s)).toContain("1 finding in the review");

  const again = await s.run({ event, inputs: { "review-inline": true }, script: [verdict("One fault.", [FINDING])] });
  expect([again.model.requests.length, again.outputs.status, s.github.threads.length]).toEqual([1, "success", 1]);
});

test("an automatic review that a newer push cancels posts nothing", async () => {
  const s = await scene();
  const pull = s.github.openPull();
  const action = await s.start({ event: s.github.events.pullRequest(pull), script: [{ hang: true }] });
  await action.model.waitForRequest();
  s.github.commit(pull, { "later.js": "// later\n" });
  const run = await action.cancel();
  expect([run.outputs.status, s.github.requestsTo(({ isWrite }) => isWrite)]).toEqual(["skipped", []]);
});

test("an automatic review of nothing but a lock file costs no model call and posts nothing", async () => {
  const s = await scene();
  const pull = s.github.openPull({ files: { "package-lock.json": "{}\n" } });
  const run = await s.run({ event: s.github.events.pullRequest(pull), inputs: { "setup-command": "off" } });
  expect(run.outputs).toMatchObject({ status: "skipped", result: expect.stringContaining("lock files") });
  expect([run.exitCode, run.model.requests, s.github.requestsTo(({ isWrite }) => isWrite)]).toEqual([0, [], []]);
});
