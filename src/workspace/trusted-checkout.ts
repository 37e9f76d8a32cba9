// The checkout as earlier steps left it, for what is read or run outside the sandbox. On `pull_request` events, or
// with a `ref:`, those steps check out the pull request itself, whose files a fork or the agent may have written.
// Use this before the work tree moves to the run's branch.

import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { listTree, writeEntries } from "../git/base-files.js";
import type { Thread } from "../github/thread.js";
import type { PlannedRun } from "../run/context.js";
import { bareHost, NO_SETTINGS } from "../sandbox/host.js";
import { expandHome, isWithin, resolveLinks } from "../sandbox/paths.js";
import { programOutput } from "../sandbox/process.js";

/** The commit that is checked out, if it may be a pull request's. */
async function pullCommit({ job, plan, hostGit }: PlannedRun, thread: Thread): Promise<string | undefined> {
  if (!thread.pull) return undefined;
  const head = await hostGit(["rev-parse", "HEAD"]);
  const workflowsOwn = head === job.env.GITHUB_SHA && !job.env.GITHUB_REF?.startsWith("refs/pull/");
  return workflowsOwn || head === plan.trusted || head === thread.defaultTip ? undefined : head;
}

/** Turns the tracked files under `part` of the copy from those of `commit` into the base's. */
async function revertToBase({ hostGit, plan }: PlannedRun, commit: string, copy: string, part: string): Promise<void> {
  const [theirs, base] = await Promise.all([
    listTree(hostGit, commit, [part]),
    listTree(hostGit, plan.trusted, [part]),
  ]);
  const sameSubmodules = new Set(base.filter(({ mode }) => mode === "160000").map(({ line }) => line));
  // All go first, or the pull request's `.gitattributes` would decide how the base's files are written.
  for (const { path } of theirs.filter(({ line }) => !sameSubmodules.has(line))) {
    if (resolveLinks(dirname(join(copy, path)), copy)) rmSync(join(copy, path), { recursive: true, force: true });
  }
  await writeEntries(hostGit, base, copy);
}

async function copyPart(run: PlannedRun, commit: string | undefined, part: string): Promise<string> {
  const workspace = realpathSync(run.job.workspace);
  const copy = mkdtempSync(join(run.folders.private, "checkout-"));
  // What earlier steps built from a fork's files is the fork's too.
  const source = commit && run.plan.fork ? undefined : resolveLinks(join(workspace, part), workspace)?.real;
  const sources =
    source === workspace
      ? readdirSync(workspace).flatMap((name) => (name === ".git" ? [] : join(workspace, name)))
      : [source ?? []].flat();
  const target = join(copy, dirname(part));
  mkdirSync(target, { recursive: true });
  if (sources.length > 0) await programOutput(bareHost, ["cp", "-RPp", "--", ...sources, target], NO_SETTINGS);
  if (commit) await revertToBase(run, commit, copy, part);
  return join(copy, part);
}

/** A private copy of the whole checkout, without `.git`. */
export const copyTrustedCheckout = async (run: PlannedRun, thread: Thread) =>
  copyPart(run, await pullCommit(run, thread), ".");

/** Where to read a file or folder that an input names. It may not exist. */
export async function trustedPath(run: PlannedRun, thread: Thread, given: string): Promise<string> {
  const { workspace } = run.job;
  const path = resolve(workspace, expandHome(given));
  const commit = isWithin(workspace, path) && (await pullCommit(run, thread));
  return commit ? copyPart(run, commit, relative(workspace, path) || ".") : path;
}
