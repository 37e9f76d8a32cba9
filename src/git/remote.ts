import { setTimeout as sleep } from "node:timers/promises";
import type { Job } from "../config/job.js";
import type { RunResult } from "../sandbox/process.js";
import type { Git } from "./git.js";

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
