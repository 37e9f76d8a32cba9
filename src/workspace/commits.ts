// Turning the work tree into commits inside the sandbox, and making them the run's work.

import { join } from "node:path";
import type { Env } from "../config/job.js";
import { commitTree } from "../git/git.js";
import { DETACHED, type GitStatus, readHead, readStatus } from "../git/status.js";
import type { RunContext } from "../run/context.js";
import { entryAt } from "../sandbox/paths.js";
import { titleOf } from "../trigger/words.js";
import { commitMessage, mergeSubject, subjectOfRest } from "./commit-message.js";
import type { Hooks } from "./hooks.js";
import { commitAt, foundationOf, isRunsWork, newBaseUnder } from "./lineage.js";
import { branchesLeft, footingOf, keepOnOtherBranch } from "./other-branches.js";
import { unwindSubmodules } from "./patches.js";
import { type AgentCommit, indexWithoutUnwanted, makePushable } from "./pushable.js";
import { commitWithoutSecrets } from "./secrets.js";
import { isByProduct, stageAgentChanges } from "./staging.js";
import { type OtherBranch, tipOf } from "./state.js";
import { agentGitDirectory, type EnteredWorkspace, spareIndex, type Workspace } from "./workspace.js";

/** A merge is a change even if no file differs. */
const HAS_CHANGES = "{ ! git diff --cached --quiet || [ -f .git/MERGE_HEAD ]; }";
const COMMIT = 'git commit --quiet --allow-empty -m "$1" >&2 && git rev-parse HEAD';

const isMerging = (run: RunContext) => entryAt(join(agentGitDirectory(run), "MERGE_HEAD")) !== undefined;

/** Returns the new HEAD, or nothing if a hook refused or was cut off. */
async function commitWithHooks(workspace: EnteredWorkspace, hooks: Hooks, message: string) {
  const { script, sandboxGit } = workspace;
  const { journal, signal } = workspace.run;
  // A formatter would rewrite the files that the merge brings in, so pre-commit runs later, on the branch's own.
  const isMerge = isMerging(workspace.run);
  if (isMerge) journal.save("workspace", { unhooked: true });
  const failure = await hooks.commit(message, isMerge);
  // A hook that was cut off leaves git's lock, and maybe half a file.
  if (signal.aborted) await script("rm -f .git/*.lock", []);
  else {
    // A formatter may have changed tracked files, and not added them.
    const tracked = (await readStatus(sandboxGit)).entries.filter(({ kind }) => kind !== "untracked");
    const amend = `if ${HAS_CHANGES}; then git commit --quiet --amend --no-edit --allow-empty; fi`;
    await stageAgentChanges(workspace, tracked, { next: failure ? [] : [amend] });
    if (failure?.name === "commit-msg") journal.save("workspace", { subjectRefused: failure });
  }
  return failure ? undefined : sandboxGit(["rev-parse", "HEAD"]);
}

const ONLY_MERGES =
  /^(\S+: )?merg\w+( branch)?( \S+)?( into \S+( branch)?)?(,? (and |to )?(resolv|fix)\w*( the| merge)* conflicts?)?\.?$/i;

/** A merge says that it is one. Words of the model's that do not are its body. */
async function messageFor(workspace: Workspace, branch: string, words: string): Promise<string> {
  const { run } = workspace;
  const merged = isMerging(run) && (await commitAt(workspace, "MERGE_HEAD"));
  if (!merged) return commitMessage(workspace, words);
  const subject = await mergeSubject(workspace, merged, branch);
  const addsNothing = words === titleOf(run.task, run.config) || ONLY_MERGES.test(words);
  if (addsNothing) return commitMessage(workspace, subject);
  return commitMessage(workspace, /^(\S+: )?merge /i.test(words) ? words : `${subject}\n${words}`);
}

/** Commits the work tree on whatever HEAD is, and returns the new HEAD. A failing hook never loses the commit. */
export async function commitHere(workspace: EnteredWorkspace, status: GitStatus, subject: string, withHooks: boolean) {
  const { hooks, script } = workspace;
  const { journal, signal } = workspace.run;
  // Withheld files are staged again, so `adoptCommit` finds those that still hold a secret.
  if (journal.workspace.secrets) journal.save("workspace", { secrets: undefined });
  const message = await messageFor(workspace, status.branch, subject);
  const stage = (...next: string[]) => stageAgentChanges(workspace, status.entries, { next });
  if (!hooks) return (await stage(`if ${HAS_CHANGES}; then ${COMMIT}; fi`, message)) || status.head;
  if (!(await stage(`if ${HAS_CHANGES}; then echo yes; fi`))) return status.head;
  const head = withHooks && !signal.aborted && (await commitWithHooks(workspace, hooks, message));
  if (head) return head;
  journal.save("workspace", { unhooked: true });
  return (await script(COMMIT, [message])).trim();
}

/** Makes `head` the tip of the work, or a commit in its place if it cannot be pushed as it is. */
export async function adoptCommit(workspace: EnteredWorkspace, work: AgentCommit, agentCommitted: boolean) {
  const { sandboxGit, hooks, run } = workspace;
  const { journal, plan } = run;
  const onto = tipOf(run);
  if (work.head === onto) return;
  const suspect = agentCommitted || hooks !== undefined;
  const { commit: tip, secrets } = await makePushable(workspace, work, { onto, scanned: [onto], suspect });
  // git writes this file for a merge, which the agent may leave for the action to commit.
  const mayHaveMerged = agentCommitted || entryAt(join(agentGitDirectory(run), "ORIG_HEAD"));
  const merged = mayHaveMerged ? { mergedBase: await newBaseUnder(workspace, tip) } : {};
  if (agentCommitted || tip !== work.head) journal.save("workspace", { unhooked: true });
  journal.save("workspace", { tip, localBranch: work.local, ...merged, ...(secrets && { secrets }) });
  // Another branch of the agent's stands for the run's, so the two must not drift apart.
  if (work.local !== plan.branch)
    await sandboxGit.attempt(["branch", "--quiet", "--force", "--no-track", plan.branch, tip]);
}

/** Waits for a later one while the agent is in a conflict or a rebase, or on another branch. */
export async function commitCheckpoint(workspace: EnteredWorkspace, subject: string, onCommitted?: () => void) {
  const { sandboxGit, run } = workspace;
  await unwindSubmodules(workspace);
  const status = await readStatus(sandboxGit);
  const local = status.branch;
  if (status.entries.some((entry) => entry.kind === "conflicted")) return;
  // Until the agent has finished, it may yet push a branch of its own beside an open pull request's.
  if (local === DETACHED || (run.plan.pull && local !== run.plan.branch)) return;
  if (!(await isRunsWork(workspace, status.head, local))) return;
  // The agent may yet delete a build's output, and what is pushed stays in the history.
  const entries = status.entries.filter(({ kind, path }) => kind !== "untracked" || !isByProduct(workspace, path));
  const head = await commitHere(workspace, { ...status, entries }, subject, true);
  onCommitted?.();
  await adoptCommit(workspace, { head, local, subject }, status.head !== tipOf(run));
}

export interface PushRequest {
  commit: string;
  /** The agent's branch that it named, or `HEAD`. */
  source: string;
  /** The branch that it wants on the remote. */
  name: string;
}

/** Takes the agent's `git push` as the run's work, or as another branch. Otherwise returns why git must say no. */
export async function takePush(
  workspace: EnteredWorkspace,
  { commit, source, name }: PushRequest,
): Promise<{ other?: OtherBranch } | { refusal: string }> {
  const { run } = workspace;
  const { plan, journal } = run;
  const { pushedAs } = journal.workspace;
  const local = source === "HEAD" ? (await readHead(workspace.sandboxGit)).branch : source;
  const work = { head: commit, local, subject: subjectOfRest(run) };
  // A prompt may have the agent name the run's branch itself. An open pull request's branch has its name already.
  const meansRuns =
    name === plan.branch ||
    name === pushedAs ||
    (local === plan.branch && name === plan.base) ||
    (!pushedAs && !plan.pull);
  if (meansRuns && (await isRunsWork(workspace, commit, local))) {
    await adoptCommit(workspace, work, true);
    if (tipOf(run) !== plan.start) journal.save("workspace", { pushedAs: pushedAs ?? name, localBranch: local });
    return {};
  }
  if (name === plan.branch) return { refusal: "this did not grow from that branch, so push it under another name" };
  const other = await keepOnOtherBranch(workspace, work, name);
  return other ? { other } : { refusal: "there is no new commit to push" };
}

// Drafts save work in progress while the agent works on, so they leave its index and its branches alone.

const DRAFT_MESSAGE = "Save work in progress [skip ci]";

/** Fills a spare index with the work tree as it is now, for a commit on `onto`. */
async function indexOfWorktree(workspace: EnteredWorkspace, onto: string): Promise<Env> {
  const { sandboxGit: git, script } = workspace;
  const env = spareIndex(workspace, "draft");
  await script('cp -p .git/index "$GIT_INDEX_FILE"', [], { env });
  const { head, entries } = await readStatus(git, [], env);
  await stageAgentChanges(workspace, entries, { env });
  if (head === onto) return env;
  // The agent's own commits may hold what must stay out.
  return indexWithoutUnwanted(
    workspace,
    await commitTree(git, await git(["write-tree"], { env }), [head], DRAFT_MESSAGE),
    onto,
  );
}

/** A draft of the run's own work. It has no commit if `previous` has it all. */
export async function draftWork(workspace: EnteredWorkspace, previous: string) {
  const tip = tipOf(workspace.run);
  const parents = [...new Set([previous, tip])];
  const env = await indexOfWorktree(workspace, tip);
  return commitWithoutSecrets(workspace, parents, DRAFT_MESSAGE, { env, scanned: parents, before: tip });
}

/** A draft of each other branch of the agent's that has changed since the draft that `previousOf` gives for its name. */
export async function draftOtherBranches(
  workspace: EnteredWorkspace,
  previousOf: (name: string) => string | undefined,
) {
  const { sandboxGit, run } = workspace;
  const { head, branch } = await readHead(sandboxGit);
  const isOnRuns = await isRunsWork(workspace, head, branch);
  const branches = await branchesLeft(workspace, isOnRuns ? head : tipOf(run));
  if (isOnRuns) branches.delete(branch);
  else branches.set(branch, head);
  const drafts = [];
  for (const [name, newest] of branches) {
    const onto = (await foundationOf(workspace, newest)) ?? run.plan.start;
    const env = await (name === branch
      ? indexOfWorktree(workspace, onto)
      : indexWithoutUnwanted(workspace, newest, onto));
    const previous = previousOf(name);
    if (await sandboxGit.succeeds(["diff-index", "--cached", "--quiet", previous ?? onto], { env })) continue;
    const { from, scanned } = await footingOf(workspace, onto, name);
    const options = { env, scanned: previous ? [previous] : scanned, before: onto };
    const { commit } = await commitWithoutSecrets(workspace, [previous ?? onto], DRAFT_MESSAGE, options);
    if (commit) drafts.push({ name, commit, from });
  }
  return drafts;
}
