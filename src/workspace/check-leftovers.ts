// What a check or a hook leaves in the work tree.

import { FROM_STDIN, pathList, readStatus } from "../git/status.js";
import type { StartingPoint } from "./entry.js";
import { preexistingTest } from "./preexisting-changes.js";
import type { Workspace } from "./workspace.js";

async function changesIn({ sandboxGit }: Workspace, { preexisting }: StartingPoint) {
  const isPreexisting = preexistingTest(preexisting);
  const left = (await readStatus(sandboxGit)).entries.filter((entry) => !isPreexisting(entry.path, entry.committed));
  return {
    untracked: left.flatMap(({ kind, path }) => (kind === "untracked" ? path : [])),
    tracked: left.flatMap(({ kind, path, dirtySubmodule }) => (kind === "untracked" || dirtySubmodule ? [] : path)),
  };
}

/** A patch of the tracked files that differ from the commit, if any do. */
export async function rewritesOf(workspace: Workspace, found: StartingPoint): Promise<Buffer | undefined> {
  const { sandboxGit, script } = workspace;
  const { tracked } = await changesIn(workspace, found);
  if (tracked.length === 0) return undefined;
  await script("git reset --quiet && git update-index --add --remove -z --stdin", [], { input: pathList(tracked) });
  const { bytes } = await sandboxGit.attempt(["diff-index", "--cached", "--binary", "HEAD"]);
  return bytes.length > 0 ? bytes : undefined;
}

export async function discardAfterCheck(
  workspace: Workspace,
  found: StartingPoint,
  { keepNew = false } = {},
): Promise<void> {
  const { sandboxGit, script } = workspace;
  const { tracked, untracked } = await changesIn(workspace, found);
  if (untracked.length > 0 && !keepNew) await script("xargs -0 rm -rf --", [], { input: pathList(untracked) });
  if (tracked.length > 0)
    await sandboxGit(["restore", "--staged", "--worktree", ...FROM_STDIN], { input: pathList(tracked) });
}
