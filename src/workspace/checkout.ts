// The commit that earlier steps checked out: where it comes from, and how far it can be trusted.

import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { type Git, gitOnHost } from "../git/git.js";
import { listTree, writeEntries } from "../git/objects.js";
import { fetchRefs } from "../git/remote.js";
import { isActionsBranch } from "../github/branch-names.js";
import type { Thread } from "../github/thread.js";
import { ActionError } from "../lib/errors.js";
import { shortSha } from "../lib/format.js";
import { code } from "../lib/markdown.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import { bareHost, NO_SETTINGS } from "../sandbox/host.js";
import { noCheckout } from "../sandbox/open.js";
import { expandHome, isWithin, resolveLinks } from "../sandbox/paths.js";
import { programOutput } from "../sandbox/process.js";

export interface Checkout {
  head: string;
  /** The local branch, unless HEAD is detached. */
  branch?: string;
  /** That branch came from the remote. */
  published: boolean;
  shallow: boolean;
}

export async function readCheckout(git: Git): Promise<Checkout> {
  const [found, remotes] = await Promise.all([
    git.attempt(["rev-parse", "--is-shallow-repository", "HEAD", "--symbolic-full-name", "HEAD"]),
    git.attempt(["for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin"]),
  ]);
  if (found.code !== 0) throw noCheckout();
  const [shallow, head = "", ref = ""] = found.stdout.split("\n");
  const branch = /^refs\/heads\/(.+)/.exec(ref)?.[1];
  return { head, branch, published: remotes.stdout.split("\n").includes(branch ?? "\0"), shallow: shallow === "true" };
}

/** `owner/name`, from the URL of a server. A path on the runner tells nothing. */
const repositoryIn = (url: string) =>
  /^(?:(?:https?|ssh|git):\/\/|[\w.-]+@).*?([^/:]+\/[^/]+?)(?:\.git)?\/?$/.exec(url)?.[1];

async function refuseOtherRepository({ hostGit, job }: RunContext, { pull, defaultTip }: Thread, head: string) {
  // The same commit is the same history, from a mirror or a fork too. Nothing is pushed for a fork's pull request.
  if (pull?.fork || [job.env.GITHUB_SHA, defaultTip, pull?.headSha].includes(head)) return;
  const found = repositoryIn((await hostGit.ask(["config", "remote.origin.url"])) ?? "");
  if (!found || found.toLowerCase() === job.repository.toLowerCase()) return;
  throw new ActionError(
    `The workspace holds a checkout of ${code(found)}, but this run is for ${code(job.repository)}.`,
    "Check out this repository in the workspace, and give the other checkout a `path`.",
  );
}

/** The default branch if it has the commit, and otherwise the branch that has gone the shortest way from it. */
async function branchWith({ job, folders, token, config }: RunContext, head: string, defaultBranch: string) {
  // Commits alone are little to fetch. A repository of its own keeps the checkout from becoming partial.
  const folder = mkdtempSync(join(folders.private, "branches-"));
  const git = gitOnHost(folders, job.serverUrl, token, { cwd: folder, env: { GIT_DIR: folder } });
  await git(["init", "--quiet", "--bare", "--template="]);
  try {
    for (const pattern of [defaultBranch, "*"]) {
      await fetchRefs(git, job, ["--no-tags", "--filter=tree:0"], [`+refs/heads/${pattern}:refs/heads/${pattern}`]);
      const { stdout } = await git.attempt(["for-each-ref", "--format=%(refname:lstrip=2)", `--contains=${head}`]);
      const distances: [string, number][] = [];
      for (const name of stdout.split("\n").filter((name) => name && !isActionsBranch(name, config["branch-prefix"])))
        distances.push([name, Number(await git(["rev-list", "--count", `${head}..refs/heads/${name}`]))]);
      if (distances.length > 0) return distances.sort(([, a], [, b]) => a - b)[0]?.[0];
    }
    return undefined;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Refuses a checkout of another repository. For a tag or a bare commit, fills in the branch that it belongs to. */
export async function placeCheckout(run: RunContext, thread: Thread, checkout: Checkout): Promise<Checkout> {
  const { head, published } = checkout;
  await refuseOtherRepository(run, thread, head);
  if (published || run.config["base-branch"] || thread.pull || !thread.defaultTip || head === thread.defaultTip)
    return checkout;
  const branch = await branchWith(run, head, thread.defaultBranch);
  if (branch) return { ...checkout, branch, published: true };
  run.journal.note(`${shortSha(head)} is on no branch, so work on it is compared with ${code(thread.defaultBranch)}.`);
  return checkout;
}

// The checkout as earlier steps left it, for what is read or run outside the sandbox. On `pull_request` events, or
// with a `ref:`, those steps check out the pull request itself, whose files a fork or the agent may have written.
// Use this before the work tree moves to the run's branch.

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
  const submodules = new Map(base.flatMap(({ mode, path, id }) => (mode === "160000" ? [[path, id] as const] : [])));
  // All go first, or the pull request's `.gitattributes` would decide how the base's files are written.
  for (const { path } of theirs.filter(({ path, id }) => submodules.get(path) !== id)) {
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
