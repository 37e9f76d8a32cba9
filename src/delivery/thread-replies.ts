// The agent's answers to review threads. They go out after the push, so that each can say where its fix is.

import { fetchThread } from "../github/fetch-thread.js";
import { repliesAt, resolveThread } from "../github/posts.js";
import { marker } from "../github/record.js";
import type { ReviewThread } from "../github/thread.js";
import { paragraphs, shortSha } from "../lib/format.js";
import { code } from "../lib/markdown.js";
import { sanitizeMarkdown } from "../lib/prose.js";
import { redact } from "../lib/redact.js";
import type { PlannedRun } from "../run/context.js";
import { failedChecks, hasWork } from "../workspace/state.js";
import { pushedHead } from "./push.js";
import { isFinished } from "./state.js";

const REPLY_CHARACTERS = 10_000;

/** What a reply that claims a fix adds about the run's work, and its commit if that is in the pull request, finished and checked. */
export function standingOf(run: PlannedRun): { text?: string; delivered?: string } {
  const { journal, job, plan, task } = run;
  if (!hasWork(journal)) return {};
  const { pull, branch, compareUrl, problem } = journal.delivery.result ?? {};
  const commit = pushedHead(run, plan.branch)?.remote;
  if (!commit || !pull || pull.number !== task.subject?.number || pull.closed || compareUrl) {
    return { text: `The changes are not in this pull request${branch ? `, but on ${code(branch)}` : ""}.` };
  }
  const delivered = isFinished(journal) && !problem ? commit : undefined;
  const link = `[${shortSha(commit)}](${job.repoUrl}/commit/${commit})`;
  const why = failedChecks(journal).length > 0 ? "a check fails" : "the work is unfinished";
  return { text: `Pushed in ${link}.${delivered ? "" : ` The thread stays open, as ${why}.`}`, delivered };
}

/** Safe to repeat: a reply carries the run's key, and the threads are read again first. */
export async function postThreadReplies(run: PlannedRun): Promise<void> {
  const { github, job, journal, task } = run;
  const replies = new Map(journal.agent.outcome.replies?.map((reply) => [reply.thread, reply]));
  if (!task.subject?.isPull || task.intent !== "change" || replies.size === 0) return;
  const { number } = task.subject;
  const label = marker(`reply ${journal.key}`);
  const readThreads = async () => (await fetchThread(github, job, task)).reviewThreads;
  const ownReply = (thread?: ReviewThread) => thread?.posts.find(({ own, body }) => own && body.startsWith(label));
  const threads = await readThreads();
  const standing = standingOf(run);
  const resolving = [];

  for (const { thread: id, body, resolve } of replies.values()) {
    const thread = threads.find(({ rootId, posts }) => rootId === id || posts.some((post) => post.id === id));
    const text = sanitizeMarkdown(redact(body), REPLY_CHARACTERS);
    try {
      if (!thread) throw new Error("This pull request has no such thread.");
      const { rootId } = thread;
      const find = async () => ownReply((await readThreads()).find((one) => one.rootId === rootId));
      // In the thread where the run was asked, its own comment is the answer.
      if (!ownReply(thread) && rootId !== task.line?.rootId) {
        const reply = `${label}\n${paragraphs(text, resolve && standing.text)}`;
        await repliesAt(run, { type: "line", number, rootId }).create(reply, { find });
      }
    } catch (error) {
      journal.noteFailure(`The reply to thread ${id} (${code(body, 500)}) was not posted`, error);
      continue;
    }
    if (!resolve || !standing.delivered || thread.resolved) continue;
    // Beside the next reply. GitHub limits new comments that come at once, so those go one by one.
    resolving.push(
      resolveThread(run, thread.id).catch((error) => journal.noteFailure("A thread could not be resolved", error)),
    );
  }
  await Promise.all(resolving);
}
