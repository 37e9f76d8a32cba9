// Gathering the agent's work once it has stopped, in whatever state it left git.

import { hasMerge, isAncestor } from "../git/remote.js";
import { type GitStatus, listPaths, readablePath, readStatus, type StatusEntry } from "../git/status.js";
import { messageOf } from "../lib/errors.js";
import { shortSha } from "../lib/format.js";
import { code, codeList } from "../lib/markdown.js";
import { wordsOfRest } from "./commit-message.js";
import { adoptCommit, commitHere } from "./commits.js";
import { clearWayTo, shareFetched, switchToBranch } from "./entry.js";
import { commitAt, isRunsWork, startSecond } from "./lineage.js";
import { branchesLeft, keepOnOtherBranch } from "./other-branches.js";
import { unwindSubmodules, writeMaskedPatch, writeStashPatch, writeSubmodulePatch } from "./patches.js";
import { changedSince, preexistingTest } from "./preexisting-changes.js";
import { importCommit } from "./secrets.js";
import { isContinued, originOf, tipOf, withhold } from "./state.js";
import type { EnteredWorkspace, Workspace } from "./workspace.js";

/** Clears what a killed git leaves behind. Prints whether a rebase was going on, and then each stash. */
const CLEAR = `rm -f .git/*.lock ".git/refs/heads/$1.lock"
[ ! -d .git/rebase-merge ] && [ ! -d .git/rebase-apply ] || { git rebase --quit >&2 || git am --quit >&2; echo rebasing; }
[ ! -f .git/logs/refs/stash ] || git log --walk-reflogs --format='%ct %H %P' refs/stash --`;

/** The status, once git works again and work that the agent stashed and never came back for is in the work tree. */
async function takeStock(workspace: Workspace): Promise<{ status: GitStatus; stashes: string[] }> {
  const { sandboxGit, script } = workspace;
  const { plan, journal } = workspace.run;
  const printed = await script(CLEAR, [plan.branch]);
  if (printed.startsWith("rebasing")) journal.save("workspace", { halfRebased: true });
  const since = startSecond(workspace.run);
  const own = [...printed.matchAll(/^(\d+) (\w+) (\w+)/gm)].filter(([, time]) => Number(time) >= since);
  const stashes = own.map(([, , commit = ""]) => commit);
  await unwindSubmodules(workspace);
  const status = await readStatus(sandboxGit);
  // An agent that finished with other changes may have left its stash on purpose.
  const interrupted = (journal.run.ending?.kind ?? "done") !== "done";
  const nothingElse = status.head === plan.start && status.entries.every(({ kind }) => kind === "untracked");
  if (own[0]?.[3] !== status.head || !(interrupted || nothingElse)) return { status, stashes };
  const popped = await sandboxGit.succeeds(["stash", "pop", "--quiet"]);
  return { status: await readStatus(sandboxGit), stashes: stashes.slice(popped ? 1 : 0) };
}

function noteForeignEdits({ preexisting, run }: EnteredWorkspace, entries: StatusEntry[]): void {
  const isPreexisting = preexistingTest(preexisting);
  const touched = entries
    .filter(({ path, committed }) => !committed && isPreexisting(path, false) && !path.startsWith(preexisting.scratch))
    .filter(({ path }) => changedSince(run.job.workspace, path, preexisting.since));
  if (touched.length === 0) return;
  const names = codeList(touched.map(({ path }) => readablePath(path)));
  run.journal.note(`Not committed, because another step created them and git does not track them: ${names}.`);
}

async function withMarkers({ sandboxGit }: Workspace, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  return (await listPaths(sandboxGit, ["grep", "-l", "-z", "^<<<<<<< ", "--", ...paths])).map(readablePath);
}

/** A merge is a change even if no file differs, unless the new branch would only repeat its base. */
async function isUndone({ run }: Workspace): Promise<boolean> {
  const { hostGit, plan, journal } = run;
  const tip = tipOf(run);
  const fresh = plan.route === "own" && !isContinued(plan);
  const before = (fresh && journal.workspace.mergedBase) || plan.start;
  if (tip === plan.start || !(await hostGit.succeeds(["diff-tree", "--quiet", before, tip]))) return false;
  return before !== plan.start || !(await hasMerge(hostGit, "--first-parent", `${before}..${tip}`));
}

async function switchToTip(workspace: Workspace): Promise<void> {
  const { sandboxGit, run } = workspace;
  await clearWayTo(sandboxGit, await readStatus(sandboxGit), tipOf(run));
  await switchToBranch(workspace, [tipOf(run)]);
  run.journal.save("workspace", { localBranch: undefined });
}

/** Takes the run's branch as the agent left it, gives all other work a branch of its own, and ends on the run's. */
async function sortBranches(workspace: EnteredWorkspace, status: GitStatus, newHead: string, subject: string) {
  const { run } = workspace;
  const { plan, journal } = run;
  const apart = new Map<string, string>();
  let runsHead = tipOf(run);
  for (const local of new Set([status.branch, journal.workspace.localBranch ?? plan.branch, plan.branch])) {
    const head = local === status.branch ? newHead : await commitAt(workspace, `refs/heads/${local}`);
    // A branch with no commit yet has a word in place of an id.
    if (!head || head === "(initial)") continue;
    if (await isRunsWork(workspace, head, local)) {
      runsHead = head;
      await adoptCommit(workspace, { head, local, subject }, local !== status.branch || status.head !== tipOf(run));
      break;
    }
    apart.set(local, head);
  }
  for (const [local, head] of new Map([...apart, ...(await branchesLeft(workspace, runsHead))])) {
    // A failure here must not pass for a damaged git directory, whose repair would put these files on the run's branch.
    const kept = await keepOnOtherBranch(workspace, { head, local, subject }).catch((error) => {
      withhold(journal, [local], `that branch could not be read: ${code(messageOf(error))}`);
    });
    if (kept || local !== plan.branch) continue;
    journal.note(
      `The agent moved ${code(local)} to ${shortSha(head)}, which did not grow from it. That is not delivered.`,
    );
  }
  if (status.branch !== plan.branch || apart.size > 0) await switchToTip(workspace);
}

/** Commits what is left, wherever the agent left it. */
export async function commitRemainingWork(workspace: EnteredWorkspace, withHooks: boolean): Promise<void> {
  const { journal } = workspace.run;
  const { status, stashes } = await takeStock(workspace);
  const subject = wordsOfRest(workspace.run);
  const conflicted = status.entries.flatMap(({ kind, path }) => (kind === "conflicted" ? readablePath(path) : []));
  const unresolved = await withMarkers(workspace, [...(journal.workspace.unresolved ?? []), ...conflicted]);
  // Once they are committed git no longer tells, and this step may not get to finish.
  journal.save("workspace", { unresolved, withheld: [], maskedEdits: {} });
  noteForeignEdits(workspace, status.entries);
  const inSubmodules = await writeSubmodulePatch(workspace, status.entries);
  await sortBranches(workspace, status, await commitHere(workspace, status, subject, withHooks), subject);
  const [inStash, undone] = await Promise.all([writeStashPatch(workspace, stashes), isUndone(workspace)]);
  const secretsInPatches = [...inSubmodules, ...inStash, ...(await writeMaskedPatch(workspace))];
  journal.save("workspace", { secretsInPatches, undone, ...(undone && { checks: undefined }) });
}

/** Puts the commits after `from` on `onto`, and returns the last. On a conflict nothing changes. */
export async function rebaseOnto(workspace: Workspace, onto: string, from: string): Promise<string | undefined> {
  const { sandboxGit, script, run } = workspace;
  const startOver = () =>
    script("git rebase --abort || git merge --abort || true", []).then(() => switchToTip(workspace));
  await shareFetched(workspace);
  // A killed main step may have left a rebase of its own, or another commit checked out.
  await startOver();
  let command = ["rebase", "--quiet", "--autostash", "--onto", onto, from];
  // A rebase would flatten a merge, and turn other people's commits into the agent's.
  if (await hasMerge(sandboxGit, `${from}..${tipOf(run)}`)) {
    // A merge would bring back the commits that a force-push dropped.
    if (!(await isAncestor(sandboxGit, originOf(run), onto))) return undefined;
    await sandboxGit.attempt(["switch", "--quiet", "--no-track", "-C", run.plan.branch, onto]);
    command = ["merge", "--quiet", "--no-edit", "--autostash", tipOf(run)];
  }
  const done = await sandboxGit.succeeds(command);
  const tip = await sandboxGit(["rev-parse", "HEAD"]);
  if (!done || !(await isAncestor(sandboxGit, onto, tip))) return void (await startOver());
  const leaks = await importCommit(workspace, tip, [onto]);
  if (leaks?.length !== 0) throw new Error("The rebased commits hold a secret, or an object that git refuses.");
  run.journal.save("workspace", { tip, onto, unhooked: true });
  return tip;
}
