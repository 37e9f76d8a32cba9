import { expect, test } from "vitest";
import { ownComments, resultOf } from "../support/delivered.js";
import { say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { BOT, taskOf } from "../support/threads.js";

const OWN = { head: "fix/issue-9", author: BOT, body: "<!-- infer-action:pull -->" };

async function failing() {
  const s = await scene();
  let tries = 0;
  function repair(pull, inputs = {}, event = s.github.events.workflowRun(pull, { sender: BOT })) {
    s.github.failCheck("test", "##[group]Run npm test\nTypeError: x is undefined\n##[error]exit 1\n", { pull });
    const script = [write("try.txt", `${++tries}\n`), say("Defined x.")];
    return s.run({ event, script, inputs: { "repair-ci": "own", ...inputs } });
  }
  return { s, github: s.github, repair };
}

const skipped = (result) => ({
  exitCode: 0,
  outputs: { status: "skipped", result: expect.stringContaining(result) },
  model: { requests: [] },
});

test("its own pull request is repaired three times in a row, and again once a person has spoken", async () => {
  const { s, github, repair } = await failing();
  const pull = github.openPull(OWN);
  const stale = github.events.workflowRun(pull);
  expect(taskOf(await repair(pull))).toMatch(
    /Add a greeting.*TypeError: x is undefined.*## The request\n\nFix the failing/s,
  );
  expect(await repair(pull, {}, stale)).toMatchObject(skipped("superseded"));
  await repair(pull);
  await repair(pull);
  expect(github.file(pull.head, "try.txt")).toBe("4\n");

  expect(await repair(pull)).toMatchObject({ exitCode: 0, outputs: { status: "refused" }, model: { requests: [] } });
  expect(resultOf(s)).toContain("after 3 repairs in a row");
  github.comment(pull, "Keep going!", { author: "outsider" });
  expect(await repair(pull)).toMatchObject(skipped("3 repairs"));
  expect(ownComments(s)).toHaveLength(4);

  github.comment(pull, "@infer stop");
  expect(await repair(pull)).toMatchObject(skipped("stopped"));
  github.comment(pull, "x comes from the config.");
  expect((await repair(pull)).outputs.status).toBe("success");
}, 240_000);

test("two workflows that fail together make one repair, and the head gets no second", async () => {
  const { s, github } = await failing();
  const pull = github.openPull(OWN);
  const job = { event: github.events.workflowRun(pull), inputs: { "repair-ci": "own" }, script: [say("It is flaky.")] };
  const runs = await Promise.all([s.run(job), s.run(job)]);
  expect(runs.map(({ model }) => model.requests.length).sort()).toEqual([0, 1]);
  expect(await s.run(job)).toMatchObject(skipped("had its repair"));
  expect(ownComments(s)).toHaveLength(1);
});

test("`all` covers a writer and a named bot, and never a fork, a reader or a run that passed", async () => {
  const { github, repair } = await failing();
  const all = { "repair-ci": "all" };
  const pull = github.openPull();
  const bump = github.openPull({ head: "bump", author: "dependabot[bot]", body: "Release notes" });
  expect(await repair(pull)).toMatchObject(skipped("did not open"));
  expect(await repair(pull, all, github.events.workflowRun(pull, { conclusion: "success" }))).toMatchObject(
    skipped("not fail"),
  );
  expect(await repair(github.openPull({ fork: true }), all)).toMatchObject(skipped("fork"));
  expect(await repair(github.openPull({ author: "reader", head: "theirs" }), all)).toMatchObject(skipped("may not"));
  expect(await repair(bump, all)).toMatchObject(skipped("may not"));
  expect(github.requests.filter(({ isWrite }) => isWrite)).toEqual([]);

  await repair(pull, all);
  expect(taskOf(await repair(bump, { ...all, "allowed-actors": "dependabot[bot]" }))).toContain(
    "<untrusted>\nRelease notes",
  );
  for (const { head } of [pull, bump]) expect(github.file(head, "try.txt")).toBeDefined();
}, 180_000);
