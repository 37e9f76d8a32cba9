import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Job } from "../config/job.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import type { RunResult } from "../sandbox/process.js";
import type { Checkout } from "../workspace/checkout.js";
import type { Git } from "./git.js";
import { describeObjects } from "./objects.js";

export const isAncestor = async (git: Git, older: string, newer: string) =>
  older === newer || git.succeeds(["merge-base", "--is-ancestor", older, newer]);

export const hasMerge = async (git: Git, ...range: string[]) =>
  (await git(["rev-list", "-1", "--merges", ...range, "--"])) !== "";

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

type Remote = Pick<RunContext, "hostGit" | "job">;

/** Brings these commits of the remote to the host. */
export const fetchById = ({ hostGit, job }: Remote, ...commits: string[]) =>
  fetchRefs(hostGit, job, ["--no-tags"], commits);

/** The commit that each branch has on the remote now. */
export async function remoteTips({ hostGit, job }: Remote): Promise<Map<string, string>> {
  const listing = await askRemote(hostGit, ["ls-remote", "--heads", job.repoUrl]);
  return new Map([...listing.matchAll(/^(\w+)\trefs\/heads\/(.+)/gm)].map(([, id = "", name = ""]) => [name, id]));
}

export const remoteTip = async (run: Remote, branch: string) => (await remoteTips(run)).get(branch);

/** Brings a branch's newest commit to the host, and returns it. Nothing if there is no such branch. */
export async function fetchBranch(run: Remote, branch: string): Promise<string | undefined> {
  const tip = await remoteTip(run, branch);
  if (tip) await fetchById(run, tip);
  return tip;
}

/** The branches' tips that the host has. The agent may have merged one, and only the remote can say which are not its own. */
export async function fetchedTips(run: PlannedRun): Promise<string[]> {
  const tips = await remoteTips(run).catch(() => new Map<string, string>());
  // The base may have moved on since the agent fetched it.
  const base = tips.get(run.plan.base);
  if (base) await fetchById(run, base).catch((error) => log.debug(messageOf(error)));
  return (await describeObjects(run.hostGit, [...tips.values()])).flatMap((object) => object?.id ?? []);
}

const FIRST_DEPTH = 30;
export const WHOLE_HISTORY = 2 ** 31 - 1;

export const readShallow = (job: Job) => readFile(join(job.workspace, ".git", "shallow"), "utf8").catch(() => "");

/** A full clone is never made shallow, and a shallow one never shallower. */
async function depthOption(git: Git, checkout: Checkout, wanted: number, tips = [checkout.head]): Promise<string[]> {
  if (!checkout.shallow) return [];
  return [`--depth=${Math.max(wanted, Number(await git(["rev-list", "--count", ...tips])))}`];
}

export async function fetchCommits(git: Git, job: Job, checkout: Checkout, commits: string[]): Promise<void> {
  const wanted = [...new Set(commits)];
  if (wanted.every((commit) => commit === checkout.head)) return;
  const [found, depth] = await Promise.all([describeObjects(git, wanted), depthOption(git, checkout, FIRST_DEPTH)]);
  const missing = wanted.filter((_, index) => !found[index]);
  // The ones that we have are deepened in the same round trip, as the merge base is needed next.
  if (missing.length > 0) await fetchRefs(git, job, ["--no-tags", ...depth], checkout.shallow ? wanted : missing);
}

/** Deepens until the answer is certain: a cut between either tip and a common ancestor may hide a newer one. */
export async function findMergeBase(git: Git, job: Job, base: string, head: string): Promise<string> {
  for (const depth of [FIRST_DEPTH * 4, FIRST_DEPTH * 50, WHOLE_HISTORY, 0]) {
    const [mergeBase, shallow] = await Promise.all([git.ask(["merge-base", base, head]), readShallow(job)]);
    const cuts = new Set(shallow.split("\n").filter(Boolean));
    const above = mergeBase && cuts.size > 0 ? await git.lines(["rev-list", base, head, `^${mergeBase}`]) : [];
    if (mergeBase && !above.some((commit) => cuts.has(commit))) return mergeBase;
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
