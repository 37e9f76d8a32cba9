// The commits that a run needs, and what the agent is told about its task.

import { join } from "node:path";
import { type TaskParts, THREAD_BUDGET } from "../agent/first-message.js";
import { earlierWorkOffer } from "../agent/prompts.js";
import type { AgentExtras, Session } from "../agent/session.js";
import { wipBranch, wipBranchesAmong } from "../delivery/checkpoints.js";
import { readPullHistory } from "../git/diff.js";
import { copyFromCommit } from "../git/objects.js";
import { fetchById, fetchCommits, findMergeBase, isAncestor, remoteTip, remoteTips } from "../git/remote.js";
import { fetchFailedChecks } from "../github/failed-checks.js";
import { allPosts, type Thread } from "../github/thread.js";
import { cliFilesOfRepository } from "../infer-cli/home.js";
import { messageOf } from "../lib/errors.js";
import { pathMatcher } from "../lib/globs.js";
import { log } from "../lib/log.js";
import { staleComments } from "../report/comment.js";
import { branchLink } from "../report/result.js";
import { earlierFindings, lastReview } from "../review/earlier-findings.js";
import { DIFF_LIMITS, type PullDiff, pullDiff } from "../review/pull-diff.js";
import { beginReview } from "../review/state.js";
import { withWriters } from "../trigger/admission.js";
import type { Checkout } from "../workspace/checkout.js";
import { trustedHooksFolder } from "../workspace/hooks.js";
import type { PlannedRun, RunContext } from "./context.js";

/** Copies the base's hooks and the CLI's settings to where they are used. */
export function copyBaseFiles({ hostGit, plan, folders, config }: PlannedRun): Promise<void> {
  const hooks: [string, string] = [config["hooks-path"], trustedHooksFolder(folders)];
  return copyFromCommit(hostGit, plan.trusted, [hooks, ...cliFilesOfRepository(folders)], folders);
}

/** `refs` are for the agent's git directory, and absent when the run works on the commit that was checked out. */
export async function fetchCommitsFor(run: PlannedRun, { pull }: Thread, checkout: Checkout) {
  const { hostGit, job, plan } = run;
  // A merged head is part of its base by now, so it is compared with the base as it was.
  const closedBase = pull && !pull.open ? pull.baseSha : undefined;
  const commits = [plan.start, plan.trusted, pull?.headSha, closedBase].filter((commit) => commit !== undefined);
  await fetchCommits(hostGit, job, checkout, commits);
  const continued = plan.start !== plan.trusted;
  const [, mergeBase] = await Promise.all([
    copyBaseFiles(run),
    pull && findMergeBase(hostGit, job, closedBase ?? plan.trusted, pull.headSha),
    // This deepens the history, so that the agent can compare its branch with the base.
    !pull && continued && findMergeBase(hostGit, job, plan.trusted, plan.start).catch(() => {}),
  ]);
  const refs = [
    `refs/remotes/origin/${pull?.open ? pull.baseRef : plan.base} ${plan.trusted}`,
    ...(plan.pull ? [`refs/remotes/origin/${plan.branch} ${plan.start}`] : []),
  ];
  return { mergeBase, refs: pull || plan.start !== checkout.head || continued ? refs : undefined };
}

function fetchDiff({ run, thread, contextWindow }: Session, mergeBase: string, head: string): Promise<PullDiff> {
  const { task, plan, hostGit, folders, config } = run;
  const reviewing = task.intent === "review";
  const last = reviewing ? lastReview(thread) : undefined;
  // Someone who asks for a review gets the whole pull request, unless the last one has some left to read.
  const { reviewed, unread } = (task.kind === "automatic" || last?.unread ? last : undefined) ?? {};
  const { characters, parts } = DIFF_LIMITS[reviewing ? "review" : "change"];
  const isIgnored = pathMatcher(reviewing ? config["review-ignore"] : []);
  const range = { mergeBase, head, trusted: plan.trusted, reviewed, unread, isIgnored };
  const limits = { characters: Math.min(characters, contextWindow), parts };
  return pullDiff(hostGit, range, limits, join(folders.private, "attributes-index"));
}

/** The parts of the task that need no commit, and so can be asked for while git fetches. */
export async function askGitHubAbout(run: RunContext, thread: Thread) {
  const { pull } = thread;
  const [task, failedChecks] = await Promise.all([
    withWriters(run, thread),
    pull?.open && run.task.kind !== "automatic" ? fetchFailedChecks(run.github, run.job, pull.number) : [],
  ]);
  return { task, failedChecks };
}

export async function fetchTaskParts(
  session: Session,
  asking: ReturnType<typeof askGitHubAbout>,
  mergeBase?: string,
): Promise<TaskParts> {
  const { run, thread, contextWindow } = session;
  const { plan, hostGit } = run;
  const { pull } = thread;
  const [{ task, failedChecks }, history, diff] = await Promise.all([
    asking,
    pull && mergeBase
      ? readPullHistory(hostGit, mergeBase, pull.headSha, pull.open ? plan.trusted : undefined)
      : undefined,
    pull && mergeBase ? fetchDiff(session, mergeBase, pull.headSha) : undefined,
  ]);
  const earlier = earlierFindings(thread);
  if (diff) beginReview(run, diff, thread);
  // In characters, so that the task fills no more than about half of a small context window.
  const budget = Math.min(THREAD_BUDGET, Math.floor(contextWindow * 0.8));
  return { task, thread, plan, history, diff, failedChecks, earlier, budget };
}

// Work that an earlier run left beside the branch that this one starts from. The next request can carry on from it.

/** The last edits of runs whose runner vanished. The comment links them, as their own comments are about to go. */
async function savedWip(run: PlannedRun, thread: Thread): Promise<string | undefined> {
  const { job, journal } = run;
  let latest: string | undefined;
  const stale = await staleComments(run, thread);
  if (stale.length === 0) return undefined;
  const tips = await remoteTips(run);
  for (const { record } of stale) {
    const wip = wipBranch(run, record?.run ?? "");
    for (const link of wipBranchesAmong(tips.keys(), wip).map((branch) => branchLink(job, branch)))
      journal.note(`An earlier run was cut off. Its last edits are on ${link}. Delete that branch when it has served.`);
    // The others are on other bases, so they are not for this run's branch.
    latest = tips.get(wip) ?? latest;
  }
  return latest;
}

/** Unfinished work for a person's pull request, or work that could not go to its own branch. */
async function sideBranchTip(run: PlannedRun, thread: Thread): Promise<string | undefined> {
  const { plan } = run;
  const { branch, outcome } = allPosts(thread).findLast(({ record }) => record?.branch)?.record ?? {};
  const waiting = plan.route !== "none" && outcome !== "success" && branch !== plan.branch;
  return waiting && branch?.startsWith(plan.prefix) ? remoteTip(run, branch) : undefined;
}

/** The agent decides whether to take the edits, since the request may be a question. The branch stays either way. */
export async function offerEarlierWork(run: PlannedRun, thread: Thread): Promise<AgentExtras> {
  const { plan, hostGit } = run;
  try {
    const commit = (await savedWip(run, thread)) ?? (await sideBranchTip(run, thread));
    if (!commit || plan.route === "none") return {};
    await fetchById(run, commit);
    return (await isAncestor(hostGit, commit, plan.start)) ? {} : { prompt: earlierWorkOffer(commit) };
  } catch (error) {
    log.info(`An earlier run's work could not be looked for: ${messageOf(error)}`);
    return {};
  }
}
