// Telling the agent's changes from all others in the work tree, and getting only those into the index.

import { resolve } from "node:path";
import type { Env } from "../config/job.js";
import { resetPaths } from "../git/objects.js";
import {
  hashFiles,
  listPaths,
  pathList,
  readablePath,
  readStatus,
  restorePaths,
  type StatusEntry,
} from "../git/status.js";
import { findBulk, findBulkInWorktree, recordBulk } from "./bulk.js";
import type { StartingPoint } from "./entry.js";
import { stageOwnEdits, withholdEdits } from "./own-edits.js";
import { changedSince, forgetRewrittenFiles, preexistingTest, statInCheckout } from "./preexisting-changes.js";
import { withhold } from "./state.js";
import { type EnteredWorkspace, removePaths, type Workspace } from "./workspace.js";

const ADD = "git update-index --add --remove --replace";
const ADD_ONE_BY_ONE = `xargs -0 -n 1 sh -c '${ADD} -- "$0" || printf "%s\\0" "$0"'`;

interface StageOptions {
  /** Selects another index. The work tree and the journal are then left alone. */
  env?: Env;
  /** A script and its arguments, to run once all is staged. That saves entering the sandbox again. */
  next?: string[];
}

/** One file that git refuses, such as one that it may not read, must not keep the others out. */
async function add(
  { script, run }: Workspace,
  paths: string[],
  { env, next: [next = ":", ...args] = [] }: StageOptions,
) {
  if (paths.length === 0) return script(next, args, { env });
  const options = { env, input: pathList(paths) };
  return script(`${ADD} -z --stdin && { ${next}; }`, args, options).catch(async () => {
    // Fails if the fault is not a file's.
    await script(`${ADD} --force-write-index`, [], { env });
    const refused = Buffer.from(await script(ADD_ONE_BY_ONE, [], options)).toString("latin1");
    // A draft is made while the agent writes, so the file may be fine a moment later.
    if (!env) withhold(run.journal, refused.split("\0").filter(Boolean), "git refused the file");
    return script(next, args, { env });
  });
}

/** Stages the agent's part of the files that an earlier step changed too. Returns those that lack some of it. */
async function stageSharedFiles(workspace: EnteredWorkspace, entries: StatusEntry[], env?: Env) {
  const { preexisting, sandboxGit, run } = workspace;
  const dirty = new Set(entries.map(({ path }) => path));
  const shared = preexisting.changed.flatMap(([path, found]) => {
    const stat = statInCheckout(run.job.workspace, path);
    const isEdited = found && dirty.has(path) && (!stat || changedSince(run.job.workspace, path, preexisting.since));
    return isEdited ? { path, found, stat } : [];
  });
  const present = shared.flatMap(({ path, stat }) => (stat?.isFile() ? path : []));
  const blobs = new Map((await hashFiles(sandboxGit, present, "-w")).map((id, index) => [present[index], id]));
  const files = shared.map(({ path, found, stat }) => {
    const id = blobs.get(path);
    const now = id && stat ? { id, mode: stat.mode & 0o100 ? "100755" : "100644" } : undefined;
    return { path, found, now, deleted: !stat };
  });
  return stageOwnEdits(workspace, files, env);
}

/** Returns what `next` prints. */
export async function stageAgentChanges(
  workspace: EnteredWorkspace,
  entries: StatusEntry[],
  options: StageOptions,
): Promise<string> {
  const { sandboxGit, preexisting } = workspace;
  const { journal } = workspace.run;
  const { env } = options;
  forgetRewrittenFiles(workspace);
  const isPreexisting = preexistingTest(preexisting);
  const agents = entries.filter((entry) => !isPreexisting(entry.path, entry.committed));
  const bulk = await findBulkInWorktree(workspace, agents);
  const own = new Set(agents.map(({ path }) => path).filter((path) => !bulk.has(path)));
  // git would record a repository that the agent created as a bare link, without its files.
  const nested = [...own].filter((path) => path.endsWith("/"));
  if (nested.length > 0 && !env) {
    await removePaths(
      workspace,
      nested.map((folder) => `${folder}.git`),
    );
    const inside = (await readStatus(sandboxGit)).entries.filter(({ path }) =>
      nested.some((folder) => path.startsWith(folder)),
    );
    return stageAgentChanges(workspace, [...entries.filter(({ path }) => !nested.includes(path)), ...inside], options);
  }
  if (!env) recordBulk(workspace.run, bulk);
  const unwanted = entries.flatMap(({ staged, path }) => (staged && !own.has(path) ? path : []));
  await resetPaths(sandboxGit, "HEAD", unwanted, env);
  const partial = await stageSharedFiles(workspace, entries, env);
  if (!env) withholdEdits(journal, partial);
  const files = [...own].filter((path) => !path.endsWith("/"));
  return (await add(workspace, files, options)).trim();
}

/** Tests and builds leave files that the repository forgot to ignore. */
export const isByProduct = ({ writtenByHand, run }: EnteredWorkspace, newFile: string) =>
  !writtenByHand.has(resolve(run.job.workspace, readablePath(newFile)));

/** Those among the untracked files that the last commit would add. */
export async function findByProducts(workspace: EnteredWorkspace): Promise<string[]> {
  const wasThere = preexistingTest(workspace.preexisting);
  const untracked = await listPaths(workspace.sandboxGit, ["ls-files", "-z", "--others", "--exclude-standard"]);
  const files = untracked
    .filter((path) => !wasThere(path, false) && isByProduct(workspace, path))
    .map((path) => ({ path, added: true, bytes: 0 }));
  const bulk = await findBulk(workspace, files, [workspace.run.plan.trusted]);
  return files.flatMap(({ path }) => (bulk.has(path) ? [] : readablePath(path)));
}

/** What a check or a hook has left in the work tree. */
async function leftByCheck({ sandboxGit }: Workspace, { preexisting }: StartingPoint) {
  const isPreexisting = preexistingTest(preexisting);
  const left = (await readStatus(sandboxGit)).entries.filter((entry) => !isPreexisting(entry.path, entry.committed));
  return {
    untracked: left.flatMap(({ kind, path }) => (kind === "untracked" ? path : [])),
    tracked: left.flatMap(({ kind, path, dirtySubmodule }) => (kind === "untracked" || dirtySubmodule ? [] : path)),
  };
}

/** A patch of the tracked files that a check has changed, if there are any. */
export async function rewritesOf(workspace: Workspace, found: StartingPoint): Promise<Buffer | undefined> {
  const { sandboxGit, script } = workspace;
  const { tracked } = await leftByCheck(workspace, found);
  if (tracked.length === 0) return undefined;
  await script("git reset --quiet && git update-index --add --remove -z --stdin", [], { input: pathList(tracked) });
  const { bytes } = await sandboxGit.attempt(["diff-index", "--cached", "--binary", "HEAD"]);
  return bytes.length > 0 ? bytes : undefined;
}

export async function discardAfterCheck(workspace: Workspace, found: StartingPoint, { keepNew = false } = {}) {
  const { tracked, untracked } = await leftByCheck(workspace, found);
  if (!keepNew) await removePaths(workspace, untracked);
  await restorePaths(workspace.sandboxGit, tracked);
}
