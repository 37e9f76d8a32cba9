// Gathering the agent's work once it has stopped, in whatever state it left git.

import { isAncestor } from "../git/remote.js";
import { type GitStatus, listPaths, readablePath, readStatus } from "../git/status.js";
import { messageOf } from "../lib/errors.js";
import { shortSha } from "../lib/format.js";
import { code, codeList } from "../lib/markdown.js";
import type { Commits } from "./commits.js";
import { clearWayTo, NO_LFS, shareFetched } from "./entry.js";
import { commitAt, isRunsWork, startSecond } from "./lineage.js";
import { branchesLeft, writeStashPatch } from "./other-branches.js";
import { changedSince, type PreexistingChanges, preexistingTest } from "./preexisting-changes.js";
import { isContinued, originOf, tipOf, withhold } from "./state.js";
import { unwindSubmodules, writeSubmodulePatch } from "./submodules.js";
import type { Workspace } from "./workspace.js";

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
  const own = [...printed.matchAll(/^(\d+) (\w+) (\w+)/gm)].filter(
    ([, time]) => Number(time) >= startSecond(workspace.run),
  );
  const stashes = own.map(([, , commit = ""]) => commit);
  await unwindSubmodules(workspace);
  const status = await readStatus(sandboxGit);
  // An agent that finished with other changes may have left its stash on purpose.
  const interrupted = (journal.run.ending?.kind ?? "done") !== "done";
  const nothingElse = status.head === plan.start && status.entries.every(({ kind }) => kind === "untracked");
  if (own[0]?.[3] !== status.head || !(interrupted || nothingElse)) return { status, stashes };
  const { code } = await sandboxGit.attempt(["stash", "pop", "--quiet"]);
  return { status: await readStatus(sandboxGit), stashes: stashes.slice(code === 0 ? 1 : 0) };
}

/** Changes that no commit of this repository can hold. */
async function noteLeftovers(
  workspace: Workspace,
  preexisting: PreexistingChanges,
  { entries }: GitStatus,
): Promise<void> {
  const isPreexisting = preexistingTest(preexisting);
  const submodules = entries
    .filter((entry) => entry.dirtySubmodule && !isPreexisting(entry.path, true))
    .map(({ path }) => path);
  await writeSubmodulePatch(workspace, submodules);
  const touched = entries
    .filter(({ path, committed }) => !committed && isPreexisting(path, false) && !path.startsWith(preexisting.scratch))
    .filter(({ path }) => changedSince(workspace.run.job.workspace, path, preexisting.since));
  if (touched.length === 0) return;
  const names = codeList(touched.map(({ path }) => readablePath(path)));
  const why = "another step created them and git does not track them";
  workspace.run.journal.note(`Not committed, because ${why}: ${names}.`);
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
  if (tip === plan.start || (await hostGit.attempt(["diff-tree", "--quiet", before, tip])).code !== 0) return false;
  return (
    (await hostGit(["rev-list", "-1", "--first-parent", "--merges", `${before}..${tip}`])) === "" ||
    before !== plan.start
  );
}

async function switchToTip({ sandboxGit, run }: Workspace): Promise<void> {
  await clearWayTo(sandboxGit, await readStatus(sandboxGit), tipOf(run));
  await sandboxGit(["switch", "--quiet", "--no-track", "-C", run.plan.branch, tipOf(run)], { env: NO_LFS });
  run.journal.save("workspace", { localBranch: undefined });
}

/** Takes the run's branch as the agent left it, gives all other work a branch of its own, and ends on the run's. */
async function sortBranches(workspace: Workspace, commits: Commits, status: GitStatus, subject: string) {
  const { plan, journal } = workspace.run;
  const apart: [commit: string, name: string][] = [];
  let runsHead = commits.tip;
  for (const name of new Set([status.branch, journal.workspace.localBranch ?? plan.branch, plan.branch])) {
    const commit = await commitAt(workspace, name === status.branch ? "HEAD" : `refs/heads/${name}`);
    if (!commit) continue;
    if (await isRunsWork(workspace, commit, name)) {
      runsHead = commit;
      await commits.adopt(commit, subject, name !== status.branch || status.head !== commits.tip, name);
      break;
    }
    apart.push([commit, name]);
  }
  const left = (await branchesLeft(workspace, runsHead)).filter(
    ([, name]) => !apart.some(([, other]) => other === name),
  );
  for (const [commit, name] of [...apart, ...left]) {
    // A failure here must not pass for a damaged git directory, whose repair would put these files on the run's branch.
    const kept = await commits.keepApart(commit, subject, name).catch((error) => {
      withhold(journal, [name], `that branch could not be read: ${code(messageOf(error))}`);
    });
    if (!kept && name === plan.branch)
      journal.note(
        `The agent moved ${code(name)} to ${shortSha(commit)}, which did not grow from it. That is not delivered.`,
      );
  }
  if (status.branch !== plan.branch || apart.length > 0) await switchToTip(workspace);
}

/** Commits what is left, wherever the agent left it. */
export async function commitRemainingWork(
  workspace: Workspace,
  commits: Commits,
  preexisting: PreexistingChanges,
  subject: string,
  withHooks: boolean,
): Promise<void> {
  const { journal } = workspace.run;
  const { status, stashes } = await takeStock(workspace);
  const conflicted = status.entries.flatMap(({ kind, path }) => (kind === "conflicted" ? readablePath(path) : []));
  const unresolved = await withMarkers(workspace, [...(journal.workspace.unresolved ?? []), ...conflicted]);
  // Once they are committed git no longer tells, and this step may not get to finish.
  journal.save("workspace", { unresolved, withheld: [] });
  await noteLeftovers(workspace, preexisting, status);
  await commits.commitHere(status, subject, withHooks);
  await sortBranches(workspace, commits, status, subject);
  const [secretsInStash, undone] = await Promise.all([
    writeStashPatch(workspace, preexisting, stashes),
    isUndone(workspace),
  ]);
  journal.save("workspace", { secretsInStash, undone, ...(undone && { checks: undefined }) });
}

/** Puts the commits after `from` on `onto`, and returns the last. On a conflict nothing changes. */
export async function rebaseOnto(
  workspace: Workspace,
  commits: Commits,
  onto: string,
  from: string,
): Promise<string | undefined> {
  const { sandboxGit, script } = workspace;
  const abort = () => script("git rebase --abort || git merge --abort || true", []);
  await shareFetched(workspace);
  // A killed main step may have left a rebase of its own, or another commit checked out.
  await abort();
  await switchToTip(workspace);
  let command = ["rebase", "--quiet", "--autostash", "--onto", onto, from];
  // A rebase would flatten a merge, and turn other people's commits into the agent's.
  if (await sandboxGit(["rev-list", "-1", "--merges", `${from}..${commits.tip}`, "--"])) {
    // A merge would bring back the commits that a force-push dropped.
    if (!(await isAncestor(sandboxGit, originOf(workspace.run), onto))) return undefined;
    await sandboxGit.attempt(["switch", "--quiet", "--no-track", "-C", workspace.run.plan.branch, onto]);
    command = ["merge", "--quiet", "--no-edit", "--autostash", commits.tip];
  }
  const done = (await sandboxGit.attempt(command)).code === 0;
  const tip = await sandboxGit(["rev-parse", "HEAD"]);
  if (!done || !(await isAncestor(sandboxGit, onto, tip)))
    return void (await abort().then(() => switchToTip(workspace)));
  await commits.adoptRebased(tip, onto);
  return tip;
}
