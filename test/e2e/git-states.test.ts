// Whatever state the agent, or an earlier step, leaves git in, the work is delivered once.
import { execFile } from "node:child_process";
import { appendFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import {
  ANY_COMMAND,
  after,
  changedOn,
  draftOpened,
  forcePushes,
  gitIn,
  resultOf,
  shell,
  subjectsOn,
} from "../support/delivered.js";
import { GIT_ENV } from "../support/github/repository.js";
import { FIXED, fix, plan } from "../support/jobs.js";
import { say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const BRANCH = "fix/issue-1";
const TODO = ["Fix the sum"];

/** The fix is checkpointed, and then the agent runs the script. */
const afterCheckpoint = (s, script, options = {}) =>
  s.run({
    event: s.mention("@infer fix"),
    script: [...fix, plan(TODO, 1), after(() => draftOpened(s), shell(script)), say("Done.")],
    ...options,
    inputs: { ...ANY_COMMAND, ...options.inputs },
  });

test.for([
  ["commits on a branch of its own", "git checkout -qb mine; echo 1 > a; git add a; git commit -qm Mine; echo 2 > b"],

  [
    "resets and amends what was pushed",
    "git reset -q --soft main; echo 1 > a; echo 2 > b; git add .; git commit -q --amend -m Mine",
  ],
  ["deletes its .git", "echo 1 > a; echo 2 > b; rm -rf .git"],
  ["starts its repository afresh", "echo 1 > a; rm -rf .git; git init -q; git add .; git commit -qm Mine; echo 2 > b"],
  ["garbles its index and config", "echo 1 > a; echo 2 > b; echo junk > .git/index; echo [ >> .git/config"],
])("an agent that %s loses nothing", async ([, script]) => {
  const s = await scene();
  const main = s.github.sha("main");
  const run = await afterCheckpoint(s, script, { inputs: { "verify-command": "node test.js" } });
  expect(changedOn(s, BRANCH)).toEqual(["a", "b", "src/add.js"]);
  expect(s.github.file(BRANCH, "src/add.js")).toContain(FIXED);
  expect([s.github.branches(), s.github.sha("main"), forcePushes(s)]).toEqual([[BRANCH, "main"], main, []]);
  expect(s.github.pulls).toMatchObject([{ draft: false }]);
  expect([run.outputs.status, run.annotations]).toEqual(["success", []]);
  expect(gitIn(run.workspace)("status", "--porcelain", "--branch")).toBe(`## ${BRANCH}`);
});

test.for([
  ["starts a branch from the base", "git checkout -qb mine main; echo 1 > a"],
  [
    "leaves a commit behind on another branch",
    "git checkout -qb mine; echo 1 > a; git add a; git commit -qm Mine; git checkout -q -",
  ],
])("an agent that %s gets a second branch", async ([, script]) => {
  const s = await scene();
  const run = await afterCheckpoint(s, script, { inputs: { "verify-command": "node test.js" } });
  const second = `infer/issue-1-${run.runId}-mine`;
  expect([changedOn(s, BRANCH), s.github.file(second, "a"), run.outputs.status]).toEqual([
    ["src/add.js"],
    "1\n",
    "success",
  ]);
  expect(resultOf(s)).toContain(second);
  expect(gitIn(run.workspace)("status", "--porcelain", "--branch")).toBe(`## ${BRANCH}`);
});

test("the agent's own commit is delivered as it is, and a later step can push on top", async () => {
  const s = await scene();
  let config = "";
  const run = await s.run({
    event: s.mention("@infer fix"),
    checkout: { credentials: "v5" },
    before: (workspace) => (config = readFileSync(join(workspace, ".git/config"), "utf8")),
    inputs: ANY_COMMAND,
    script: [...fix, shell("git config user.name Someone; git commit -qam 'Make add add'"), say("Done.")],
  });
  expect(readFileSync(join(run.workspace, ".git/config"), "utf8")).toBe(config);
  gitIn(run.workspace)("commit", "--allow-empty", "-m", "A later step");
  await promisify(execFile)("git", ["push", "origin", "HEAD"], { cwd: run.workspace, env: GIT_ENV });
  expect(subjectsOn(s, BRANCH)).toEqual(["Make add add", "A later step"]);
});

test("a merge that is left half done is pushed, and never called ready", async () => {
  const s = await scene();
  const conflict =
    "git checkout -qb mine main; sed -i 's/a - b/b + a/' src/add.js; git commit -qam Mine; git checkout -q -; git merge mine";
  const run = await afterCheckpoint(s, conflict);
  expect(s.github.file(BRANCH, "src/add.js")).toMatch(/<<<<<<<[\s\S]*a \+ b[\s\S]*b \+ a/);
  expect([s.github.pulls[0].draftHistory, run.outputs.status]).toEqual([[true], "stopped-early"]);
  expect(resultOf(s)).toContain("conflict markers in `src/add.js`");
});

test("work that is in the stash when the run ends is delivered", async () => {
  const s = await scene();
  const inputs = { ...ANY_COMMAND, "max-turns": 3 };
  await s.run({ event: s.mention("@infer fix"), inputs, script: [...fix, shell("git stash")] });
  expect(s.github.file(BRANCH, "src/add.js")).toContain(FIXED);
});

test("an agent that finishes with its fix in the stash is told, and the fix is delivered", async () => {
  const s = await scene();
  const forgets = shell(
    "echo note > NOTES.md; git add NOTES.md; git commit -qm Note; git stash && false && git stash pop",
  );
  const script = [...fix, forgets, say("Fixed."), shell("git stash pop"), say("Fixed, with a note.")];
  const run = await s.run({ event: s.mention("@infer fix"), inputs: ANY_COMMAND, script });
  expect(run.model.requests.at(-2).messages.at(-1).text).toContain("You left changes in the stash");
  expect([run.outputs.status, s.github.file(BRANCH, "src/add.js")]).toEqual([
    "success",
    expect.stringContaining(FIXED),
  ]);
  expect(s.github.comments(1).at(-1).body).not.toContain("stash.patch");
});

test("an agent that undoes everything leaves no branch, no open pull request and no check", async () => {
  const s = await scene();
  const run = await afterCheckpoint(s, "git reset -q --hard main", { inputs: { "verify-command": "node test.js" } });
  expect(s.github.branches()).toEqual(["main"]);
  expect(s.github.pulls).toMatchObject([{ state: "closed" }]);
  expect(resultOf(s)).toContain("undid its changes, so #2 is closed");
  expect(run.outputs).toMatchObject({ status: "success", branch: "", "pr-url": "" });
  expect(gitIn(run.workspace)("status", "--porcelain")).toBe("");
});

test("a file that git refuses keeps no other out, and a repository that the agent made counts as files", async () => {
  const s = await scene({ files: { ".gitattributes": "*.rc working-tree-encoding=UTF-16\n" } });
  const script = [shell("echo no mark > app.rc; git init -q tool; echo 1 > tool/a; echo 2 > z"), say("Done.")];
  await s.run({ event: s.mention("@infer do it"), inputs: ANY_COMMAND, script });
  expect(changedOn(s, BRANCH)).toEqual(["tool/a", "z"]);
  expect(resultOf(s)).toMatch(/Stopped early[\s\S]*`app.rc` was left out of a commit, because git refused/);
});

test("the files outside a sparse checkout are not taken for deleted when its .git is made again", async () => {
  const s = await scene({ files: { "docs/guide.md": "A guide.\n" } });
  const before = (workspace) => gitIn(workspace)("sparse-checkout", "set", "src");
  await s.run({
    event: s.mention("@infer fix"),
    before,
    inputs: ANY_COMMAND,
    script: [...fix, shell("rm -rf .git"), say("Done.")],
  });
  expect(changedOn(s, BRANCH)).toEqual(["src/add.js"]);
});

const SETTINGS_FILES = ["apart.cfg", "close.cfg", "same.cfg", "untouched.cfg"];
const SETTINGS = "one\ntwo\nthree\nfour\nfive\n";

function dirty(workspace) {
  writeFileSync(join(workspace, "deploy-key.txt"), "made-up secret\n");
  for (const name of SETTINGS_FILES) appendFileSync(join(workspace, name), "made-up secret\n");
}

const withSettings = () => scene({ files: Object.fromEntries(SETTINGS_FILES.map((name) => [name, SETTINGS])) });

test("what an earlier step left is never committed, not even by the agent's `git add`", async () => {
  const s = await withSettings();
  const script =
    "sed -i s/one/1/ apart.cfg; echo six >> close.cfg; sed -i '$s/$/!/' same.cfg; git add -A; git commit -qm Everything";
  const run = await afterCheckpoint(s, script, { before: dirty });
  expect(s.github.git("log", "--all", "--patch")).not.toContain("made-up secret");
  expect(changedOn(s, BRANCH)).toEqual(["apart.cfg", "close.cfg", "src/add.js"]);
  expect(s.github.file(BRANCH, "apart.cfg")).toBe(SETTINGS.replace("one", "1"));
  expect(s.github.file(BRANCH, "close.cfg")).toBe(`${SETTINGS}six\n`);
  expect(resultOf(s)).toContain("changes to `same.cfg` could not be committed");
  expect(resultOf(s)).toMatch(/`git apply masked.patch`.*\n five\n\+\*\*\* \*\*\*!\n/s);
  expect([s.github.pulls[0].draftHistory, run.outputs.status]).toEqual([[true], "stopped-early"]);
  for (const name of ["deploy-key.txt", "untouched.cfg"]) {
    expect(readFileSync(join(run.workspace, name), "utf8")).toContain("made-up secret");
  }
});

test.each([
  ["leaves it to the action", ""],
  ["commits", "; git add -A; git commit -qm Tidy"],
])("the agent deletes a file that an earlier step changed, writes one that it deleted, and %s", async (_, commit) => {
  const s = await withSettings();
  function before(workspace) {
    dirty(workspace);
    rmSync(join(workspace, "apart.cfg"));
    rmSync(join(workspace, "untouched.cfg"));
  }
  const script = `rm close.cfg; echo new > apart.cfg; sed -i '$s/.*/six/' same.cfg${commit}`;
  const run = await afterCheckpoint(s, script, { before });
  expect(s.github.git("log", "--all", "--patch")).not.toContain("made-up secret");
  expect(changedOn(s, BRANCH)).toEqual(["apart.cfg", "close.cfg", "same.cfg", "src/add.js"]);
  expect(s.github.git("ls-tree", BRANCH, "close.cfg")).toBe("");
  expect([s.github.file(BRANCH, "apart.cfg"), s.github.file(BRANCH, "same.cfg")]).toEqual([
    "new\n",
    `${SETTINGS}six\n`,
  ]);
  expect(run.outputs.status).toBe("success");
});

test("a question in a dirty checkout opens no pull request", async () => {
  const s = await withSettings();
  const run = await s.run({ event: s.mention("@infer why?"), before: dirty, script: [say("Because.")] });
  expect([s.github.pushes, s.github.pulls, run.outputs.status]).toEqual([[], [], "success"]);
});
