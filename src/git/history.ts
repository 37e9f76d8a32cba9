import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Job } from "../config/job.js";
import type { Checkout } from "../workspace/plan.js";
import type { Git } from "./git.js";
import { fetchRefs } from "./remote.js";

const FIRST_DEPTH = 30;
const RECENT_COMMITS = 200;
const EVERYTHING = 2 ** 31 - 1;

export const readShallow = (job: Job) => readFile(join(job.workspace, ".git", "shallow"), "utf8").catch(() => "");

/** A full clone is never made shallow, and a shallow one never shallower. */
async function depthOption(git: Git, checkout: Checkout, wanted: number): Promise<string[]> {
  if (!checkout.shallow) return [];
  return [`--depth=${Math.max(wanted, Number(await git(["rev-list", "--count", checkout.head])))}`];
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
  for (const depth of [FIRST_DEPTH * 4, FIRST_DEPTH * 50, EVERYTHING, 0]) {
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

/** Recent commits, and the tags on them, for a run that has nothing else to go on. */
export async function fetchRecentHistory(git: Git, job: Job, checkout: Checkout): Promise<void> {
  // git follows tags only when it has a ref to write.
  const ref = "refs/infer/history";
  await fetchRefs(git, job, await depthOption(git, checkout, RECENT_COMMITS), [`+${checkout.head}:${ref}`]);
  await git(["update-ref", "-d", ref]);
}
