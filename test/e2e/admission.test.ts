import { expect, test } from "vitest";
import { FIXED, fix } from "../support/jobs.js";
import { say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { repliesOn, taskOf } from "../support/threads.js";

const script = [say("An answer. Write @infer again for more.")];

function expectNoRun(run, status) {
  expect(run).toMatchObject({ exitCode: 0, postExitCode: 0, outputs: { status, "exit-code": "" } });
  expect(run.model.requests).toEqual([]);
}

async function asking() {
  const s = await scene();
  const issue = s.github.openIssue();
  const ask = (by, inputs = {}, text = "@infer why?") =>
    s.run({ event: s.github.events.issueComment(s.github.comment(issue, text, by)), inputs, script });
  return { s, github: s.github, issue, ask, replies: () => repliesOn(s.github, issue).map(({ body }) => body) };
}

test("an event that is no request makes no API call", async () => {
  const s = await scene();
  const { github } = s;
  const { events } = github;
  const issue = github.openIssue({ body: "@infer fxi this" });
  const noticed = [
    [s.mention("@Infer fix", issue), "trigger-ignore-case"],
    [events.pullRequest(github.openPull({ fork: true })), "no secrets"],
  ];
  const silent = [
    s.mention("ask @inference, cc @infer-bot\n\n> @infer fix\n\n```\n@infer\n```", issue),
    events.issues(github.edit(issue, { body: "@infer fix this" }), { action: "edited" }),
    events.issueComment(github.comment(issue, "@infer fix", { author: "Copilot" })),
    events.review(github.review(github.openPull(), { event: "APPROVE", author: "colleague" })),
    events.pullRequest(github.openPull({ head: "draft", draft: true })),
  ];
  for (const [event, notice] of [...noticed, ...silent.map((one) => [one])]) {
    const run = await s.run({ event, checkout: false });
    expectNoRun(run, "skipped");
    expect(run.annotations).toEqual(notice ? [{ level: "notice", message: expect.stringContaining(notice) }] : []);
  }
  expect(github.requests).toEqual([]);
});

test("a workflow that cannot work fails and says why", async () => {
  const s = await scene();
  const target = { ...s.github.events.pullRequest(s.github.openPull()), name: "pull_request_target" };
  for (const [event, why] of [
    [target, /pull_request_target would put the repository's secrets/],
    [s.github.events.schedule(), /`direct-prompt` or `custom-instructions`/],
  ] as const) {
    const run = await s.run({ event, checkout: false });
    expect(run).toMatchObject({ exitCode: 1, annotations: [{ level: "error", message: expect.stringMatching(why) }] });
  }
  expect(s.github.requests).toEqual([]);
});

test("someone without write access is told so once, whatever their association", async () => {
  const { github, issue, ask, replies } = await asking();
  github.permissions.set("triager", "triage");
  expectNoRun(await ask({ author: "outsider" }), "refused");
  expectNoRun(await ask({ author: "triager", association: "MEMBER" }), "refused");
  expect(replies()).toEqual([expect.stringContaining("Only people with write access")]);
  expect(github.comments(issue.number).flatMap(({ reactions }) => reactions)).toEqual([]);
});

test("the sender is checked, and a failed look-up is a no", async () => {
  const { s, github, issue, ask, replies } = await asking();
  const fault = github.fault({ match: "/permission", status: 403 });
  expectNoRun(await ask({}), "refused");
  expect([fault.hits, replies()]).toEqual([1, [expect.stringContaining("could not be checked")]]);

  github.edit(issue, { body: "@infer fix", editor: "outsider" });
  const event = github.events.issues(issue, { action: "edited" });
  expectNoRun(await s.run({ event, inputs: { "allowed-associations": "MEMBER" } }), "refused");

  // Some payloads call Copilot a user.
  const copilot = github.events.issueComment(github.comment(issue, "@infer fix", { author: "Copilot" }));
  copilot.payload.sender.type = "User";
  expectNoRun(await s.run({ event: copilot }), "skipped");
});

test("a private member, a named actor, a named bot and an allowed association may ask", async () => {
  const { github, ask } = await asking();
  github.permissions.set("quiet", "maintain");
  const inputs = { "allowed-actors": "@Friend,\r\n renovate[bot],", "allowed-associations": "contributor" };
  for (const by of [
    { author: "quiet", association: "NONE" },
    { author: "friend" },
    { author: "renovate[bot]" },
    { author: "regular", association: "CONTRIBUTOR" },
  ]) {
    expect((await ask(by, inputs)).outputs.status).toBe("success");
    expect(github.requestsTo(`/${by.author}/permission`)).toHaveLength(by.author === "quiet" ? 1 : 0);
  }
});

test("a reply through a personal token starts no run, even with direct-prompt", async () => {
  const { s, github, issue, ask } = await asking();
  github.settings.viewer = "maintainer";
  await ask({}, { "trigger-phrase": "Infer" }, "Infer, why?");
  const reply = github.comments(issue.number)[1];
  expect(reply.body).toContain("Infer Result");
  for (const inputs of [{ "trigger-phrase": "Infer" }, { "direct-prompt": "Answer" }]) {
    expectNoRun(await s.run({ event: github.events.issueComment(reply), inputs, checkout: false }), "skipped");
  }
});

test("/model picks an allowed model that has a key, and spends nothing otherwise", async () => {
  const { ask, replies } = await asking();
  const inputs = { "allowed-models": "openai/*-mini, anthropic/*" };
  const picked = await ask({}, inputs, "@infer /model gpt-4o-mini, why is src/model wrong?");
  expect(picked.model.requests[0].json.model).toBe("gpt-4o-mini");
  for (const [model, why] of [
    ["openai/o3", "allowed-models"],
    ["anthropic/claude-opus-4-8", "anthropic-api-key"],
  ]) {
    expect((await ask({}, inputs, `@infer /model ${model} why?`)).model.requests).toEqual([]);
    expect(replies().at(-1)).toContain(why);
  }
});

test("a label or an assignee makes the description the task", async () => {
  const s = await scene();
  const { github } = s;
  const issue = github.openIssue({ author: null });
  const inputs = { "trigger-label": "agent", "trigger-assignee": "infer-bot" };
  const labelled = (label, sender?) => github.events.issues(issue, { label, ...(sender && { sender }) });
  expectNoRun(await s.run({ event: labelled("bug"), inputs, checkout: false }), "skipped");
  expectNoRun(await s.run({ event: labelled("Agent", "outsider"), inputs }), "refused");

  const run = await s.run({ event: labelled("Agent"), inputs, script: [...fix, say("Fixed.")] });
  expect(taskOf(run)).toMatch(/returns -1\.\n<\/untrusted>.*The request, from maintainer/s);
  expect(github.file("fix/issue-1", "src/add.js")).toContain(FIXED);
  expect(issue.reactions).toMatchObject([{ content: "eyes" }]);

  const pull = github.openPull({ body: "Needs a test." });
  const assigned = await s.run({ event: github.events.pullRequest(pull, { assignee: "Infer-Bot" }), inputs, script });
  expect(taskOf(assigned)).toContain("Needs a test.");
  expect(assigned.model.requests[0].tools).toContain("Edit");
});
