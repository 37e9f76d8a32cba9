// Gathering the agent's work once it has stopped, in whatever state it left git.

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type GitStatus, listPaths, readablePath, readStatus } from "../git/status.js";
import { code } from "../lib/markdown.js";
import { addNote } from "../run/journal.js";
import { submodulePatchFile } from "../sandbox/folders.js";
import type { Commits } from "./commits.js";
import { shareFetched } from "./entry.js";
import { changedSince, type PreexistingChanges, preexistingTest } from "./preexisting-changes.js";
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

const startSecond = ({ journal }: Workspace) => Math.floor(journal.state.startedAt / 1000) - 1;

const conflictsIn = ({ entries }: GitStatus) =>
  entries.filter(({ kind }) => kind === "conflicted").map(({ path }) => readablePath(path));

/** The status, once git works again and work that the agent stashed and never came back for is in the work tree. */
async function takeStock(inside: Workspace): Promise<GitStatus> {
  const { sandboxGit: git, script, plan, journal } = inside;
  const stashedAt = Number(await script(CLEAR, [plan.branch]));
  await unwindSubmodules(inside);
  const status = await readStatus(git);
  // An agent that finished with other changes has left its stash on purpose.
  const interrupted = (journal.state.ending?.kind ?? "done") !== "done";
  const nothingElse = status.head === plan.start && status.entries.every(({ kind }) => kind === "untracked");
  if (stashedAt < startSecond(inside) || !(interrupted || nothingElse)) return status;
  await git.attempt(["stash", "pop", "--quiet"]);
  return readStatus(git);
}

/** Changes that no commit of this repository can hold. */
async function noteLeftovers(inside: Workspace, dirt: PreexistingChanges, { entries }: GitStatus): Promise<void> {
  const isDirt = preexistingTest(dirt);
  const submodules = entries
    .filter((entry) => entry.dirtySubmodule && !isDirt(entry.path, true))
    .map(({ path }) => path);
  await writeSubmodulePatch(inside, submodules);
  const touched = entries
    .filter(({ path, committed }) => !committed && isDirt(path, false) && !path.startsWith(".infer/"))
    .filter(({ path }) => changedSince(inside.job.workspace, path, dirt.since));
  if (touched.length === 0) return;
  const names = touched.slice(0, 5).map(({ path }) => code(readablePath(path)));
  const why = "another step created them and git does not track them";
  addNote(inside.journal, `Not committed, because ${why}: ${names.join(", ")}.`);
}

/** Puts HEAD on the run's branch, with the work of every other. Returns the files that could not be merged. */
async function mergeStrays(
  inside: Workspace,
  commits: Commits,
  subject: string,
  elsewhere?: string,
): Promise<string[]> {
  const { sandboxGit: git, script, plan, identity } = inside;
  const found = await script(STRAY_COMMITS, [
    commits.tip,
    identity.email,
    String(startSecond(inside)),
    elsewhere ?? "",
  ]);
  const strays = new Set(found.split("\n").filter(Boolean));
  if (!elsewhere && strays.size === 0) return [];
  await git(["switch", "--quiet", "--merge", "--no-track", "-C", plan.branch, commits.tip]);
  const conflicts = [];
  for (const commit of strays) {
    // Where two versions disagree, the one that the agent had in front of it at the end counts.
    const side = commit === elsewhere ? "-Xtheirs" : "-Xours";
    const options = ["--quiet", "--no-edit", "--autostash", "--allow-unrelated-histories", side];
    if ((await git.attempt(["merge", ...options, commit])).code === 0) continue;
    // What even that cannot merge is committed as git left it, as the alternative is to drop it.
    const status = await readStatus(git);
    conflicts.push(...conflictsIn(status));
    await commits.commitHere(status, subject, false);
  }
  await commits.adopt(await git(["rev-parse", "HEAD"]), subject, true);
  return conflicts;
}

async function withMarkers({ sandboxGit: git }: Workspace, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  return (await listPaths(git, ["grep", "-l", "-z", "^<<<<<<< ", "--", ...paths])).map(readablePath);
}

async function isUndone({ hostGit: outside, plan }: Workspace, tip: string): Promise<boolean> {
  return tip !== plan.start && (await outside.attempt(["diff-tree", "--quiet", plan.start, tip])).code === 0;
}

/** Commits what is left, and brings work from any other branch onto the run's. */
export async function commitRemainingWork(
  inside: Workspace,
  commits: Commits,
  dirt: PreexistingChanges,
  subject: string,
  withHooks: boolean,
): Promise<void> {
  const { plan, journal } = inside;
  const status = await takeStock(inside);
  const conflicts = [...(journal.state.unresolved ?? []), ...conflictsIn(status)];
  // Once they are committed git no longer tells, and this step may not get to finish.
  journal.save({ unresolved: conflicts, withheld: [] });
  await noteLeftovers(inside, dirt, status);
  const head = await commits.commitHere(status, subject, withHooks);
  const onBranch = status.branch === plan.branch;
  if (onBranch) await commits.adopt(head, subject, status.head !== commits.tip);
  conflicts.push(...(await mergeStrays(inside, commits, subject, onBranch ? undefined : head)));
  const [unresolved, undone] = await Promise.all([withMarkers(inside, conflicts), isUndone(inside, commits.tip)]);
  journal.save({ unresolved, undone, ...(undone && { checks: undefined }) });
}

/** Replays the commits after `from` on `onto`, and returns the last. On a conflict nothing changes. */
export async function rebaseOnto(
  inside: Workspace,
  commits: Commits,
  onto: string,
  from: string,
): Promise<string | undefined> {
  const { sandboxGit: git, plan } = inside;
  await shareFetched(inside);
  // A killed main step may have left a rebase of its own, or another commit checked out.
  await git.attempt(["rebase", "--abort"]);
  await git(["switch", "--quiet", "--no-track", "-C", plan.branch, commits.tip]);
  if ((await git.attempt(["rebase", "--quiet", "--autostash", "--onto", onto, from])).code !== 0) {
    await git.attempt(["rebase", "--abort"]);
    return undefined;
  }
  const tip = await git(["rev-parse", "HEAD"]);
  await commits.importRebased(tip, onto);
  return tip;
}

// A submodule is another repository, to which the action cannot push. Changes in one are kept as a patch.

const UNWIND = `export email=$1
git submodule --quiet foreach '
  own=$(git rev-list --first-parent --fixed-strings --committer="$email" HEAD --not --remotes | tail -n 1)
  [ -z "$own" ] || git reset --quiet --soft "$own^"
' || true`;

/** Turns the agent's commits in submodules back into changes. A pointer to one of them would lead nowhere. */
export async function unwindSubmodules({ job, script, identity }: Workspace): Promise<void> {
  if (existsSync(join(job.workspace, ".gitmodules"))) await script(UNWIND, [identity.email]);
}

export async function writeSubmodulePatch({ sandboxGit: git, folders }: Workspace, paths: string[]): Promise<void> {
  const parts = [];
  for (const path of paths.map(readablePath)) {
    await git(["-C", path, "add", "--all"]);
    const prefixes = [`--src-prefix=a/${path}/`, `--dst-prefix=b/${path}/`];
    parts.push((await git.attempt(["-C", path, "diff", "--cached", "--binary", ...prefixes])).bytes);
  }
  writeFileSync(submodulePatchFile(folders), Buffer.concat(parts));
}
