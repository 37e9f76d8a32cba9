// Turning the work tree into commits inside the sandbox, and making them the run's work.

import { DETACHED, type GitStatus, readStatus } from "../git/status.js";
import { commitMessage, subjectOfRest } from "./commit-message.js";
import type { Hooks } from "./hooks.js";
import { isRunsWork, newBaseUnder } from "./lineage.js";
import { keepOnOtherBranch } from "./other-branches.js";
import { unwindSubmodules } from "./patches.js";
import { type AgentCommit, makePushable } from "./pushable.js";
import { commitWithoutSecrets } from "./secrets.js";
import { stageAgentChanges } from "./staging.js";
import { type OtherBranch, tipOf } from "./state.js";
import { type EnteredWorkspace, spareIndex } from "./workspace.js";

/** A merge is a change even if no file differs. */
const HAS_CHANGES = "{ ! git diff --cached --quiet || [ -f .git/MERGE_HEAD ]; }";
const SAY_IF_CHANGED = `if ${HAS_CHANGES}; then echo yes; fi`;
const COMMIT = 'git commit --quiet --allow-empty -m "$1" >&2 && git rev-parse HEAD';

/** Returns the new HEAD, or nothing if a hook refused or was cut off. */
async function commitWithHooks(workspace: EnteredWorkspace, hooks: Hooks, message: string) {
  const { script, sandboxGit } = workspace;
  const { journal, signal } = workspace.run;
  const failure = await hooks.commit(message);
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

/** Commits the work tree on whatever HEAD is, and returns the new HEAD. A failing hook never loses the commit. */
export async function commitHere(workspace: EnteredWorkspace, status: GitStatus, subject: string, withHooks: boolean) {
  const { hooks, script } = workspace;
  const { journal, signal } = workspace.run;
  // Withheld files are staged again, so `adoptCommit` finds those that still hold a secret.
  if (journal.workspace.secrets) journal.save("workspace", { secrets: undefined });
  const message = commitMessage(workspace, subject);
  const stage = (...next: string[]) => stageAgentChanges(workspace, status.entries, { next });
  if (!hooks) return (await stage(`if ${HAS_CHANGES}; then ${COMMIT}; fi`, message)) || status.head;
  if (!(await stage(SAY_IF_CHANGED))) return status.head;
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
  const merged = agentCommitted ? { mergedBase: await newBaseUnder(workspace, tip) } : {};
  if (agentCommitted || tip !== work.head) journal.save("workspace", { unhooked: true });
  journal.save("workspace", { tip, localBranch: work.local, ...merged, ...(secrets && { secrets }) });
  // Another branch of the agent's stands for the run's, so the two must not drift apart.
  if (work.local !== plan.branch)
    await sandboxGit.attempt(["branch", "--quiet", "--force", "--no-track", plan.branch, tip]);
}

/** Waits for a later one while the agent is in a conflict or a rebase, or on another branch. */
export async function commitCheckpoint(workspace: EnteredWorkspace, subject: string): Promise<void> {
  const { sandboxGit, run } = workspace;
  await unwindSubmodules(workspace);
  const status = await readStatus(sandboxGit);
  const local = status.branch;
  if (status.entries.some((entry) => entry.kind === "conflicted")) return;
  // Until the agent has finished, it may yet push a branch of its own beside an open pull request's.
  if (local === DETACHED || (run.plan.pull && local !== run.plan.branch)) return;
  if (!(await isRunsWork(workspace, status.head, local))) return;
  const head = await commitHere(workspace, status, subject, true);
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
  const { sandboxGit, run } = workspace;
  const { plan, journal } = run;
  const { pushedAs } = journal.workspace;
  const local = source === "HEAD" ? (await readStatus(sandboxGit)).branch : source;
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

/** A commit of the work tree as it is now, made beside the agent's index and branch. None if `previous` has it all. */
export async function draftWork(workspace: EnteredWorkspace, previous: string) {
  const { sandboxGit, script, run } = workspace;
  const env = spareIndex(workspace, "draft");
  await script('cp -p .git/index "$GIT_INDEX_FILE"', [], { env });
  await stageAgentChanges(workspace, (await readStatus(sandboxGit, [], env)).entries, { env });
  const parents = [...new Set([previous, tipOf(run)])];
  const options = { env, scanned: parents, before: tipOf(run) };
  return commitWithoutSecrets(workspace, parents, "Save work in progress [skip ci]", options);
}
