// The checkout as earlier steps left it, for what is read or run outside the sandbox. On `pull_request` events, or
// with a `ref:`, those steps check out the pull request itself, whose files a fork or the agent may have written.
// Everything here is for `prepare` only: after it, the work tree is on the run's branch.
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import type { Setup } from "../run/context.js";
import { pathOutside } from "../sandbox/host.js";
import { isWithin, resolveLinks } from "../sandbox/paths.js";
import { host, programOutput } from "../sandbox/process.js";

/** The commit that is checked out, if it may be a pull request's. */
async function pullCommit({ job, thread, plan, hostGit: outside }: Setup): Promise<string | undefined> {
  if (!thread.pull) return undefined;
  const head = await outside(["rev-parse", "HEAD"]);
  const workflowsOwn = head === job.env.GITHUB_SHA && !job.env.GITHUB_REF?.startsWith("refs/pull/");
  return workflowsOwn || head === plan.trusted || head === thread.defaultTip ? undefined : head;
}

/** Turns the tracked files under `part` of the copy from those of `commit` into the base's. */
async function revertToBase(
  { hostGit: outside, plan, fetched }: Setup,
  commit: string,
  copy: string,
  part: string,
): Promise<void> {
  await fetched();
  const env = { GIT_WORK_TREE: copy, GIT_INDEX_FILE: `${copy}.index`, GIT_LFS_SKIP_SMUDGE: "1" };
  const git = (...args: string[]) => outside(["-c", "core.sparseCheckout=false", ...args], { cwd: copy, env });
  async function replace(from: string, source: string): Promise<void> {
    // `restore` refuses a path that the commit lacks, such as one that an earlier step made.
    if (!(await git("ls-tree", from, "--", part))) return;
    await git("read-tree", from);
    await git("restore", `--source=${source}`, "--worktree", "--no-recurse-submodules", "--", part);
  }

  // git leaves the contents of a submodule alone.
  const changes = await git("diff-tree", "-r", "-z", commit, plan.trusted);
  for (const [, path = ""] of changes.matchAll(/:160000 [^\0]+\0([^\0]+)\0/g)) {
    rmSync(join(copy, path), { recursive: true, force: true });
  }
  // In one step, the pull request's `.gitattributes` would decide how the base's files are written.
  const emptyTree = await git("mktree");
  await replace(commit, emptyTree);
  await replace(plan.trusted, plan.trusted);
}

async function copyPart(setup: Setup, commit: string | undefined, part: string): Promise<string> {
  const { job, folders, plan } = setup;
  const workspace = realpathSync(job.workspace);
  const copy = mkdtempSync(join(folders.private, "checkout-"));
  // What earlier steps built from a fork's files is the fork's too.
  const source = commit && plan.fork ? undefined : resolveLinks(join(workspace, part), workspace)?.real;
  const sources =
    source === workspace
      ? readdirSync(workspace).flatMap((name) => (name === ".git" ? [] : join(workspace, name)))
      : [source ?? []].flat();
  const target = join(copy, dirname(part));
  mkdirSync(target, { recursive: true });
  if (sources.length > 0)
    await programOutput(host, ["cp", "-RPp", "--", ...sources, target], { cwd: copy, env: { PATH: pathOutside(job) } });
  if (commit) await revertToBase(setup, commit, copy, part);
  return join(copy, part);
}

/** A private copy of the whole checkout, without `.git`. */
export const copyTrustedCheckout = async (setup: Setup) => copyPart(setup, await pullCommit(setup), ".");

/** Where to read a file or folder that an input names. It may not exist. */
export async function trustedPath(setup: Setup, given: string): Promise<string> {
  const { workspace, env } = setup.job;
  const path = resolve(
    workspace,
    given.replace(/^~(?=\/)/, () => env.HOME ?? "~"),
  );
  const commit = isWithin(workspace, path) && (await pullCommit(setup));
  return commit ? copyPart(setup, commit, relative(workspace, path) || ".") : path;
}
