import { expect, test } from "vitest";
import { say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { taskOf, verdict } from "../support/threads.js";

const OVERRIDES = {
  "custom-instructions": "Be brief.",
  "system-prompt-issue": "Issue {{issueNumber}}.",
  "system-prompt-pr": "Pull {{ prNumber }}, {{headRef}} into {{baseRef}}.",
  "system-prompt-pr-fork": "Fork {{headRepoFullName}}, {{prNumber}}, {{headRef}} into {{baseRef}}.",
  "system-prompt-direct": "Direct.",
  "task-issue":
    "{{issueNumber}}|{{issueTitle}}|{{issueBody}}|{{existingWorkSection}}|{{recentCommentsSection}}|{{triggeringCommentSection}}",
  "task-pr":
    "{{prNumber}}|{{prTitle}}|{{prBody}}|{{headRef}}|{{baseRef}}|{{forkNotice}}|{{triggerSection}}|{{otherCommentsSection}}|{{diffStatSection}}|{{ciChecksSection}}",
  "task-direct": "Do this: {{prompt}}",
};

test("each kind of run takes its own system prompt and task template", async () => {
  const s = await scene();
  const { github } = s;
  const holding = (text) => expect.stringContaining(text);
  async function sent(event, inputs = {}) {
    const run = await s.run({ event, inputs: { ...OVERRIDES, ...inputs }, script: [verdict("Fine.")] });
    const { system } = run.model.requests[0];
    expect(system).toContain("\n\nBe brief.\n\nThe checkout is");
    expect(system).not.toContain("software engineer");
    return [system.split("\n")[0], ...taskOf(run).split("|")];
  }
  const issue = github.openIssue({ title: "Title", body: "Body {{issueTitle}}" });
  const pull = github.openPull({ title: "Change", body: "Resolves #1" });
  github.failCheck("test", "It broke");
  for (const thread of [issue, pull]) github.comment(thread, "Earlier");

  expect(await sent(s.mention("@infer why?", issue))).toEqual([
    ...["Issue 1.", "1", "Title", "Body {{issueTitle}}"],
    ...["#2", "Earlier", "@infer why?"].map(holding),
  ]);
  expect(await sent(s.mention("@infer review", pull))).toEqual([
    ...["Pull 2, feature into main.", "2", "Change", "Resolves #1", "feature", "main", ""],
    ...["@infer review", "Earlier", "src/greet.js", "It broke"].map(holding),
  ]);
  const onFork = await sent(s.mention("@infer why?", github.openPull({ fork: true })));
  expect([onFork[0], onFork[6]]).toEqual(["Fork outsider/widgets, 3, feature into main.", holding("from a fork")]);
  expect(await sent(github.events.issues(issue), { "direct-prompt": "Triage it" })).toEqual([
    "Direct.",
    expect.stringMatching(/^# Issue #1: Title.*Earlier.*Do this: Triage it$/s),
  ]);
});

test("an unknown template variable is named before anything is spent", async () => {
  const s = await scene();
  const run = await s.run({ event: s.mention("@infer why?"), inputs: { "task-issue": "{{issueTitel}}" } });
  expect(run).toMatchObject({ exitCode: 1, model: { requests: [] } });
  expect(s.github.comments(1)[1].body).toMatch(/task-issue.*issueTitel/);
});

test("structured output fits its schema after at most one repair turn, or the step fails", async () => {
  const s = await scene();
  const schema = '{"type": "object", "required": ["kind"], "properties": {"kind": {"enum": ["bug", "idea"]}},}';
  const reply = (kind) => say(`It is a ${kind}.\n\n\`\`\`json\n{ "kind": "${kind}" }\n\`\`\``);
  const run = (...script) =>
    s.run({ event: s.mention("@infer classify"), inputs: { "output-schema": `\ufeff${schema}` }, script });

  const repaired = await run(reply("fault"), reply("bug"));
  expect(repaired.model.requests[0].system).toContain(schema);
  expect(repaired.model.requests[1].messages.at(-1).text).toContain("allowed values");
  expect(repaired).toMatchObject({ exitCode: 0, outputs: { "structured-output": '{"kind":"bug"}' } });

  const failed = await run(reply("fault"), reply("flaw"), reply("bug"));
  expect(failed).toMatchObject({ exitCode: 1, outputs: { status: "failed", "structured-output": "" } });
  expect(failed.model.requests).toHaveLength(2);
  expect(s.github.comments(2)[1].body).toContain("does not fit `output-schema`");
});
