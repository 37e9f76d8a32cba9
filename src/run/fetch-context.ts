// What the agent is told about the request, fetched side by side.
import { join } from "node:path";
import { type TaskParts, THREAD_BUDGET } from "../agent/first-message.js";
import { copyTrustedFiles } from "../git/base-files.js";
import { fetchCommits, fetchRecentHistory, findMergeBase } from "../git/history.js";
import { fetchFailedChecks } from "../github/failed-checks.js";
import { messageOf } from "../lib/errors.js";
import { log, timed } from "../lib/log.js";
import { earlierFindings, lastReview } from "../review/earlier-findings.js";
import { DIFF_BUDGET, pullDiff } from "../review/pull-diff.js";
import type { Checkout } from "../workspace/plan.js";
import type { Setup } from "./context.js";

export interface Gathering {
  /** The commits are here. `refs` are for the agent's git directory, and absent when nothing was fetched. */
  fetched: Promise<{ instructions: string; refs?: string[] }>;
  context: Promise<TaskParts>;
  /** Recent history for a run without a thread, and the tags that came with it. */
  history?: Promise<string[]>;
}

async function fetchWhatIsNeeded({ hostGit: outside, job, config, folders, plan, thread }: Setup, checkout: Checkout) {
  const { pull } = thread;
  const closedBase = pull && !pull.open ? pull.baseSha : undefined;
  const commits = [plan.start, plan.trusted, pull?.headSha, closedBase].filter((commit) => commit !== undefined);
  await fetchCommits(outside, job, checkout, commits);
  const continued = plan.start !== plan.trusted;
  const [instructions, mergeBase] = await Promise.all([
    copyTrustedFiles(outside, plan.trusted, folders, config["hooks-path"]),
    // A merged head is part of its base by now, so it is compared with the base as it was.
    pull
      ? findMergeBase(outside, job, closedBase ?? plan.trusted, pull.headSha)
      : continued
        ? findMergeBase(outside, job, plan.trusted, plan.start).catch(() => undefined)
        : undefined,
  ]);
  const refs = [
    `refs/remotes/origin/${pull?.open ? pull.baseRef : plan.base} ${plan.trusted}`,
    ...(plan.pull ? [`refs/remotes/origin/${plan.branch} ${plan.start}`] : []),
  ];
  return { instructions, mergeBase, refs: pull || continued ? refs : undefined };
}

async function recentTags({ hostGit: outside, job }: Setup, checkout: Checkout): Promise<string[]> {
  await fetchRecentHistory(outside, job, checkout).catch((error) => log.info(`No history: ${messageOf(error)}`));
  const tags = await outside(["for-each-ref", "--format=%(refname) %(objectname)", "refs/tags"]);
  return tags.split("\n").filter(Boolean);
}

export function gatherContext(setup: Setup, checkout: Checkout, contextWindow: Promise<number>): Gathering {
  const { journal, thread, plan, hostGit: outside, github, job, folders } = setup;
  const { task: request } = journal.state;
  const { pull } = thread;
  const reviewing = request.intent === "review";
  const fetched = timed("fetch", () => fetchWhatIsNeeded(setup, checkout));

  async function diff() {
    const [{ mergeBase }, window] = await Promise.all([fetched, contextWindow]);
    if (!pull || !mergeBase) return undefined;
    // Someone who asks for a review gets the whole pull request.
    const reviewed = request.kind === "automatic" ? lastReview(thread)?.reviewed : undefined;
    const range = { mergeBase, head: pull.headSha, trusted: plan.trusted, reviewed };
    const budget = Math.min(DIFF_BUDGET[reviewing ? "review" : "change"], window);
    return pullDiff(outside, range, budget, join(folders.private, "attributes-index"));
  }

  async function context(): Promise<TaskParts> {
    const checks = pull?.open && request.kind !== "automatic" ? fetchFailedChecks(github, job, pull.number) : [];
    const [shown, failedChecks, window] = await Promise.all([diff(), checks, contextWindow]);
    const earlier = earlierFindings(thread);
    if (shown && reviewing) {
      const { text, files, ...range } = shown;
      journal.save({ review: { ...range, earlier } });
    }
    // In characters, so that the task fills no more than about half of a small context window.
    const budget = Math.min(THREAD_BUDGET, Math.floor(window * 0.8));
    return { request, thread, plan, diff: shown, failedChecks, earlier, budget };
  }

  const history = !request.subject && checkout.shallow ? recentTags(setup, checkout) : undefined;
  return { fetched, context: timed("context", context), history };
}
