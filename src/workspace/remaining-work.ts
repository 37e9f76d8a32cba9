// Gathering the agent's work once it has stopped, in whatever state it left git.

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type GitStatus, listPaths, readablePath, readStatus } from "../git/status.js";
import { codeList } from "../lib/markdown.js";
import { submodulePatchFile } from "../sandbox/folders.js";
import type { Commits } from "./commits.js";
import { shareFetched } from "./entry.js";
import { changedSince, type PreexistingChanges, preexistingTest } from "./preexisting-changes.js";
import { secretInPatch } from "./secrets.js";
import type { Workspace } from "./workspace.js";

/** Clears what a killed git leaves behind, and prints the time of the newest stash. */
const CLEAR = `rm -f .git/*.lock ".git/refs/heads/$1.lock"
[ ! -d .git/rebase-merge ] && [ ! -d .git/rebase-apply ] || git rebase --quit
[ ! -f .git/logs/refs/stash ] || git log -1 --format=%ct refs/stash --`;

/** Commits that this run made and that the tip lacks: first on HEAD, then on the branches that it took from the work. */
const STRAY_COMMITS = `tip=$1 email=$2 since=$3 head=$4
for commit in $head $(git for-each-ref --format='%(objectname)' --no-merged="$tip" refs/heads); do
  [ "$commit" = "$head" ] || git merge-base "$tip" "$commit" > /dev/null || continue
  git rev-list -1 --fixed-strings --committer="$email" --since="@$since" "$commit" "^$tip"
done`;

const startSecond = ({ run: { journal } }: Workspace) => Math.floor(journal.startedAt / 1000) - 1;

const conflictsIn = ({ entries }: GitStatus) =>
  entries.filter(({ kind }) => kind === "conflicted").map(({ path }) => readablePath(path));

/** The status, once git works again and work that the agent stashed and never came back for is in the work tree. */
async function takeStock(workspace: Workspace): Promise<GitStatus> {
  const { sandboxGit, script } = workspace;
  const { plan, journal } = workspace.run;
  const stashedAt = Number(await script(CLEAR, [plan.branch]));
  await unwindSubmodules(workspace);
  const status = await readStatus(sandboxGit);
  // An agent that finished with other changes has left its stash on purpose.
  const interrupted = (journal.run.ending?.kind ?? "done") !== "done";
  const nothingElse = status.head === plan.start && status.entries.every(({ kind }) => kind === "untracked");
  if (stashedAt < startSecond(workspace) || !(interrupted || nothingElse)) return status;
  await sandboxGit.attempt(["stash", "pop", "--quiet"]);
  return readStatus(sandboxGit);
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

/** Puts HEAD on the run's branch, with the work of every other. Returns the files that could not be merged. */
async function mergeStrays(
  workspace: Workspace,
  commits: Commits,
  subject: string,
  elsewhere?: string,
): Promise<string[]> {
  const { sandboxGit, script, identity } = workspace;
  const { plan } = workspace.run;
  const found = await script(STRAY_COMMITS, [
    commits.tip,
    identity.email,
    String(startSecond(workspace)),
    elsewhere ?? "",
  ]);
  const strays = new Set(found.split("\n").filter(Boolean));
  if (!elsewhere && strays.size === 0) return [];
  await sandboxGit(["switch", "--quiet", "--merge", "--no-track", "-C", plan.branch, commits.tip]);
  const conflicts = [];
  for (const commit of strays) {
    // Where two versions disagree, the one that the agent had in front of it at the end counts.
    const side = commit === elsewhere ? "-Xtheirs" : "-Xours";
    const options = ["--quiet", "--no-edit", "--autostash", "--allow-unrelated-histories", side];
    if ((await sandboxGit.attempt(["merge", ...options, commit])).code === 0) continue;
    // What even that cannot merge is committed as git left it, as the alternative is to drop it.
    const status = await readStatus(sandboxGit);
    conflicts.push(...conflictsIn(status));
    await commits.commitHere(status, subject, false);
  }
  await commits.adopt(await sandboxGit(["rev-parse", "HEAD"]), subject, true);
  return conflicts;
}

async function withMarkers({ sandboxGit }: Workspace, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  return (await listPaths(sandboxGit, ["grep", "-l", "-z", "^<<<<<<< ", "--", ...paths])).map(readablePath);
}

async function isUndone({ run: { hostGit, plan } }: Workspace, tip: string): Promise<boolean> {
  return tip !== plan.start && (await hostGit.attempt(["diff-tree", "--quiet", plan.start, tip])).code === 0;
}

/** Commits what is left, and brings work from any other branch onto the run's. */
export async function commitRemainingWork(
  workspace: Workspace,
  commits: Commits,
  preexisting: PreexistingChanges,
  subject: string,
  withHooks: boolean,
): Promise<void> {
  const { plan, journal } = workspace.run;
  const status = await takeStock(workspace);
  const conflicts = [...(journal.workspace.unresolved ?? []), ...conflictsIn(status)];
  // Once they are committed git no longer tells, and this step may not get to finish.
  journal.save("workspace", { unresolved: conflicts, withheld: [] });
  await noteLeftovers(workspace, preexisting, status);
  const head = await commits.commitHere(status, subject, withHooks);
  const onBranch = status.branch === plan.branch;
  if (onBranch) await commits.adopt(head, subject, status.head !== commits.tip);
  conflicts.push(...(await mergeStrays(workspace, commits, subject, onBranch ? undefined : head)));
  const [unresolved, undone] = await Promise.all([withMarkers(workspace, conflicts), isUndone(workspace, commits.tip)]);
  journal.save("workspace", { unresolved, undone, ...(undone && { checks: undefined }) });
}

/** Replays the commits after `from` on `onto`, and returns the last. On a conflict nothing changes. */
export async function rebaseOnto(
  workspace: Workspace,
  commits: Commits,
  onto: string,
  from: string,
): Promise<string | undefined> {
  const { sandboxGit } = workspace;
  const { plan } = workspace.run;
  await shareFetched(workspace);
  // A killed main step may have left a rebase of its own, or another commit checked out.
  await sandboxGit.attempt(["rebase", "--abort"]);
  await sandboxGit(["switch", "--quiet", "--no-track", "-C", plan.branch, commits.tip]);
  if ((await sandboxGit.attempt(["rebase", "--quiet", "--autostash", "--onto", onto, from])).code !== 0) {
    await sandboxGit.attempt(["rebase", "--abort"]);
    return undefined;
  }
  const tip = await sandboxGit(["rev-parse", "HEAD"]);
  await commits.adoptRebased(tip, onto);
  return tip;
}

// A submodule is another repository, to which the action cannot push. Changes in one are kept as a patch.

const UNWIND = `export email=$1
git submodule --quiet foreach '
  own=$(git rev-list --first-parent --fixed-strings --committer="$email" HEAD --not --remotes | tail -n 1)
  [ -z "$own" ] || git reset --quiet --soft "$own^"
' || true`;

/** Turns the agent's commits in submodules back into changes. A pointer to one of them would lead nowhere. */
export async function unwindSubmodules({ script, identity, run: { job } }: Workspace): Promise<void> {
  if (existsSync(join(job.workspace, ".gitmodules"))) await script(UNWIND, [identity.email]);
}

async function writeSubmodulePatch(
  { sandboxGit, run: { folders, journal } }: Workspace,
  paths: string[],
): Promise<void> {
  const parts = [];
  const withheld = [];
  for (const path of paths.map(readablePath)) {
    await sandboxGit(["-C", path, "add", "--all"]);
    const prefixes = [`--src-prefix=a/${path}/`, `--dst-prefix=b/${path}/`];
    const diff = async (form: string) =>
      (await sandboxGit.attempt(["-C", path, "diff", "--cached", form, ...prefixes])).bytes;
    const patch = await diff("--binary");
    // A patch has binary files compressed.
    const secret = (await secretInPatch(patch)) ?? (await secretInPatch(await diff("--text")));
    if (secret) withheld.push({ path, kind: secret.kind, known: secret.known });
    else parts.push(patch);
  }
  writeFileSync(submodulePatchFile(folders), Buffer.concat(parts));
  if (withheld.length > 0 || journal.workspace.secretsInSubmodules)
    journal.save("workspace", { secretsInSubmodules: withheld });
}
