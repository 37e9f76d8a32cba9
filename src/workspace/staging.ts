// Getting the agent's changes, and nothing else, into the index.

import type { Env } from "../config/job.js";
import { type GitStatus, hashFiles, listPaths, pathList, readablePath, readStatus, resetPaths } from "../git/status.js";
import { findBulk, findBulkInWorktree, recordBulk } from "./bulk.js";
import { stageOwnEdits } from "./own-edits.js";
import { changedSince, type PreexistingChanges, preexistingTest, statInCheckout } from "./preexisting-changes.js";
import { withhold } from "./state.js";
import type { Workspace } from "./workspace.js";

const ADD = "git update-index --add --remove --replace";
const SAY_IF_STAGED = "{ git diff --cached --quiet || echo yes; }";
const ADD_ONE_BY_ONE = `xargs -0 -n 1 sh -c '${ADD} -- "$0" || printf "%s\\0" "$0"'`;

export const INSEPARABLE = "the changes cannot be told apart from an earlier step's";

/** One file that git refuses, such as one that it may not read, must not keep the others out. */
async function add({ script, run: { journal } }: Workspace, paths: string[], env?: Env): Promise<boolean> {
  const options = { env, input: pathList(paths) };
  const staged = await script(`${ADD} -z --stdin && ${SAY_IF_STAGED}`, [], options).catch(async () => {
    // Fails if the fault is not a file's.
    await script(`${ADD} --force-write-index`, [], { env });
    const refused = Buffer.from(await script(ADD_ONE_BY_ONE, [], options)).toString("latin1");
    // A draft is made while the agent writes, so the file may be fine a moment later.
    if (!env) withhold(journal, refused.split("\0").filter(Boolean), "git refused the file");
    return script(SAY_IF_STAGED, [], { env });
  });
  return staged !== "";
}

/** Stages the agent's part of the files that an earlier step changed too. Returns those that lack some of it. */
async function stageSharedFiles(workspace: Workspace, shared: [path: string, found: string][], env?: Env) {
  const root = workspace.run.job.workspace;
  const present = shared.filter(([path]) => statInCheckout(root, path)?.isFile());
  const blobs = await hashFiles(
    workspace.sandboxGit,
    present.map(([path]) => path),
    "-w",
  );
  const files = present.map(([path, found], index) => {
    const mode = (statInCheckout(root, path)?.mode ?? 0) & 0o100 ? "100755" : "100644";
    return { path, mode, found, now: blobs[index] ?? found };
  });
  const gone = shared.filter(([path]) => !statInCheckout(root, path)?.isFile()).map(([path]) => path);
  return [...gone, ...(await stageOwnEdits(workspace, files, env))];
}

/** Returns whether there is anything to commit. With `env` it uses another index, and leaves the work tree alone. */
export async function stageAgentChanges(
  workspace: Workspace,
  preexisting: PreexistingChanges,
  { entries }: GitStatus,
  env?: Env,
): Promise<boolean> {
  const { sandboxGit, script } = workspace;
  const { job, journal } = workspace.run;
  if (entries.length === 0) return false;
  const isPreexisting = preexistingTest(preexisting);
  const agents = entries.filter((entry) => !isPreexisting(entry.path, entry.committed));
  const bulk = await findBulkInWorktree(workspace, agents);
  const own = agents.map(({ path }) => path).filter((path) => !bulk.has(path));
  // git would record a repository that the agent created as a bare link, without its files.
  const nested = own.filter((path) => path.endsWith("/")).map((path) => `${readablePath(path)}.git`);
  if (nested.length > 0 && !env) {
    await script('rm -rf -- "$@"', nested);
    return stageAgentChanges(workspace, preexisting, await readStatus(sandboxGit));
  }
  if (!env) recordBulk(journal, bulk);
  const wanted = new Set(own);
  await resetPaths(
    sandboxGit,
    "HEAD",
    entries.flatMap(({ staged, path }) => (staged && !wanted.has(path) ? path : [])),
    env,
  );

  const dirty = new Set(entries.map(({ path }) => path));
  const shared = preexisting.changed.flatMap(([path, blob]): [string, string][] =>
    blob && dirty.has(path) && changedSince(job.workspace, path, preexisting.since) ? [[path, blob]] : [],
  );
  if (own.length + shared.length === 0) return false;
  const partial = await stageSharedFiles(workspace, shared, env);
  if (!env) withhold(journal, partial, INSEPARABLE);
  return add(
    workspace,
    own.filter((path) => !path.endsWith("/")),
    env,
  );
}

/** The untracked files that the next commit would add. */
export async function newFiles(workspace: Workspace, preexisting: PreexistingChanges): Promise<string[]> {
  const wasThere = preexistingTest(preexisting);
  const untracked = await listPaths(workspace.sandboxGit, ["ls-files", "-z", "--others", "--exclude-standard"]);
  const files = untracked.filter((path) => !wasThere(path, false)).map((path) => ({ path, added: true, bytes: 0 }));
  const bulk = await findBulk(workspace, files, [workspace.run.plan.trusted]);
  return files.flatMap(({ path }) => (bulk.has(path) ? [] : readablePath(path)));
}
