import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Job } from "../config/job.js";
import type { Folders } from "../sandbox/folders.js";
import { envOutside, trackedHost } from "../sandbox/host.js";
import type { RunResult, Sandbox } from "../sandbox/process.js";
import { type Git, gitAt, gitSettings, tokenSettings } from "./git.js";

let programs: Promise<Sandbox> | undefined;

/** A push that hangs would outlive a killed main step, so post ends it before it starts its own. */
const gitPrograms = (folders: Folders) => (programs ??= trackedHost(folders, "git"));

export const endOutsideGit = async () => (await programs)?.close();

/**
 * git outside the sandbox, with the token. It sees the checkout's objects and refs but an empty work tree, so no
 * file that the agent wrote can make it run a program.
 */
export function createHostGit(job: Job, folders: Folders, token: string): Git {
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
    ...envOutside(job),
    ...settings,
    GIT_DIR: join(job.workspace, ".git"),
    GIT_WORK_TREE: folders.private,
    GIT_INDEX_FILE: join(folders.private, "index"),
    GIT_LITERAL_PATHSPECS: "1",
    LC_ALL: "C",
  };
  const git = gitPrograms(folders).then((launcher) => gitAt(launcher, { cwd: folders.private, env }));
  return Object.assign(async (...call: Parameters<Git>) => (await git)(...call), {
    attempt: async (...call: Parameters<Git>) => (await git).attempt(...call),
  });
}

export const isAncestor = async (git: Git, older: string, newer: string) =>
  older === newer || (await git.attempt(["merge-base", "--is-ancestor", older, newer])).code === 0;

/** Trying again will not change these answers. */
const FINAL_ERROR = /not our ref|couldn't find remote ref|Authentication failed|could not read Username|error: 40[14]/;
const PAUSES_MS = [250, 750, 2250];

type Outcome = Pick<RunResult, "code" | "stdout" | "stderr">;

/** Repeats a git command that talks to the remote, for as long as its failure may pass. */
export async function retryGit(command: () => Promise<Outcome>, mayPass = (_: Outcome) => true): Promise<Outcome> {
  for (const pause of PAUSES_MS) {
    const outcome = await command();
    if (outcome.code === 0 || FINAL_ERROR.test(outcome.stderr) || !mayPass(outcome)) return outcome;
    await sleep(pause);
  }
  return command();
}

async function askRemote(git: Git, args: string[]): Promise<string> {
  const { code, stdout, stderr } = await retryGit(() => git.attempt(args));
  if (code !== 0) throw new Error(`git ${args[0]} failed: ${stderr.trim()}`);
  return stdout;
}

export async function fetchRefs(git: Git, job: Job, options: string[], refs: string[]): Promise<void> {
  const quietly = ["--quiet", "--no-recurse-submodules", "--no-write-fetch-head"];
  await askRemote(git, ["fetch", ...quietly, ...options, job.repoUrl, ...refs]);
}

/** The commit that a branch has on the remote now, if it is there. */
export async function remoteTip(git: Git, job: Job, branch: string): Promise<string | undefined> {
  const ref = `refs/heads/${branch}`;
  const lines = (await askRemote(git, ["ls-remote", job.repoUrl, ref])).split("\n");
  return lines.find((line) => line.endsWith(`\t${ref}`))?.split("\t")[0];
}
