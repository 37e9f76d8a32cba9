import { expect, test } from "vitest";
import { resultOf } from "../support/delivered.js";
import { FIXED, fix, plan } from "../support/jobs.js";
import { read, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { taskOf } from "../support/threads.js";

test("a plan changes nothing, and a later go-ahead carries it out", async () => {
  const s = await scene();
  const issue = s.github.openIssue();
  const script = [read("src/add.js"), plan(["Swap the operator"], 0), say("1. Swap the operator in `src/add.js`.")];
  const planned = await s.run({ event: s.mention("@infer plan this, don't code yet", issue), script });
  expect(planned.outputs.status).toBe("success");
  expect(planned.model.requests).toHaveLength(3);
  expect(planned.model.requests[0].tools.join()).not.toMatch(/Edit|Write/);
  expect(resultOf(s)).toMatch(/1\. Swap the operator.*`@infer go ahead`/s);
  expect(s.github.pushes).toEqual([]);

  const done = await s.run({ event: s.mention("@infer go ahead", issue), script: [...fix, say("Swapped.")] });
  expect(taskOf(done)).toMatch(/You, in an earlier run.*1\. Swap the operator.*@infer go ahead$/s);
  expect(s.github.file("fix/issue-1", "src/add.js")).toContain(FIXED);
});

test("/help tells a writer what this workflow allows, with no model and no checkout", async () => {
  const s = await scene();
  const issue = s.github.openIssue();
  const inputs = { "allowed-models": "openai/*", "trigger-label": "agent", "verify-command": "npm test" };
  const run = await s.run({ event: s.mention("@infer /help", issue), inputs, checkout: false });
  expect(run).toMatchObject({ exitCode: 0, outputs: { status: "skipped" }, model: { requests: [] } });
  expect(resultOf(s)).toMatch(/`@infer \/plan.*`@infer stop`.*`openai\/\*`.*`agent`.*`npm test`/s);
  expect(resultOf(s)).not.toContain("/demo");

  const stranger = s.github.events.issueComment(s.github.comment(issue, "@infer /help", { author: "outsider" }));
  expect((await s.run({ event: stranger, inputs })).outputs.status).toBe("refused");
  expect(resultOf(s)).not.toContain("npm test");

  await s.run({ event: s.mention("@infer stop", issue) });
  expect(resultOf(s)).toContain("No run is in progress");
  const later = await s.run({ event: s.mention("@infer why?", issue), script: [say("It subtracts.")] });
  expect(taskOf(later)).not.toMatch(/Who may ask|No run is/);
});
