// The run's branch gets only work that grew from it, and git tells the agent what happened.
import { expect, test } from "vitest";
import { applyPatch, artifactService, changedOn, forcePushes, gitIn, resultOf } from "../support/delivered.js";
import { bash } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { runCommands } from "../support/shell-run.js";
import { ending } from "../support/threads.js";

const inputs = { "allow-commands": true };
const commit = (name) => `echo ${name} > ${name} && git add -A && git commit -qm 'Add ${name}'`;
const parentsOf = ({ github }, ref) => github.git("log", "-1", "--format=%P", ref).split(" ");
const filesBetween = ({ github }, base, head) => github.git("diff", "--name-only", `${base}...${head}`);

/** A person's pull request, an old release, and a main that has gone on from both. */
async function project(options = {}) {
  const s = await scene({ files: { "shared.txt": "one\n" }, ...options });
  const { github } = s;
  github.commit("release-1", { "release.txt": "old\n" });
  github.commit("main", { "newer.txt": "after the release\n" });
  const pull = github.openPull({ files: { "shared.txt": "the pull request's\n" } });
  const head = github.sha("feature");
  const ask = (commands, more = {}) =>
    runCommands(s, commands, { event: s.mention("@infer do it", pull), inputs, ...more });
  return { s, github, pull, head, ask };
}

test.for([
  ["on a new branch", "git checkout -b b origin/release-1", "b"],
  ["with a detached HEAD", "git checkout origin/release-1", "detached"],
  ["on the run's own branch", "git reset --hard origin/release-1", "feature"],
])("a backport %s leaves the person's branch untouched", async ([, checkout, name]) => {
  const { s, github, head, ask } = await project();
  const run = await ask({ backport: `git fetch origin release-1 && ${checkout} && echo fixed > fix.txt` });
  const branch = `infer/pr-1-${run.runId}-${name}`;
  expect(github.sha("feature")).toBe(head);
  expect([parentsOf(s, branch), filesBetween(s, "release-1", branch)]).toEqual([[github.sha("release-1")], "fix.txt"]);
  expect(resultOf(s)).toContain(`/compare/release-1...${branch}`);
  expect(run.outputs.status).toBe("success");
  expect(gitIn(run.workspace)("status", "--porcelain")).toBe("");
});

test.for([false, true])("a pushed backport and a fix are delivered apart, with sign-commits: %s", async (signed) => {
  const { s, github, ask } = await project();
  const { saw, runId } = await ask(
    {
      fix: commit("a"),
      push: "git fetch origin release-1 && git checkout -b b origin/release-1 && git cherry-pick feature && git push -u origin b",
      over: "git push --force origin b:feature",
      create: "gh pr create --base release-1 --title Backport --body Backport",
      more: "echo more > more",
    },
    { inputs: { ...inputs, "sign-commits": signed } },
  );
  const branch = `infer/pr-1-${runId}-b`;
  expect(saw.push).toContain(`b -> ${branch}`);
  expect(saw.over).toContain("did not grow from that branch");
  expect(saw.create).toContain("No pull request was opened");
  expect([filesBetween(s, "release-1", branch), changedOn(s, "feature")]).toEqual(["a\nmore", ["a", "shared.txt"]]);
  expect([forcePushes(s), github.pulls.map(({ base }) => base)]).toEqual([[], ["main", "release-1"]]);
});

test("a backport that cannot be pushed is a patch", async () => {
  const { s, github, ask } = await project();
  const { env, artifacts } = await artifactService();
  github.fault({ match: ({ query }) => query.service === "git-receive-pack", status: 401, times: "always" });
  const run = await ask(
    { backport: "git fetch origin release-1 && git checkout -b b origin/release-1 && echo fixed > fix.txt" },
    { env },
  );
  expect(applyPatch(s, [...artifacts.values()][0], "release-1").git("show", "HEAD:fix.txt")).toBe("fixed");
  expect([run.outputs.status, resultOf(s)]).toEqual([
    "failed",
    expect.stringContaining("holds the work on `release-1`"),
  ]);
});

test.for([false, true])(
  "a rebase on main is one merge commit with the rebased tree, with sign-commits: %s",
  async (signed) => {
    const { s, github, head, ask } = await project();
    const main = github.commit("main", { "shared.txt": "main's\n", "later.txt": "later\n" });
    const run = await ask(
      {
        rebase: "git pull --rebase origin main",
        resolve: "echo both > shared.txt && git add -A && git rebase --continue",
      },
      { inputs: { ...inputs, "sign-commits": signed } },
    );
    expect([parentsOf(s, "feature"), changedOn(s, "feature")]).toEqual([[head, main], ["shared.txt"]]);
    expect(github.file("feature", "shared.txt")).toBe("both\n");
    expect([run.outputs.status, forcePushes(s), github.branches()]).toEqual([
      "success",
      [],
      ["feature", "main", "release-1"],
    ]);
    expect(github.git("log", "-1", "--format=%s", "feature")).toBe("Merge main into feature");
    expect(resultOf(s)).toMatch(/ · merged `main` · resolved `shared.txt`\n.*the rebase is one merge commit/s);
  },
);

test("a change to the check that came with a rebase is not held against the agent", async () => {
  const { s, github, head, ask } = await project({
    files: { "shared.txt": "one\n", "check.sh": "test -f old-name\n" },
  });
  github.commit("main", { "check.sh": "test -f new-name\n", "new-name": "\n" });
  const run = await ask(
    { rebase: "git pull --rebase origin main" },
    { inputs: { ...inputs, "verify-command": "sh check.sh" } },
  );
  expect([run.outputs.status, parentsOf(s, "feature")[0]], resultOf(s)).toEqual(["success", head]);
});

test("a rebase that stops halfway is no success, and stays off the person's branch", async () => {
  const { s, github, head, ask } = await project();
  github.commit("main", { "shared.txt": "main's\n" });
  const run = await ask({ rebase: "git pull --rebase origin main", resolve: "echo both > shared.txt" });
  expect([github.sha("feature"), run.outputs.status]).toEqual([head, "stopped-early"]);
  expect(github.file(`infer/pr-1-${run.runId}-detached`, "shared.txt")).toBe("both\n");
  expect(resultOf(s)).toContain("in the middle of a rebase");
});

test.for([
  ["commits", "git checkout --ours . && git commit -qam 'Merge main into feature'"],
  ["leaves to the action", "git checkout --ours ."],
])("a merge that changes no file, which the agent %s, is pushed", async ([, resolve]) => {
  const { s, github, head, ask } = await project();
  const main = github.commit("main", { "shared.txt": "main's\n" });
  const run = await ask({ merge: "git merge origin/main", resolve });
  expect([parentsOf(s, "feature"), run.outputs.status]).toEqual([[head, main], "success"]);
  expect(github.git("diff", head, "feature")).toBe("");
  expect(github.git("log", "-1", "--format=%s", "feature")).toBe("Merge main into feature");
});

test.each([
  ["Keep both", "Merge main into feature\n\nKeep both"],
  ["Merge main, keeping both", "Merge main, keeping both"],
])("a merge that the model calls %j says once that it is one", async (commit, message) => {
  const { s, github, pull } = await project();
  github.commit("main", { "shared.txt": "main's\n" });
  const script = [bash("git merge origin/main; echo both > shared.txt"), ending("Merged.", { commit })];
  await s.run({ event: s.mention("@infer merge main", pull), inputs, script });
  expect(github.git("log", "-1", "--format=%B", "feature").split("\n\nCo-auth")[0]).toBe(message);
});

test.for([false, true])("a merge of main survives someone's push meanwhile, with sign-commits: %s", async (signed) => {
  const { s, github, pull, ask } = await project();
  const main = github.commit("main", { "later.txt": "later\n" });
  const meanwhile = () => github.commit(pull, { "theirs.txt": "theirs\n" }) && "echo a > a";
  await ask({ merge: "git merge origin/main", meanwhile }, { inputs: { ...inputs, "sign-commits": signed } });
  expect([changedOn(s, "feature"), github.repository.isAncestor(main, "feature")]).toEqual([
    ["a", "shared.txt", "theirs.txt"],
    true,
  ]);
  expect(resultOf(s)).toContain("merged `main` · 1 file, +1 −0");
});

test("a second branch that the agent pushes exists, under the name that git prints", async () => {
  const s = await scene();
  let midway: string[] = [];
  const { saw, runId } = await runCommands(
    s,
    {
      first: `git checkout -b one && ${commit("a")} && git push origin one`,
      second: `git checkout -b two main && ${commit("b")} && git push origin two`,
      stacked: `git checkout -b three && ${commit("c")} && git push origin three`,
      amended: () => {
        midway = s.github.branches();
        return "echo d > d && git add d && git commit -q --amend -m Both && git push --force origin three";
      },
    },
    { inputs },
  );
  const [two, three] = ["two", "three"].map((name) => `infer/issue-1-${runId}-${name}`);
  expect(saw.first).toMatch(/\[new branch\] +one -> fix\/issue-1/);
  expect(saw.second).toMatch(new RegExp(`\\[new branch\\] +two -> ${two}`));
  expect(saw.amended.match(/One new commit took the place of yours/g)).toHaveLength(1);
  expect(midway).toEqual(["fix/issue-1", three, two, "main"]);
  expect([changedOn(s, "fix/issue-1"), changedOn(s, two), filesBetween(s, two, three)]).toEqual([["a"], ["b"], "c\nd"]);
  expect(resultOf(s)).toContain(`/compare/${two}...${three}`);
  expect(forcePushes(s)).toEqual([]);
});

test("a branch that was only a step on the way is not pushed, and a forgotten stash is a patch", async () => {
  const s = await scene();
  const { env, artifacts } = await artifactService();
  const run = await runCommands(
    s,
    {
      stash: "echo tried > tried && git stash -u",
      pick: `git checkout -b step && ${commit("a")} && git checkout - && ${commit("b")} && git cherry-pick step`,
    },
    { inputs, env },
  );
  expect([s.github.branches(), changedOn(s, "fix/issue-1")]).toEqual([
    ["fix/issue-1", "main"],
    ["a", "b"],
  ]);
  expect(applyPatch(s, [...artifacts.values()][0], "fix/issue-1").git("show", "HEAD:tried")).toBe("tried");
  expect([run.outputs.status, resultOf(s)]).toEqual(["success", expect.stringContaining("git am stash.patch")]);
});

test.for([
  ["a release", "release-1~1", "release-1"],
  ["main", "main~1", "main"],
])("work on a tag of %s is a pull request for that branch", async ([, tagged, base]) => {
  const s = await scene();
  s.github.commit("release-1", { "release.txt": "1.0\n" });
  s.github.commit("release-1", { "release.txt": "1.1\n" });
  s.github.commit("main", { "newer.txt": "newer\n" });
  s.github.git("tag", "v1", tagged);
  await runCommands(s, { edit: "echo a > a" }, { inputs, checkout: { ref: "refs/tags/v1" } });
  expect(s.github.pulls).toMatchObject([{ base }]);
  expect(filesBetween(s, base, "fix/issue-1")).toBe("a");
});

test("a checkout of another repository is refused before any spend", async () => {
  const s = await scene();
  const other = s.github.addRepository("acme/other", { "private.txt": "not for this repository\n" });
  function before(workspace) {
    gitIn(workspace)("clone", "--quiet", other.path, ".");
    gitIn(workspace)("remote", "set-url", "origin", other.url);
  }
  const run = await runCommands(s, { edit: "echo a > a" }, { inputs, checkout: false, before });
  expect([run.outputs.status, run.model.requests, s.github.pushes]).toEqual(["failed", [], []]);
  expect(resultOf(s)).toContain("a checkout of `acme/other`");
});

test("a conflict that the action commits is counted without the base's changes, and named as a merge", async () => {
  const s = await scene();
  const pull = s.github.openPull({ files: { "both.txt": "branch\n" } });
  s.github.commit("main", { "both.txt": "main\n", "theirs.txt": "1\n2\n" });
  const answer = ending("Merged.", { commit: "chore: merge main" });
  await s.run({
    event: s.mention("@infer merge", pull),
    script: [bash("git merge origin/main; echo both > both.txt"), answer],
  });
  expect(resultOf(s)).toMatch(/ · merged `main` · resolved `both.txt`\n/);
  expect(s.github.git("log", "-1", "--format=%B", pull.head)).toMatch(/^Merge main into feature\n\nCo-authored-by/);
});
