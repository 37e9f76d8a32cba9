// One run at a time changes a thread's branch. A later job waits, until that run has taken its request or has ended.
// GitHub has no lock, so the runs' comments serve as one: the earliest comment that is still cooking holds it.

import { setTimeout as sleep } from "node:timers/promises";
import { deleteComment, postUrl } from "../github/posts.js";
import { allPosts, earlierRunPosts, type Post, type Thread } from "../github/thread.js";
import { deadlineOf } from "../github/token.js";
import { log } from "../lib/log.js";
import { staleComments } from "../report/comment.js";
import type { Progress } from "../report/progress.js";
import { checkHead } from "../trigger/repair-admission.js";
import { type NotRun, skip } from "../trigger/task.js";
import { postNotice } from "./answer-command.js";
import type { RunContext } from "./context.js";
import type { Listener } from "./listener.js";

const LOOK_EVERY_MS = 2000;
/** After this the job works beside the other run, and its work is rebased on that run's. */
const LONGEST_WAIT_MS = 600_000;
/** Without `actions: read` a vanished runner looks like a busy one, so a comment that has long been still gets less. */
const WAIT_FOR_A_STILL_RUN_MS = 30_000;

/** Why a job that has posted its comment does no work. With `taker`, the comment of the run that has its request. */
export type Withdrawal = NotRun & { taker?: Post };

/** Whether this run changes its thread's branch, and so waits for earlier runs and takes requests from later ones. */
export const takesTurns = ({ task, config }: RunContext, thread?: Thread) =>
  task.intent === "change" && task.kind !== "direct" && config["enable-git-operations"] && !thread?.pull?.fork;

function takerOf({ task, job }: RunContext, posts: Post[]): Post | undefined {
  // A person who runs this job again wants it to do the work.
  if (job.runAttempt !== "1") return undefined;
  return posts.find(({ record }) => record?.taken?.includes(task.requestId ?? ""));
}

/** Jobs of one workflow run, or of one request, are meant to work side by side. */
const runsAhead = ({ task, job, journal }: RunContext, thread: Thread) =>
  earlierRunPosts(thread, journal.key).filter(
    ({ record }) => record?.listens && record.run !== job.runId && record.asked !== task.requestId,
  );

function patienceFor(run: RunContext, ahead: Post[]): number {
  const moves = ahead.some((post) => Date.now() - Date.parse(post.editedAt ?? post.createdAt) < LONGEST_WAIT_MS);
  const ownTime = (deadlineOf(run) ?? Number.POSITIVE_INFINITY) - run.journal.startedAt;
  return Math.min(moves ? LONGEST_WAIT_MS : WAIT_FOR_A_STILL_RUN_MS, ownTime / 3);
}

/** Returns when it is this job's turn, with the listener's thread up to date, or with why it has nothing to do. */
export async function awaitTurn(
  run: RunContext,
  listener: Listener,
  progress: Progress,
  acknowledged: Promise<unknown>,
): Promise<Withdrawal | undefined> {
  const { task, journal, signal } = run;
  if (!journal.run.listens) return undefined;
  // A review's line comments start their jobs at the same moment, and so do workflows that fail together.
  if (task.line || task.kind === "repair" || task.source?.type === "review") {
    await acknowledged;
    await listener.look(true);
  }
  const startedAt = Date.now();
  let dead: number[] = [];
  for (let round = 0; ; round++) {
    const needless = task.kind === "repair" ? checkHead(run, listener.thread) : undefined;
    if (needless) return needless;
    const isLive = ({ id }: Post) => !dead.includes(id);
    const others = allPosts(listener.thread).filter(({ record }) => record?.key !== journal.key);
    const [ahead, taker] = [runsAhead(run, listener.thread), takerOf(run, others)];
    // Asking whether runs are alive costs requests, so the gaps double.
    const isDue = (round & (round - 1)) === 0;
    if (taker || (ahead.length > 0 && isDue)) dead = (await staleComments(run, listener.thread)).map(({ id }) => id);
    if (taker && isLive(taker)) return { ...skip("A run in progress took this request."), taker };
    const [holder] = ahead.filter(isLive);
    if (!holder || Date.now() - startedAt > patienceFor(run, ahead.filter(isLive))) break;
    if (!journal.run.waiting) {
      journal.save("run", { waiting: true });
      log.info("Another run is at work on this thread, so this job waits.");
      progress.update(`Waiting for [an earlier run](${postUrl(run.job, holder)}) to take this request or to end.`);
    }
    await sleep(LOOK_EVERY_MS, undefined, { signal });
    // A deleted comment makes no news.
    await listener.look(isDue && round > 0);
  }
  if (journal.run.waiting) {
    journal.save("run", { waiting: false });
    progress.update();
    // A run that is dead or slow may have pushed since the last look.
    await listener.look(true);
  }
  return undefined;
}

/** Turns the job's comment into a pointer to the run that has its request, or removes it. */
export async function withdrawComment(run: RunContext, { taker }: Withdrawal): Promise<void> {
  const { journal, task, job } = run;
  const id = journal.report.comment?.id;
  if (taker) await postNotice(run, `[An earlier run](${postUrl(job, taker)}) took this request.`);
  else if (id && task.subject) await deleteComment(run, { type: "comment", id, number: task.subject.number });
}
