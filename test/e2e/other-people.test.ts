// What people, and other runs, do to the branch while the agent works.
import { expect, test } from "vitest";
import {
  after,
  changedOn,
  draftOpened,
  forcePushes,
  gitIn,
  ownComments,
  resultOf,
  subjectsOn,
} from "../support/delivered.js";
import { FIXED, fix, plan } from "../support/jobs.js";
import { say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const TODOS = ["Fix the sum", "Add notes"];
const BRANCH = "fix/issue-1";
const VERIFY = { "verify-command": "node test.js" };

/** Someone acts after the first checkpoint. */
const around = (s, act, rest = [write("NOTES.md", "The agent's.\n"), plan(TODOS, 2), say("Done.")]) => [
  plan(TODOS, 0),
  ...fix,
  plan(TODOS, 1),
  after(() => draftOpened(s).then(act), rest[0]),
  ...rest.slice(1),
];
const pushesTo = (s, branch) => s.github.pushes.filter(({ ref }) => ref === `refs/heads/${branch}`);

test.for([false, true])("a push meanwhile is rebased on and checked again (signed: %s)", async (signed) => {
  const s = await scene();
  const script = around(s, () => s.github.commit(BRANCH, { "THEIRS.md": "Theirs.\n" }));
  const run = await s.run({ event: s.mention("@infer fix"), inputs: { ...VERIFY, "sign-commits": signed }, script });
  expect(subjectsOn(s, BRANCH)).toEqual([TODOS[0], "Update THEIRS.md", TODOS[1]]);
  expect(forcePushes(s)).toEqual([]);
  expect(s.github.branches()).toEqual([BRANCH, "main"]);
  expect(s.github.pulls).toMatchObject([{ draft: false }]);
  expect(resultOf(s)).toContain(`passed on ${s.github.sha(BRANCH).slice(0, 7)}`);
  expect(resultOf(s)).toContain("2 files");

  // A later step of the job.
  const git = gitIn(run.workspace);
  expect([git("rev-parse", "HEAD"), git("status", "--porcelain")]).toEqual([s.github.sha(BRANCH), ""]);
});

test("a push meanwhile that breaks the check keeps the pull request a draft", async () => {
  const s = await scene();
  const script = around(s, () => s.github.commit(BRANCH, { "test.js": "process.exit(3);\n" }));
  const run = await s.run({ event: s.mention("@infer fix"), inputs: VERIFY, script });
  expect(changedOn(s, BRANCH)).toContain("NOTES.md");
  expect([s.github.pulls[0].draftHistory, run.outputs.status]).toEqual([[true], "stopped-early"]);
  expect(resultOf(s)).toContain(`failed on ${s.github.sha(BRANCH).slice(0, 7)}`);
});

test("on a conflict the work goes to a side branch, with a link", async () => {
  const s = await scene();
  const script = around(s, () => s.github.commit(BRANCH, { "NOTES.md": "Theirs.\n" }));
  const run = await s.run({ event: s.mention("@infer fix"), script });
  const side = `infer/issue-1-${run.runId}`;
  expect([s.github.file(BRANCH, "NOTES.md"), s.github.file(side, "NOTES.md")]).toEqual(["Theirs.\n", "The agent's.\n"]);
  expect(s.github.branches()).toEqual([BRANCH, side, "main"]);
  expect(s.github.pulls).toMatchObject([{ draft: true }]);
  expect(resultOf(s)).toContain(`/compare/${BRANCH}...${side}`);
  expect(run.outputs).toMatchObject({ status: "stopped-early", branch: side });
});

test("a checkpoint that someone amends is not brought back", async () => {
  const s = await scene();
  const theirs = { "src/add.js": "exports.add = (x, y) => x + y;\n" };
  const script = around(s, () => s.github.commit(BRANCH, theirs, { force: true, message: "Rewrite add" }));
  await s.run({ event: s.mention("@infer fix"), inputs: VERIFY, script });
  expect(subjectsOn(s, BRANCH)).toEqual(["Rewrite add", TODOS[1]]);
  expect(s.github.pulls).toMatchObject([{ draft: false }]);
});

test("a branch that is wound back after the last checkpoint is not called ready", async () => {
  const s = await scene();
  const windBack = async () => {
    await expect.poll(() => pushesTo(s, BRANCH), { timeout: 30_000 }).toHaveLength(2);
    s.github.git("update-ref", `refs/heads/${BRANCH}`, `${BRANCH}^`);
  };
  const script = around(s, () => {}, [write("NOTES.md", "Notes.\n"), plan(TODOS, 2), after(windBack, say("Done."))]);
  await s.run({ event: s.mention("@infer fix"), inputs: { "verify-command": "sleep 0.5; test -f NOTES.md" }, script });
  expect(subjectsOn(s, BRANCH)).toEqual([TODOS[0]]);
  expect(s.github.pulls[0].draftHistory).toEqual([true]);
});

test.for([false, true])(
  "a checkpoint does not bring back a commit that was wound back (signed: %s)",
  async (signed) => {
    const s = await scene();
    const todos = ["Fix the sum", "Add junk", "Add notes"];
    const until = (isSo) => expect.poll(isSo, { timeout: 30_000 }).toBeTruthy();
    const windBack = async () => {
      await until(() => s.github.file(BRANCH, "junk.txt"));
      s.github.git("update-ref", `refs/heads/${BRANCH}`, `${BRANCH}^`);
    };
    const checkpointed = () => until(() => s.github.branches().some((branch) => s.github.file(branch, "NOTES.md")));
    const script = [
      ...fix,
      plan(todos, 1),
      after(() => draftOpened(s), write("junk.txt", "Junk.\n")),
      plan(todos, 2),
      after(windBack, write("NOTES.md", "Notes.\n")),
      plan(todos, 3),
      after(checkpointed, say("Done.")),
    ];
    const run = await s.run({ event: s.mention("@infer fix"), inputs: { "sign-commits": signed }, script });
    expect([subjectsOn(s, BRANCH), s.github.branches()]).toEqual([
      [todos[0], todos[2]],
      [BRANCH, "main"],
    ]);
    expect([run.outputs.status, forcePushes(s)]).toEqual(["success", []]);
  },
);

test("a squash-merge during the run gives no second pull request", async () => {
  const s = await scene();
  const merge = () => s.github.merge(2, { squash: true, deleteBranch: true });
  const run = await s.run({ event: s.mention("@infer fix"), script: around(s, merge, [plan(TODOS, 2), say("Done.")]) });
  expect([s.github.pulls.length, s.github.branches()]).toEqual([1, ["main"]]);
  expect(resultOf(s)).toContain("was merged during the run");
  expect(run.outputs.status).toBe("success");
});

test("work that comes after the merge goes to a side branch", async () => {
  const s = await scene();
  const merge = () => s.github.merge(2, { squash: true, deleteBranch: true });
  const run = await s.run({ event: s.mention("@infer fix"), script: around(s, merge) });
  expect(s.github.pulls).toHaveLength(1);
  expect(s.github.branches()).toEqual([run.outputs.branch, "main"]);
  expect(s.github.file(run.outputs.branch, "NOTES.md")).toBe("The agent's.\n");
  expect(resultOf(s)).toContain("merged during the run, and lacks the latest work");
});

test("a person's pull request gets one push, after the check, and is otherwise left alone", async () => {
  const s = await scene();
  const pull = s.github.openPull({ draft: true, body: "Mine." });
  const saved = () => expect.poll(() => s.github.pushes, { timeout: 30_000 }).not.toEqual([]);
  const script = [
    plan(TODOS, 0),
    ...fix,
    plan(TODOS, 1),
    after(saved, write("NOTES.md", "Notes.\n")),
    plan(TODOS, 2),
    say("Done."),
  ];
  const run = await s.run({ event: s.mention("@infer fix", pull), inputs: VERIFY, script });
  expect(s.github.pushes[0].ref).toBe(`refs/heads/infer/wip-${run.runId}`);
  expect(pushesTo(s, "feature")).toHaveLength(1);
  expect(subjectsOn(s, "feature")).toEqual(["Add a greeting", ...TODOS]);
  expect(s.github.branches()).toEqual(["feature", "main"]);
  expect(s.github.pulls).toMatchObject([{ draftHistory: [true], history: ["Mine."] }]);
  expect(resultOf(s)).toContain("**Pushed** to [`feature`]");
});

test.for([
  ["fails its check", { "verify-command": "false", "verify-attempts": 1 }, "stopped-early"],
  ["needs approval", { "require-push-approval": true }, "success"],
])("work on a person's pull request that %s goes to a side branch", async ([, inputs, status]) => {
  const s = await scene();
  const pull = s.github.openPull();
  const run = await s.run({ event: s.mention("@infer fix", pull), inputs, script: [...fix, say("Done.")] });
  const side = `infer/pr-1-${run.runId}`;
  expect(pushesTo(s, "feature")).toEqual([]);
  expect(s.github.file(side, "src/add.js")).toContain(FIXED);
  expect(s.github.branches()).toEqual(["feature", side, "main"]);
  expect(s.github.pulls).toMatchObject([{ draftHistory: [false] }]);
  expect(resultOf(s)).toContain(`/compare/feature...${side}`);
  expect([run.outputs.status, gitIn(run.workspace)("branch", "--show-current")]).toEqual([status, side]);
});

test("a commit that a person drops from their branch meanwhile stays dropped", async () => {
  const s = await scene();
  const pull = s.github.openPull();
  s.github.commit(pull, { "oops.txt": "Not meant for the repository.\n" });
  const drop = () => s.github.git("update-ref", "refs/heads/feature", "feature^");
  await s.run({ event: s.mention("@infer fix", pull), script: [...fix, after(drop, say("Done."))] });
  expect(changedOn(s, "feature")).toEqual(["src/add.js", "src/greet.js"]);
  expect(s.github.git("log", "--format=%s", "feature", "--", "oops.txt")).toBe("");
});

test("two runs on one issue at once share a pull request, and each keeps its work and its comment", async () => {
  const s = await scene();
  const issue = s.github.openIssue();
  const event = s.mention("@infer write the notes", issue);
  const bothAtWork = () => Promise.all(runs.map(({ model }) => model.waitForRequest(2)));
  const runs = [];
  for (const name of ["one", "two"]) {
    const script = [
      plan([name], 0),
      write(`${name}.txt`, name),
      after(bothAtWork, plan([name], 1)),
      say(`Wrote ${name}.`),
    ];
    // Jobs of one request do not wait for each other.
    runs.push(await s.start({ event, script }));
  }
  const results = await Promise.all(runs.map(({ finished }) => finished));
  expect(results.map(({ outputs }) => outputs.status)).toEqual(["success", "success"]);
  expect(changedOn(s, BRANCH)).toEqual(["one.txt", "two.txt"]);
  expect([s.github.pulls.length, s.github.branches(), forcePushes(s)]).toEqual([1, [BRANCH, "main"], []]);
  expect(
    ownComments(s)
      .map(({ body }) => /Wrote (\w+)/.exec(body)[1])
      .sort(),
  ).toEqual(["one", "two"]);
});
