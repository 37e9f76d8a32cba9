// Where the checked-out commit comes from: which repository, and which of its branches.

import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gitOnHost } from "../git/git.js";
import { fetchRefs } from "../git/remote.js";
import type { Thread } from "../github/thread.js";
import { ActionError } from "../lib/errors.js";
import { shortSha } from "../lib/format.js";
import { code } from "../lib/markdown.js";
import type { RunContext } from "../run/context.js";
import { ACTIONS_BRANCH } from "./agent-commits.js";
import type { Checkout } from "./plan.js";

/** `owner/name`, from the URL of a server. A path on the runner tells nothing. */
const repositoryIn = (url: string) =>
  /^(?:(?:https?|ssh|git):\/\/|[\w.-]+@).*?([^/:]+\/[^/]+?)(?:\.git)?\/?$/.exec(url)?.[1];

async function refuseOtherRepository({ hostGit, job }: RunContext, { pull, defaultTip }: Thread, head: string) {
  // The same commit is the same history, from a mirror or a fork too. Nothing is pushed for a fork's pull request.
  if (pull?.fork || [job.env.GITHUB_SHA, defaultTip, pull?.headSha].includes(head)) return;
  const found = repositoryIn((await hostGit.attempt(["config", "remote.origin.url"])).stdout.trim());
  const own = `${job.repo.owner}/${job.repo.repo}`;
  if (!found || found.toLowerCase() === own.toLowerCase()) return;
  throw new ActionError(
    `The workspace holds a checkout of ${code(found)}, but this run is for ${code(own)}.`,
    "Check out this repository in the workspace, and give the other checkout a `path`.",
  );
}

/** The default branch if it has the commit, and otherwise the branch that has gone the shortest way from it. */
async function branchWith({ job, folders, token }: RunContext, head: string, defaultBranch: string) {
  // Commits alone are little to fetch. A repository of its own keeps the checkout from becoming partial.
  const folder = mkdtempSync(join(folders.private, "branches-"));
  const git = gitOnHost(folders, job.serverUrl, token, { cwd: folder, env: { GIT_DIR: folder } });
  await git(["init", "--quiet", "--bare", "--template="]);
  try {
    for (const pattern of [defaultBranch, "*"]) {
      await fetchRefs(git, job, ["--no-tags", "--filter=tree:0"], [`+refs/heads/${pattern}:refs/heads/${pattern}`]);
      const { stdout } = await git.attempt([
        "for-each-ref",
        "--format=%(refname:lstrip=2)",
        `--contains=${head}`,
        "refs/heads",
      ]);
      const distances: [string, number][] = [];
      for (const name of stdout.split("\n").filter((name) => name && !ACTIONS_BRANCH.test(name)))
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
