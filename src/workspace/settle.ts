// Gathering the agent's work once it has stopped, in whatever state it left git.
import { appendFileSync, rmSync } from "node:fs";
import { submodulePatchFile } from "../edges/folders.js";
import { code } from "../text/markdown.js";
import type { Commits } from "./commits.js";
import { changedSince, type Dirt, dirtTest } from "./dirt.js";
import { shareFetched } from "./entry.js";
import type { Inside } from "./inside.js";
import { readablePath, readStatus, type Status } from "./status.js";

/** Commits that this run made and that the tip lacks, on HEAD or on a branch that the agent made. */
const STRAY_COMMITS = `tip=$1 email=$2 since=$3 head=$4
for commit in $head $(git for-each-ref --format='%(objectname)' --no-merged="$tip" refs/heads); do
  git rev-list -1 --fixed-strings --committer="$email" --since="@$since" "$commit" "^$tip"
done | sort -u`;

const SUBMODULE_CHANGES = `cd "$1" && git add -A && git diff --cached --binary --src-prefix="a/$1/" --dst-prefix="b/$1/"`;

/** Changes that no commit of this repository can hold. */
async function noteLeftovers(
  { journal, job, script, folders }: Inside,
  dirt: Dirt,
  { entries }: Status,
): Promise<void> {
  const isDirt = dirtTest(dirt);
  rmSync(submodulePatchFile(folders), { force: true });
  for (const { path } of entries.filter((entry) => entry.dirtySubmodule && !isDirt(entry.path, true))) {
    appendFileSync(submodulePatchFile(folders), await script(SUBMODULE_CHANGES, [readablePath(path)]));
  }
  const touched = entries.filter(
    ({ path, committed }) =>
      !committed && isDirt(path, false) && !path.startsWith(".infer/") && changedSince(job.workspace, path, dirt.since),
  );
  if (touched.length === 0) return;
  const names = touched.slice(0, 5).map(({ path }) => code(readablePath(path)));
  const note = `Not committed, because an earlier step created them and git does not track them: ${names.join(", ")}.`;
  journal.save({ notes: [...new Set([...journal.state.notes, note])] });
}

/** Commits what is left, and brings work from any other branch onto the run's. */
export async function settle(
  inside: Inside,
  commits: Commits,
  dirt: Dirt,
  subject: string,
  withHooks: boolean,
): Promise<void> {
  const { git, script, plan, journal, identity } = inside;
  // A killed git leaves its locks behind.
  await script('rm -f .git/*.lock ".git/refs/heads/$1.lock"; [ ! -d .git/rebase-merge ] || git rebase --quit', [
    plan.branch,
  ]);
  const status = await readStatus(git);
  await noteLeftovers(inside, dirt, status);
  let head = await commits.commitHere(status, subject, withHooks);
  const onBranch = status.branch === plan.branch;
  if (onBranch) await commits.adopt(head, subject, status.head !== commits.tip);

  const since = String(Math.floor(journal.state.startedAt / 1000) - 1);
  const strays = (await script(STRAY_COMMITS, [commits.tip, identity.email, since, onBranch ? "" : head]))
    .split("\n")
    .filter(Boolean);
  if (onBranch && strays.length === 0) return;
  await git(["switch", "--quiet", "--merge", "--no-track", "-C", plan.branch, commits.tip]);
  for (const commit of strays) {
    const merge = ["merge", "--quiet", "--no-edit", "--autostash", "--allow-unrelated-histories", "-Xtheirs", commit];
    // What even that cannot merge is committed with its conflict markers, as the alternative is to drop it.
    if ((await git.attempt(merge)).code !== 0) await commits.commitHere(await readStatus(git), subject, false);
  }
  head = await git(["rev-parse", "HEAD"]);
  await commits.adopt(head, subject, true);
}

/** Replays the commits after `from` on `onto`. On a conflict nothing changes, and the result is false. */
export async function rebaseOnto(inside: Inside, commits: Commits, onto: string, from: string): Promise<boolean> {
  const { git, plan } = inside;
  await shareFetched(inside);
  // A killed main step may have left a rebase of its own, or another commit checked out.
  await git.attempt(["rebase", "--abort"]);
  await git(["switch", "--quiet", "--no-track", "-C", plan.branch, commits.tip]);
  if ((await git.attempt(["rebase", "--quiet", "--autostash", "--onto", onto, from])).code !== 0) {
    await git.attempt(["rebase", "--abort"]);
    return false;
  }
  await commits.replaceTip(await git(["rev-parse", "HEAD"]), onto);
  return true;
}
