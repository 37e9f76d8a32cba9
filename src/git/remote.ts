import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Job } from "../config/job.js";
import type { RunResult } from "../sandbox/process.js";
import type { Checkout } from "../workspace/plan.js";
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

/** The commits that the remote's branches have now. */
export const remoteTips = async (git: Git, job: Job): Promise<string[]> =>
  (await askRemote(git, ["ls-remote", "--heads", job.repoUrl])).match(/^\w+/gm) ?? [];

/** The commit that a branch has on the remote now, if it is there. */
export async function remoteTip(git: Git, job: Job, branch: string): Promise<string | undefined> {
  const ref = `refs/heads/${branch}`;
  const lines = (await askRemote(git, ["ls-remote", job.repoUrl, ref])).split("\n");
  return lines.find((line) => line.endsWith(`\t${ref}`))?.split("\t")[0];
}

const FIRST_DEPTH = 30;
export const WHOLE_HISTORY = 2 ** 31 - 1;

export const readShallow = (job: Job) => readFile(join(job.workspace, ".git", "shallow"), "utf8").catch(() => "");

/** A full clone is never made shallow, and a shallow one never shallower. */
async function depthOption(git: Git, checkout: Checkout, wanted: number, tips = [checkout.head]): Promise<string[]> {
  if (!checkout.shallow) return [];
  return [`--depth=${Math.max(wanted, Number(await git(["rev-list", "--count", ...tips])))}`];
}

async function missingAmong(git: Git, commits: string[]): Promise<string[]> {
  const listing = await git(["cat-file", "--batch-check"], { input: `${commits.join("\n")}\n` });
  return listing.match(/^\w+(?= missing$)/gm) ?? [];
}

export async function fetchCommits(git: Git, job: Job, checkout: Checkout, commits: string[]): Promise<void> {
  const wanted = [...new Set(commits)];
  if (wanted.every((commit) => commit === checkout.head)) return;
  const [missing, depth] = await Promise.all([missingAmong(git, wanted), depthOption(git, checkout, FIRST_DEPTH)]);
  // The ones that we have are deepened in the same round trip, as the merge base is needed next.
  if (missing.length > 0) await fetchRefs(git, job, ["--no-tags", ...depth], checkout.shallow ? wanted : missing);
}

/** Deepens until the answer is certain: a cut between either tip and a common ancestor may hide a newer one. */
export async function findMergeBase(git: Git, job: Job, base: string, head: string): Promise<string> {
  for (const depth of [FIRST_DEPTH * 4, FIRST_DEPTH * 50, WHOLE_HISTORY, 0]) {
    const [found, shallow] = await Promise.all([git.attempt(["merge-base", base, head]), readShallow(job)]);
    const mergeBase = found.stdout.trim();
    const cuts = new Set(shallow.split("\n").filter(Boolean));
    const above = mergeBase && cuts.size > 0 ? await git(["rev-list", base, head, `^${mergeBase}`]) : "";
    if (mergeBase && !above.split("\n").some((commit) => cuts.has(commit))) return mergeBase;
    if (cuts.size === 0 || depth === 0) break;
    await fetchRefs(git, job, ["--no-tags", `--depth=${depth}`], [base, head]);
  }
  throw new Error("The pull request shares no history with its base.");
}

/** The commits that lead to `tips`, and the tags on them. */
export async function fetchHistory(git: Git, job: Job, checkout: Checkout, tips: string[], depth: number) {
  // git follows tags only when it has a ref to write.
  const refs = [...new Set(tips)].map((tip) => [tip, `refs/infer/history/${tip}`]);
  const refspecs = refs.map(([tip, ref]) => `+${tip}:${ref}`);
  await fetchRefs(git, job, await depthOption(git, checkout, depth, tips), refspecs);
  await git(["update-ref", "--stdin"], { input: refs.map(([, ref]) => `delete ${ref}\n`).join("") });
}
