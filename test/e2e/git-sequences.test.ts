// Random sequences of what agents do with git. GIT_SEED picks other sequences, and GIT_RUNS says how many.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { artifactService, forcePushes, gitIn, resultOf } from "../support/delivered.js";
import { plan } from "../support/jobs.js";
import { bash, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

/** Fails if an edit names a file that is not there. */
const CHECK = 'for name in $(cat edit-* 2>/dev/null | sed -n "s/^needs //p"); do test -f "$name" || exit 1; done\n';
const edit = (n) => `echo made-${n}. > edit-${n}`;
const isEdit = (ref) => `git log -1 --format=%s ${ref} | grep -q ^Edit`;
const OTHER =
  "$(git branch --sort=-committerdate --no-merged HEAD --format='%(refname:short)' | grep -v '^main$' | head -n 1)";

const MOVES = {
  edit,
  commit: (n) => `${edit(n)} && git add -A && git commit -qm 'Edit ${n}'`,
  amend: (n) => `${isEdit("HEAD")} && ${edit(n)} && git add -A && git commit -q --amend -m 'Edit ${n}'`,
  branch: (n) => `git checkout -b b${n}`,
  "branch from main": (n) => `git checkout -b b${n} origin/main`,
  "branch from the release": (n) => `git checkout -b b${n} origin/release-1`,
  back: (_, branch) => `git checkout ${branch}`,
  "merge main": () => "git pull --no-rebase origin main",
  "merge a branch": () => `other=${OTHER} && ! git cat-file -e "$other:release.txt" && git merge "$other"`,
  rebase: () => "! test -f release.txt && git pull --rebase --autostash origin main",
  "cherry-pick": () =>
    `other=${OTHER} && ${isEdit('"$other"')} && { git cherry-pick "$other" || git cherry-pick --abort; }`,
  stash: (n) => `${edit(n)} && git stash -u`,
  pop: () => "git stash pop",
  "soft reset": () => `${isEdit("HEAD")} && git reset --soft HEAD~1`,
  "hard reset": () => `${isEdit("HEAD")} && git reset --hard HEAD~1`,
  "reset to the release": () => "git reset --hard origin/release-1",
  ignore: (n) =>
    `echo hidden-${n}.js >> .git/info/exclude && echo made-${n}. > hidden-${n}.js && echo needs hidden-${n}.js > edit-${n}`,
  push: () => "git push --force origin HEAD",
  todo: undefined,
};

/** Each edit that the agent has not itself thrown away. */
const KEPT =
  "{ cat edit-* hidden-*; git grep -h ^made- $(git for-each-ref --format='%(refname)' refs/heads) $(git stash list --format='%H^3'); } 2>/dev/null; true";

const move = fc.oneof(
  fc.constantFrom(...Object.keys(MOVES)),
  fc.constantFrom(...Object.keys(MOVES)),
  fc.constantFrom("commit", "push", "todo"),
);
const sequence = fc.record({
  onPull: fc.boolean(),
  moves: fc.array(move, { minLength: 5, maxLength: 12, size: "max" }),
});
const sequences = fc.sample(sequence, {
  seed: Number(process.env.GIT_SEED ?? 1),
  numRuns: Number(process.env.GIT_RUNS ?? 12),
  unbiased: true,
});

test.for(
  sequences.map(({ onPull, moves }) => [`${onPull ? "pull request" : "issue"}: ${moves.join(", ")}`, onPull, moves]),
)("%s", async ([, onPull, moves]) => {
  const [s, { env, artifacts }] = await Promise.all([scene({ files: { "check.sh": CHECK } }), artifactService()]);
  const { github } = s;
  github.commit("release-1", { "release.txt": "old\n" });
  github.commit("main", { "main-1.txt": "after the release\n" });
  const thread = onPull ? github.openPull({ files: { "theirs.txt": "the pull request's\n" } }) : github.openIssue();
  const branch = onPull ? "feature" : "fix/issue-1";
  const todos = [];
  let [main, kept] = ["", []];
  const script = [
    () => {
      main = github.commit("main", { "main-2.txt": "during the run\n" });
      return bash("git fetch");
    },
    ...moves.map((name, n) => (MOVES[name] ? bash(MOVES[name](n, branch)) : plan(todos, todos.push(`Edit ${n}`)))),
    bash(KEPT),
    ({ toolResults }) => {
      kept = toolResults.at(-1).match(/made-\d+\./g) ?? [];
      return say("Done.");
    },
  ];
  const inputs = { "allow-commands": true, "verify-command": "sh check.sh", "verify-attempts": 1 };
  const run = await s.run({ event: s.mention("@infer do it", thread), script, inputs, env });
  const comment = resultOf(s);
  expect(run.outputs.status, comment).not.toBe("failed");
  expect([forcePushes(s), github.sha("main")]).toEqual([[], main]);

  const named = github
    .branches()
    .filter(
      (name) =>
        comment.includes(`\`${name}\``) || comment.includes(`"branch":"${name}"`) || (onPull && name === branch),
    );
  const patches = [...artifacts.values()].flatMap(Object.entries).filter(([name]) => comment.includes(name));
  const delivered = [
    ...named.map((name) => github.git("archive", name)),
    ...patches.map(([, bytes]) => String(bytes)),
  ].join();
  expect(
    kept.filter((mark) => !delivered.includes(mark)),
    `lost edits\n${comment}`,
  ).toEqual([]);

  const diff = github.sha(branch)
    ? github.git("diff", "--name-status", "--no-renames", `main...${branch}`).split("\n")
    : [];
  expect(
    diff.filter((line) => line && !line.startsWith("A\tedit-")),
    "the rest of the diff",
  ).toEqual(onPull ? ["A\ttheirs.txt"] : []);

  for (const [, passed] of comment.matchAll(/passed on (\w+)/g)) {
    const holder = named.find((name) => github.sha(name).startsWith(passed));
    gitIn(s.root)("clone", "--quiet", "--no-local", `--branch=${holder}`, github.repository.path, passed);
    expect(spawnSync("sh", ["check.sh"], { cwd: join(s.root, passed) }).status).toBe(0);
  }
});
