import { isAbsolute, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Folders } from "./folders.js";
import { type Git, gitAt, gitSettings, tokenSettings } from "./git.js";
import type { Job } from "./job.js";
import { host } from "./process.js";
import { within } from "./sandbox/paths.js";

/** The job's PATH without the workspace's folders, in which the agent could plant a program. */
export const pathOutside = ({ env, workspace }: Job) =>
  (env.PATH ?? "")
    .split(":")
    .filter((folder) => isAbsolute(folder) && !within(workspace, resolve(folder)))
    .join(":");

/**
 * git outside the sandbox, with the token. It sees the checkout's objects and refs but an empty work tree, so no
 * file that the agent wrote can make it run a program.
 */
export function outsideGit(job: Job, folders: Folders, token: string): Git {
  const settings = gitSettings([
    ...tokenSettings(job.serverUrl, token),
    ["core.hooksPath", "/dev/null"],
    ["core.fsmonitor", "false"],
    ["core.quotePath", "false"],
    ["gc.auto", "0"],
    ["maintenance.auto", "false"],
    ["push.followTags", "false"],
    ["http.lowSpeedLimit", "100"],
    ["http.lowSpeedTime", "60"],
  ]);
  const env = {
    ...job.env,
    ...settings,
    PATH: pathOutside(job),
    GIT_DIR: join(job.workspace, ".git"),
    GIT_WORK_TREE: folders.private,
    GIT_INDEX_FILE: join(folders.private, "index"),
    GIT_LITERAL_PATHSPECS: "1",
    LC_ALL: "C",
  };
  return gitAt(host, { cwd: folders.private, env });
}

export const isShallow = async (git: Git) => (await git(["rev-parse", "--is-shallow-repository"])) === "true";

export const isAncestor = async (git: Git, older: string, newer: string) =>
  older === newer || (await git.attempt(["merge-base", "--is-ancestor", older, newer])).code === 0;

/** Trying again will not change these answers. */
export const FINAL_GIT_ERROR =
  /not our ref|couldn't find remote ref|Authentication failed|could not read Username|error: 40[14]/;

export async function fetchRefs(git: Git, job: Job, options: string[], refs: string[]): Promise<void> {
  const args = [
    "fetch",
    "--quiet",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
    ...options,
    job.repoUrl,
    ...refs,
  ];
  for (let attempt = 1; ; attempt++) {
    const { code, stderr } = await git.attempt(args);
    if (code === 0) return;
    if (attempt === 3 || FINAL_GIT_ERROR.test(stderr)) throw new Error(`git fetch failed: ${stderr.trim()}`);
    await sleep(250 * attempt);
  }
}

/** The commit that a branch has on the remote now, if it is there. */
export async function remoteTip(git: Git, job: Job, branch: string): Promise<string | undefined> {
  const ref = `refs/heads/${branch}`;
  const lines = (await git(["ls-remote", job.repoUrl, ref])).split("\n");
  return lines.find((line) => line.endsWith(`\t${ref}`))?.split("\t")[0];
}
