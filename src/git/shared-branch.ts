// A branch to which many runs add files, such as the memory or the images. It gets a git directory of its own, so the
// checkout gains no ref and becomes neither shallow nor partial.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Env } from "../config/job.js";
import type { Token } from "../github/token.js";
import type { RunContext } from "../run/context.js";
import { commitTree, gitOnHost, identityEnv } from "./git.js";
import { findLeaks } from "./leaks.js";
import { retryGit } from "./remote.js";

const TIMEOUT_MS = 60_000;
const PUSH_ATTEMPTS = 8;

interface SharedBranchSetting {
  url: string;
  branch: string;
  token?: Token;
  /** An empty folder for the git directory and its work tree. */
  folder: string;
  env?: Env;
  /** Fetches the folders' listings but no file. */
  withoutFiles?: boolean;
}

export async function openSharedBranch(run: RunContext, setting: SharedBranchSetting) {
  const { url, token, folder, withoutFiles } = setting;
  const ref = `refs/heads/${setting.branch}`;
  const env = { ...setting.env, ...identityEnv(await run.identity()), GIT_DIR: join(folder, ".git") };
  const git = gitOnHost(run.folders, url, token, { cwd: folder, env, timeoutMs: TIMEOUT_MS });
  await git(["init", "--quiet", "--template="]);
  await git(["config", "core.autocrlf", "false"]);

  /** Undefined while the branch does not exist. */
  async function fetchTip(): Promise<string | undefined> {
    const options = ["--quiet", "--depth=1", "--no-tags", ...(withoutFiles ? ["--filter=blob:none"] : [])];
    const fetch = () => git.attempt(["fetch", ...options, url, ref]);
    const { code, stderr } = await retryGit(fetch, ({ stderr }) => /error: (429|5\d\d)/.test(stderr));
    if (code === 0) return git(["rev-parse", "FETCH_HEAD"]);
    if (stderr.includes("couldn't find remote ref")) return undefined;
    throw new Error(stderr.trim());
  }

  /** Pushes the tree that `treeOn` makes from the tip, if it makes one. A run that loses a race makes it again. */
  async function update(message: string, treeOn: (tip?: string) => Promise<string | undefined>): Promise<void> {
    let tip = await fetchTip();
    for (let attempt = 1; ; attempt++) {
      const tree = await treeOn(tip);
      if (!tree) return;
      const commit = await commitTree(git, tree, tip ? [tip] : [], message);
      const [leak] = await findLeaks(git, commit, { pushed: tip ? [tip] : [] });
      if (leak) throw new Error(`Nothing was pushed, because a file holds ${leak.kind}.`);
      const { code, stdout, stderr } = await run.push(git, `${commit}:${ref}`, url);
      if (code === 0) return;
      await sleep(Math.random() * 100 * attempt);
      const earlier = tip;
      tip = await fetchTip();
      // One more try covers a passing fault. After that, only a race is worth another.
      if (attempt === PUSH_ATTEMPTS || (tip === earlier && attempt > 1)) throw new Error(`${stderr}${stdout}`.trim());
    }
  }

  return { git, fetchTip, update };
}

export type SharedBranch = Awaited<ReturnType<typeof openSharedBranch>>;
