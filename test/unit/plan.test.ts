import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isActionsBranch } from "../../src/github/branch-names.js";
import { planWork } from "../../src/workspace/plan.js";
import { configWith, postWith, pullWith, requestWith, threadWith } from "../support/values.js";

const CHECKOUT = { head: "checkout", branch: "main", published: true, shallow: true };

const plan = ({ request = {}, thread = {}, inputs = {}, checkout = {} }) =>
  planWork(requestWith(request), threadWith(thread), { ...CHECKOUT, ...checkout }, configWith(inputs), "77");

const on = (pull, more = {}) => ({ thread: { pull: pullWith(pull) }, ...more });
const branch = (name, ...pulls) => ({ name, sha: "left", pulls: pulls.map((p) => pullWith({ headRef: name, ...p })) });
const after = (...branches) => ({ thread: { branches } });
const direct = (text) => ({ request: { kind: "direct", text, subject: undefined } });
const approval = { inputs: { "require-push-approval": true } };
const pushedBefore = postWith("", { own: true, record: { branch: "fix/issue-1" } });

test.each([
  ["an issue", {}, { route: "own", branch: "fix/issue-1", base: "main", start: "checkout" }],
  ["a checkout of another branch", { checkout: { branch: "release" } }, { base: "release" }],
  ["a branch that a step made", { checkout: { branch: "tmp", published: false } }, { base: "main" }],
  ["a follow-up", after(branch("fix/issue-1", { own: true })), { route: "own", start: "head", trusted: "checkout" }],
  ["a person's fix", after(branch("fix/issue-1", {})), { route: "theirs", branch: "fix/issue-1" }],
  ["a merged fix", after(branch("fix/issue-1", { open: false })), { branch: "fix/issue-1-2", start: "checkout" }],
  ["a stranger's branch of that name", after(branch("fix/issue-1")), { branch: "fix/issue-1-2" }],
  [
    "a branch that got no pull request",
    { thread: { branches: [branch("fix/issue-1")], posts: [pushedBefore] } },
    { branch: "fix/issue-1", start: "left" },
  ],
  ["a person's pull request", on({}), { route: "theirs", branch: "feature", start: "head", trusted: "base-tip" }],
  ["the action's pull request", on({ own: true }), { route: "own", branch: "feature" }],
  ["a protected head", on({ headProtected: true }), { route: "own", branch: "infer/pr-1-77", base: "feature" }],
  ["the default branch as head", on({ headRef: "main", baseRef: "v1" }), { branch: "infer/pr-1-77", base: "main" }],
  ["a closed pull request", on({ open: false }), { branch: "infer/pr-1-77", base: "main", start: "base-tip" }],
  ["a deleted base", on({ open: false, baseRef: "v1", baseTip: undefined }), { base: "main", start: "main-tip" }],
  ["a fork", on({ fork: "outsider/widgets", headRef: "main" }), { route: "none", start: "head", fork: true }],
  ["a review", on({}, { request: { intent: "review" } }), { route: "none", start: "head" }],
  ["comments only", { inputs: { "enable-git-operations": false } }, { route: "none" }],
  ["approval on an issue", approval, { route: "own" }],
  ["approval on a pull request", on({}, approval), { route: "proposal", sideBranch: "infer/pr-1-77" }],
  ["a direct task", direct("/model a/b Update the Résumé page!"), { branch: "infer/update-the-resume-page-77" }],
  ["a task in another script", direct("直して"), { branch: "infer/task-77" }],
])("%s", (_, situation, expected) => {
  expect(plan(situation)).toMatchObject(expected);
});

test("any direct task gives a name that git accepts", () => {
  for (const text of fc.sample(fc.string({ unit: "binary-ascii", maxLength: 200 }), { seed: 1, numRuns: 30 })) {
    expect(() => execFileSync("git", ["check-ref-format", `refs/heads/${plan(direct(text)).branch}`])).not.toThrow();
  }
});

test.for([
  ["fix/issue-1", "", true],
  ["fix-issue-1-2", "", true],
  ["infer/anything", "bot/", true],
  ["infer-pr-1-77-side", "", true],
  ["bot/issue-1", "bot/", true],
  ["bot-wip-77", "bot/", true],
  ["bot/issue-1", "", false],
  ["bugfix/typo", "bugfix/", false],
  ["fix/typo-2", "", false],
  ["release-1", "", false],
] as const)("%s, with the prefix %j, is the action's: %s", ([name, prefix, expected]) => {
  expect(isActionsBranch(name, prefix)).toBe(expected);
});
