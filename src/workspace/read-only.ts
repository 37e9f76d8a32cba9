// A run that only reads may still run commands that write, such as a build. Later steps must not find their traces.

import { dirname, join } from "node:path";
import { NO_LFS } from "../git/git.js";
import { DETACHED, pathList, readablePath, readStatus, restorePaths, type StatusEntry } from "../git/status.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { StartingPoint } from "./entry.js";
import { changedSince, preexistingTest, statInCheckout } from "./preexisting-changes.js";
import { removePaths, type Workspace } from "./workspace.js";

/** What earlier steps had changed or added, apart from ignored files. git alone could not bring it back. */
export interface KeptFiles {
  since: number;
  all: string[];
  /** Those of which there is a copy. */
  copied: string[];
  deleted: string[];
}

/** A larger file is not copied, and so cannot be put back. */
const MOST_BYTES = 64 * 1024 * 1024;

const archiveOf = ({ run: { folders } }: Workspace) => join(folders.agent, "found.tar");
const asNames = (paths: string[]) => ({ input: pathList(paths.map((path) => `./${path}`)) });

export async function keepFiles(workspace: Workspace, entries: StatusEntry[]): Promise<KeptFiles> {
  const paths = entries.flatMap(({ path, kind }) => (kind === "ignored" ? [] : path));
  const statOf = (path: string) => statInCheckout(workspace.run.job.workspace, path);
  const copied = paths.filter((path) => {
    const stat = statOf(path);
    return stat && !stat.isDirectory() && stat.size <= MOST_BYTES;
  });
  if (copied.length > 0) {
    await workspace
      .script('tar --null -T - -cf "$1"', [archiveOf(workspace)], asNames(copied))
      .catch((error) => log.warning(`Not every file of an earlier step could be put back later: ${messageOf(error)}`));
  }
  return { since: Date.now(), all: paths, copied, deleted: paths.filter((path) => !statOf(path)) };
}

/** Ends a merge that was left open, and undoes commits. Without the sandbox they moved the checkout's own branch. */
async function returnToFoundCommit({ sandboxGit }: Workspace, { head, branch }: StartingPoint): Promise<void> {
  const checkout = ["checkout", "--quiet", ...(branch === DETACHED ? ["--detach"] : ["-B", branch]), head];
  await sandboxGit(checkout, { env: NO_LFS }).catch(() => sandboxGit([...checkout, "--force"], { env: NO_LFS }));
}

const foldersAbove = (path: string): string[] =>
  dirname(path) === "." ? [] : [dirname(path), ...foldersAbove(dirname(path))];

/** Files inside an ignored folder that was there before, such as `node_modules`, stay as the run left them. */
export async function restoreCheckout(workspace: Workspace, found: StartingPoint, kept: KeptFiles): Promise<void> {
  const { sandboxGit, script } = workspace;
  const checkout = workspace.run.job.workspace;
  const foreign = [...found.preexisting.foreign, ...kept.all];
  const wasThere = preexistingTest({ foreign, changed: kept.all.map((path) => [path]) });
  const added = async () => {
    const { head, branch, entries } = await readStatus(sandboxGit, ["--ignored=matching"]);
    const moved = head !== found.head || branch !== found.branch;
    return { moved, entries: entries.filter(({ path, committed }) => !wasThere(path, committed)) };
  };

  let { moved, entries } = await added();
  if (moved) {
    await returnToFoundCommit(workspace, found);
    ({ entries } = await added());
  }
  const tracked = entries.flatMap(({ kind, path }) => (kind === "tracked" || kind === "conflicted" ? path : []));
  await restorePaths(sandboxGit, tracked);
  const submodules = entries.flatMap(({ path, dirtySubmodule }) => (dirtySubmodule ? readablePath(path) : []));
  if (submodules.length > 0)
    await script('for each; do git -C "$each" reset -q --hard && git -C "$each" clean -qffd; done', submodules);
  const touched = kept.copied.filter(
    (path) => !statInCheckout(checkout, path) || changedSince(checkout, path, kept.since),
  );
  if (touched.length > 0) await script('tar --null -T - -xpf "$1"', [archiveOf(workspace)], asNames(touched));
  // A .gitignore may just have changed.
  if (tracked.length + touched.length > 0) ({ entries } = await added());

  const holding = new Set(foreign.flatMap(foldersAbove).map((folder) => `${folder}/`));
  const untracked = entries.flatMap(({ path, committed }) => (committed || holding.has(path) ? [] : path));
  await removePaths(workspace, [...untracked, ...kept.deleted.filter((path) => statInCheckout(checkout, path))]);
  const emptied = [...new Set(untracked.flatMap(foldersAbove))].sort().reverse();
  if (emptied.length > 0) await script("xargs -0 rmdir -- 2>/dev/null || :", [], asNames(emptied));
}
