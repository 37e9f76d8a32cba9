// The checkout as earlier steps left it, for what is read or run outside the sandbox. On `pull_request` events, or
// with a `ref:`, those steps check out the pull request itself, whose files a fork or the agent may have written.
// Everything here is for `prepare` only: after it, the work tree is on the run's branch.
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import type { Setup } from "./feature.js";
import { host, output } from "./process.js";
import { pathOutside } from "./repository.js";
import { follow, within } from "./sandbox/paths.js";

/** The commit that is checked out, if it may be a pull request's. */
async function pullCommit({ job, thread, plan, outside }: Setup): Promise<string | undefined> {
  if (!thread.pull) return undefined;
  const head = await outside(["rev-parse", "HEAD"]);
  const workflowsOwn = head === job.env.GITHUB_SHA && !job.env.GITHUB_REF?.startsWith("refs/pull/");
  return workflowsOwn || head === plan.trusted || head === thread.defaultTip ? undefined : head;
}

/** Turns the tracked files under `part` of the copy from those of `commit` into the base's. */
async function revertToBase(
  { outside, plan, fetched }: Setup,
  commit: string,
  copy: string,
  part: string,
): Promise<void> {
  await fetched();
  const options = { cwd: copy, env: { GIT_WORK_TREE: copy, GIT_INDEX_FILE: `${copy}.index` } };
  const changes = await outside(["diff-tree", "-r", "-z", commit, plan.trusted]);
  // git leaves the contents of a submodule alone.
  for (const [, path = ""] of changes.matchAll(/:160000 [^\0]+\0([^\0]+)\0/g)) {
    rmSync(join(copy, path), { recursive: true, force: true });
  }
  // `restore` refuses a path that neither commit has, such as one that an earlier step made.
  const listings = await Promise.all([commit, plan.trusted].map((side) => outside(["ls-tree", side, "--", part])));
  if (!listings.some(Boolean)) return;
  await outside(["read-tree", commit], options);
  const restore = ["restore", `--source=${plan.trusted}`, "--worktree", "--no-recurse-submodules", "--", part];
  await outside(["-c", "core.sparseCheckout=false", ...restore], options);
}

async function copyPart(setup: Setup, commit: string | undefined, part: string): Promise<string> {
  const { job, folders, plan } = setup;
  const workspace = realpathSync(job.workspace);
  const copy = mkdtempSync(join(folders.private, "checkout-"));
  // What earlier steps built from a fork's files is the fork's too.
  const source = commit && plan.fork ? undefined : follow(join(workspace, part), workspace)?.real;
  const sources =
    source === workspace
      ? readdirSync(workspace).flatMap((name) => (name === ".git" ? [] : join(workspace, name)))
      : [source ?? []].flat();
  const target = join(copy, dirname(part));
  mkdirSync(target, { recursive: true });
  if (sources.length > 0)
    await output(host, ["cp", "-RPp", "--", ...sources, target], { cwd: copy, env: { PATH: pathOutside(job) } });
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
  const commit = within(workspace, path) && (await pullCommit(setup));
  return commit ? copyPart(setup, commit, relative(workspace, path) || ".") : path;
}
