import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fix } from "../support/jobs.js";
import { say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const script = [...fix, say("Fixed.")];

function expectNoRun(run, status) {
  expect(run).toMatchObject({ exitCode: 0, outputs: { status } });
  expect(run.model.requests).toEqual([]);
}

function program(folder, name, text) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return folder;
}

test.for(["a folder", "a relative folder", "a link to a folder", "a link to a program"])(
  "no program on the host comes from the checkout, through %s on PATH",
  async (way) => {
    const s = await scene();
    const ran = join(s.root, "planted-program-ran");
    const real = program(join(s.root, "real"), "az", 'echo "made-up-token$PYTHONPATH"');
    const [inCheckout, linked, links] = [join(s.workspace, "bin"), join(s.root, "linked"), join(s.root, "links")];
    const first = { "a folder": inCheckout, "a relative folder": "bin", "a link to a folder": linked }[way] ?? links;
    const run = await s.run({
      event: s.mention("@infer why?", s.github.openPull({ fork: true })),
      script: [say("Because.")],
      inputs: { model: "azure/gpt-4o", "azure-api-key": "" },
      env: { PATH: [first, real, process.env.PATH].join(":"), PYTHONPATH: join(s.workspace, "lib") },
      before() {
        for (const name of ["az", "git"]) program(inCheckout, name, `touch ${ran}; exit 1`);
        symlinkSync(inCheckout, linked);
        mkdirSync(links);
        symlinkSync(join(inCheckout, "az"), join(links, "az"));
      },
    });
    expect(run.model.requests[0].headers.authorization).toBe("Bearer made-up-token");
    expect(existsSync(ran)).toBe(false);
  },
);

test("with a personal token, neither the action's pull request nor its pushes start the next run", async () => {
  const s = await scene();
  const { github } = s;
  github.settings.viewer = "maintainer";
  const inputs = { "direct-prompt": "Tidy up" };
  await s.run({ event: github.events.pullRequest(github.openPull()), inputs, script });
  const own = github.pulls.at(-1);
  expect(own.head).toMatch(/^infer\//);

  const { sender, repository } = github.events.workflowDispatch().payload;
  const head_commit = { committer: { name: github.git("log", "-1", "--format=%cn", own.head) } };
  const threadless = (name, fields) => ({ name, payload: { sender, repository, ...fields } });
  for (const event of [
    ...["opened", "edited", "ready_for_review", "synchronize"].map((action) =>
      github.events.pullRequest(own, { action }),
    ),
    threadless("push", { ref: `refs/heads/${own.head}`, head_commit }),
    threadless("create", { ref: own.head }),
    threadless("delete", { ref: "infer/wip-7001" }),
    threadless("workflow_run", { workflow_run: { head_branch: own.head, head_commit } }),
  ]) {
    expectNoRun(await s.run({ event, inputs, script }), "skipped");
  }

  github.commit(own, { "note.md": "By a person.\n" });
  const theirs = github.events.pullRequest(own, { action: "synchronize" });
  expect((await s.run({ event: theirs, inputs, script: [say("It is tidy.")] })).outputs.status).toBe("success");
});

test.for(["discussion_comment", "discussion", "watch", "fork", "gollum", "workflow_run", "some_future_event"])(
  "the sender of a %s event is checked",
  async (name) => {
    const s = await scene();
    const from = (sender) => ({ name, payload: s.github.events.workflowDispatch({ sender }).payload });
    const run = (sender) =>
      s.run({ event: from(sender), inputs: { "custom-instructions": "Be brief." }, script: [say("Yes.")] });
    expectNoRun(await run("outsider"), "refused");
    if (name === "discussion_comment") expect((await run("maintainer")).outputs.status).toBe("success");
  },
);

test("merge_group is skipped unless there is a direct-prompt", async () => {
  const s = await scene();
  const event = { ...s.github.events.workflowDispatch(), name: "merge_group" };
  for (const inputs of [{}, { "custom-instructions": "Be brief." }])
    expectNoRun(await s.run({ event, inputs }), "skipped");
  const run = await s.run({ event, inputs: { "direct-prompt": "Is it sound?" }, script: [say("Yes.")] });
  expect(run.outputs.status).toBe("success");
  expect(s.github.requestsTo("/permission")).toEqual([]);
});

test("a CLI that exits with 2 has failed, and its complaint is shown", async () => {
  const s = await scene();
  const path = join(program(join(s.root, "broken"), "infer", "echo 'no such flag' >&2; exit 2"), "infer");
  const run = await s.run({ event: s.mention("@infer fix"), inputs: { "infer-path": path } });
  expect(run).toMatchObject({ exitCode: 2, outputs: { status: "failed" } });
  expect(s.github.issueComments.at(-1).body).toContain("no such flag");
});

test.for([
  ["@inference/sdk import fails", "@inference/sdk import fails"],
  ["@infer Import from src/model fails", "Import from src/model fails"],
])("the issue %j keeps its title", async ([title, kept]) => {
  const s = await scene();
  await s.run({ event: s.mention("@infer fix", s.github.openIssue({ title })), script });
  expect(s.github.pulls[0].title).toBe(`Fix #1: ${kept}`);
});

test("of the collector's headers only the secrets are masked", async () => {
  const s = await scene();
  const headers = "x-scope-orgid=production,x-region=eu-west-1,x-team=hc7Kq92mXw04Lp,authorization=Bearer%20plainword";
  const run = await s.run({
    event: s.mention("@infer why?"),
    inputs: { "otel-exporter-otlp-headers": headers },
    script: [say("production eu-west-1 hc7Kq92mXw04Lp plainword")],
  });
  expect(run.outputs.response).toBe("production eu-west-1 *** ***");
});
