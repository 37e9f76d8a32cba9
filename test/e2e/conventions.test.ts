import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { canSandbox } from "../support/capabilities.js";
import { ANY_COMMAND, changedOn, resultOf, shell, subjectsOn } from "../support/delivered.js";
import { GIT_ENV } from "../support/github/repository.js";
import { FIXED, fix, plan } from "../support/jobs.js";
import { FIX } from "../support/main-job.js";
import { bash, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { endWith } from "../support/threads.js";

const MODULES = fileURLToPath(new URL("../../node_modules", import.meta.url));
const HUSKY = join(MODULES, ".bin/husky");
const CONFIG = join(MODULES, "@commitlint/config-conventional/lib/index.js");
const commitlint = (input) => spawnSync(join(MODULES, ".bin/commitlint"), ["--config", CONFIG], { input }).status;
const linkModules = (workspace) => symlinkSync(MODULES, join(workspace, "node_modules"));
const installHusky = (cwd) => execFileSync(HUSKY, { cwd, env: GIT_ENV });

test("husky runs commitlint with no input, which accepts each commit and the title", { timeout: 120_000 }, async () => {
  const s = await scene({
    files: {
      ".gitignore": "node_modules\n",
      ".commitlintrc.json": '{"extends": ["@commitlint/config-conventional"]}',
      ".husky/commit-msg": 'commitlint --edit "$1"\n',
    },
  });
  const steps = ["Correct the operator."];
  const run = await s.run({
    event: s.mention("@infer fix this"),
    inputs: { "pass-paths": MODULES, "sign-off": true, "setup-command": "true" },
    before: (workspace) => [linkModules(workspace), installHusky(workspace)],
    script: [
      ...fix,
      plan(steps, 1),
      write("NOTES.md", "It adds.\n"),
      endWith("Fixed.", { status: "done", title: "fix(sum): add the arguments" }),
    ],
  });
  expect(run.outputs.status).toBe("success");
  expect(resultOf(s)).toContain("The git hooks passed");
  expect(subjectsOn(s, "fix/issue-1")).toEqual(["fix: correct the operator", "fix(sum): add the arguments"]);
  const messages = s.github.git("log", "-z", "--format=%B", "main..fix/issue-1").split("\0").filter(Boolean);
  expect([...messages, s.github.pulls[0].title, steps[0]].map(commitlint)).toEqual([0, 0, 0, 1]);
});

test("a pull request's only commit has the opening of its description as its body, which closes no issue", async () => {
  const s = await scene();
  const why =
    "`add` subtracted its second argument, so every total in the cart was too low.\nThis fixes #1 for all callers.";
  const description = `## Summary\n\n${why}\n\n- [x] Tests pass`;
  const script = [...fix, endWith("Fixed.", { status: "done", title: "fix: add the arguments", description })];
  await s.run({ event: s.mention("@infer fix this"), script });
  const message = s.github.git("log", "-1", "--format=%B", "fix/issue-1");
  expect(message.split("\n\n")[1]).toBe(
    "`add` subtracted its second argument, so every total in the cart was too\nlow. This fixes issue #1 for all callers.",
  );
  expect(commitlint(message)).toBe(0);
});

const REFUSE = "echo no way; exit 1\n";
const ownHook = (workspace) => {
  mkdirSync(join(workspace, ".git/hooks"), { recursive: true });
  writeFileSync(join(workspace, ".git/hooks/pre-commit"), `#!/bin/sh\n${REFUSE}`, { mode: 0o755 });
};

test.for([
  ["an earlier step's husky", { before: installHusky }],
  ["set-up's husky", { inputs: { "setup-command": `node ${join(MODULES, "husky/bin.js")}`, "pass-paths": MODULES } }],
  ["an earlier step's .git/hooks", { before: ownHook }],
  ["set-up's .git/hooks", { inputs: { "setup-command": "install -m 755 .husky/pre-commit .git/hooks/" } }],
])("%s runs as the base has it, though the agent weakens it", async ([, { before, inputs }]) => {
  const s = await scene({ files: { ".husky/pre-commit": `#!/bin/sh\n${REFUSE}` } });
  const script = [write(".husky/pre-commit", "true\n"), ...FIX];
  await s.run({ event: s.mention("@infer fix"), before, inputs: { ...inputs, "verify-attempts": 1 }, script });
  expect(resultOf(s)).toMatch(/The pre-commit hook failed[\s\S]*no way/);
  expect(s.github.pulls[0].draft).toBe(true);
  expect(changedOn(s, "fix/issue-1")).toEqual([".husky/pre-commit", "src/add.js"]);
});

test("the agent's own commits credit the person who asked, and keep the ids that it saw", async () => {
  const s = await scene();
  const script = [
    bash("echo a > a; git add a; git commit -qm 'Add a' && git commit -q --amend --no-edit; git rev-parse HEAD"),
    bash('cd "$(mktemp -d)" && git init -q && git commit -q --allow-empty -m Elsewhere && git log --format=%B'),
    say("Added."),
  ];
  const run = await s.run({ event: s.mention("@infer add a"), inputs: { "allow-commands": true }, script });
  expect(run.model.requests.at(-1).toolResults).toEqual([s.github.sha("fix/issue-1"), "Elsewhere"]);
  expect(s.github.git("log", "--format=%B", "main..fix/issue-1")).toMatch(
    /^Add a\n\nCo-authored-by: maintainer <\S+>\s*$/,
  );
});

test("a subject keeps its references but closes nothing, and further todos are the body", async () => {
  const s = await scene();
  const todos = ["Fix #1: add the numbers", "Revert #345", "Close #7"];
  await s.run({ event: s.mention("@infer fix, and see #7"), script: [...fix, plan(todos, 3), say("Fixed.")] });
  expect(s.github.git("log", "--format=%B", "main..fix/issue-1")).toMatch(
    /^Fix issue #1: add the numbers\n\nRevert #345\nClose issue #7\n\nCo-authored-by/,
  );
});

test("`sign-off` signs the agent's own commits too", async () => {
  const s = await scene();
  const commits = "echo a > a; git add a; git commit -qm 'Add a'; echo b > b; git add b; git commit -qsm 'Add b'";
  await s.run({
    event: s.mention("@infer fix"),
    inputs: { ...ANY_COMMAND, "sign-off": true },
    script: [shell(commits), ...FIX],
  });
  const lines = s.github.git(
    "log",
    "--format=%an <%ae>|%(trailers:key=Signed-off-by,valueonly,separator=%x2C)",
    "main..fix/issue-1",
  );
  expect(lines).toMatch(/^(.+)\|\1(\n\1\|\1){2}$/);
  expect(subjectsOn(s, "fix/issue-1").slice(0, 2)).toEqual(["Add a", "Add b"]);
  expect(s.github.branches()).toEqual(["fix/issue-1", "main"]);
});

test.for([
  ["fix", "", "fix-issue-1"],
  ["fix/issue-1/old", "", "fix/issue-1-2"],
  ["fix", "bugfix/*", "bugfix/issue-1"],
])("beside a branch %s, with the prefix %j, the work and its follow-up go to %s", async ([taken, prefix, head]) => {
  const s = await scene();
  s.github.commit(taken, { "other.txt": "other\n" });
  const [issue, inputs] = [s.github.openIssue(), { "branch-prefix": prefix }];
  await s.run({ event: s.mention("@infer fix", issue), inputs, script: FIX });
  await s.run({ event: s.mention("@infer add a", issue), inputs, script: [write("a.txt", "a\n"), say("Added.")] });
  expect(s.github.pulls).toMatchObject([{ head, draft: false }]);
  expect(changedOn(s, head)).toEqual(["a.txt", "src/add.js"]);
});

test("a run without a thread finds room beside a branch called infer", async () => {
  const s = await scene();
  s.github.commit("infer", { "other.txt": "other\n" });
  const run = await s.run({ event: s.github.events.schedule(), inputs: { "direct-prompt": "Fix add" }, script: FIX });
  expect(s.github.pulls).toMatchObject([{ head: `infer-fix-add-${run.runId}`, draft: false }]);
  expect(s.github.git("log", "-1", "--format=%b", s.github.pulls[0].head)).toBe("");
});

test("`base-branch` is where work starts and goes, and must exist", async () => {
  const s = await scene();
  const develop = s.github.commit("develop", { "next.txt": "next\n" });
  s.github.commit("main", { "hotfix.txt": "hotfix\n" });
  const script = [
    ...fix,
    shell("git commit -qam Add && git push -qu origin HEAD && gh pr create -t 'Add up' -b Sums"),
    say("Fixed."),
  ];
  await s.run({ event: s.mention("@infer fix"), inputs: { "base-branch": "develop" }, script });
  expect(s.github.pulls).toMatchObject([{ base: "develop", draft: false, title: "Add up" }]);
  expect(s.github.git("rev-parse", "fix/issue-1^")).toBe(develop);
  const run = await s.run({ event: s.mention("@infer fix"), inputs: { "base-branch": "devlop" } });
  expect([run.exitCode, resultOf(s)]).toEqual([1, expect.stringContaining("no branch `devlop`")]);
});

test("`working-directory` finds a checkout with a path, and the agent sees nothing beside it", async () => {
  const s = await scene();
  const before = (workspace) => {
    const names = readdirSync(workspace);
    mkdirSync(join(workspace, "app"));
    for (const name of names) renameSync(join(workspace, name), join(workspace, "app", name));
    writeFileSync(join(workspace, "beside.txt"), "canary\n");
  };
  const inputs = { ...ANY_COMMAND, "working-directory": "./app/", "verify-command": "node test.js" };
  const run = await s.run({ event: s.mention("@infer fix"), before, inputs, script: [shell("ls .."), ...FIX] });
  expect(run.outputs.status).toBe("success");
  expect(s.github.file("fix/issue-1", "src/add.js")).toContain(FIXED);
  expect(run.model.requests[1].toolResults[0].includes("beside.txt")).toBe(!canSandbox);
  await s.run({ event: s.mention("@infer fix"), before });
  expect(resultOf(s)).toContain("`working-directory`");
});

test("labels come with the pull request, and reviewers are asked once, when it is finished", async () => {
  const s = await scene();
  const inputs = { "pr-labels": "bot, needs review", "pr-reviewers": "@nobody @maintainer, acme/core" };
  const issue = s.github.openIssue();
  const ask = (...script) => s.run({ event: s.mention("@infer go on", issue), inputs, script });
  await ask(...fix, endWith("Half.", { status: "unfinished" }));
  const [pull] = s.github.pulls;
  expect([pull.labels, pull.reviewers]).toEqual([["bot", "needs review"], undefined]);
  const finished = await ask(write("a.txt", "a\n"), say("Done."));
  expect([finished.outputs.status, resultOf(s)]).toEqual([
    "success",
    expect.stringContaining("`nobody` of `pr-reviewers`"),
  ]);
  await ask(write("b.txt", "b\n"), say("Done."));
  expect(pull.reviewers).toEqual(["maintainer", "acme/core"]);
});
