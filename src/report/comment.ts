// The run's one comment: where it is, and how to write it without ever doubling it.

import { statusOf } from "../github/client.js";
import { deleteComment, type ReplyApi, repliesAt } from "../github/posts.js";
import { type CommentRecord, parseRecord, renderRecord } from "../github/record.js";
import { allPosts, type Post, type Thread } from "../github/thread.js";
import { CLOCK_MARGIN_MS } from "../github/watch-thread.js";
import { ActionError, messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import type { RunContext } from "../run/context.js";
import type { Journal } from "../run/journal.js";

const PAGE = 100;
/** No job's token lasts longer. */
const DAY_MS = 86_400_000;

/** The journal's part about the comment and the job summary. */
export interface ReportState {
  /** Present from the moment a comment may exist. */
  comment?: { id?: number };
  /** The account that posted it, which is the token's. */
  author?: string;
  /** What the comment that automatic reviews share said before this run. */
  sharedComment?: Pick<CommentRecord, "reviewed" | "unread" | "findings">;
  /** How to start CI. It goes below the footer's marker, as a later run's model has no use for it. */
  ciAdvice?: string;
  /** The result is in the comment. */
  commented?: boolean;
  /** The result is in the job summary. */
  summarised?: boolean;
}

/** The hidden record without the fields that name the run. */
export type OutcomeRecord = Omit<CommentRecord, "key" | "run" | "attempt">;

/** What other jobs on the thread need to know. A run that was cut short gives back the requests that it took. */
function turnRecord({ task, run, agent }: Journal, { outcome }: OutcomeRecord): Partial<CommentRecord> {
  const cooking = outcome === "cooking";
  const keeps = cooking || run.ending?.kind === "done" || run.ending?.kind === "stopped";
  return {
    asked: task.requestId,
    taken: keeps ? run.taken : undefined,
    listens: (cooking && run.listens) || undefined,
    waiting: (cooking ? run.waiting : outcome === "failed" && !agent.startedAt) || undefined,
  };
}

/** The hidden record, and under it the text. */
export function withRecord({ job, journal }: RunContext, record: OutcomeRecord, text: string) {
  const names = { key: journal.key, run: job.runId, attempt: job.runAttempt };
  return `${renderRecord({ ...names, ...record, ...turnRecord(journal, record) })}\n${text}`;
}

/** The key is random, so the first comment that has it is ours. */
async function findComment(replies: ReplyApi, { key, startedAt }: Journal) {
  const since = new Date(startedAt - CLOCK_MARGIN_MS).toISOString();
  for (let page = 1; ; page++) {
    const { data } = await replies.list({ since, per_page: PAGE, page });
    const found = data.find(({ body = "" }) => parseRecord(body)?.key === key);
    if (found || data.length < PAGE) return found;
  }
}

export async function writeComment(run: RunContext, body: string, attempts?: number): Promise<void> {
  const { journal, task } = run;
  if (!task.replyTo) return;
  const replies = repliesAt(run, task.replyTo);
  const find = () => findComment(replies, journal);
  async function create(): Promise<void> {
    journal.save("report", { comment: {} });
    const { data } = await replies.create(body, { find });
    journal.save("report", { comment: { id: data.id }, author: data.user?.login });
  }
  const { comment } = journal.report;
  const id = comment && (comment.id ?? (await find())?.id);
  if (!id) return create();
  if (!comment.id) journal.save("report", { comment: { id } });
  await replies.update(id, body, { attempts }).catch((error) => {
    // 404 means that someone deleted the comment.
    if (statusOf(error) !== 404) throw error;
    return create();
  });
}

export function cannotComment(error: unknown): ActionError {
  const refused = [401, 403, 404].includes(statusOf(error) ?? 0);
  return new ActionError(
    `The comment could not be written: ${code(messageOf(error))}`,
    refused
      ? "Add `issues: write` and `pull-requests: write` to the workflow's `permissions`, and check `github-token`."
      : "The result is in the job summary.",
  );
}

/** Each reason is posted once in a thread, so that nobody can fill it with refusals. */
export async function postRefusal(run: RunContext, reason: string, thread: Thread): Promise<void> {
  if (allPosts(thread).some(({ record, body }) => record?.outcome === "refused" && body.includes(reason))) return;
  const body = withRecord(run, { outcome: "refused" }, reason);
  await writeComment(run, body).catch((error) => log.info(cannotComment(error).message));
}

export function adoptSharedComment({ journal }: RunContext, { posts }: Thread): void {
  const { id, record } = posts.findLast((post) => post.record?.shared) ?? {};
  if (!record) return;
  journal.save("report", {
    comment: { id },
    sharedComment: { reviewed: record.reviewed, unread: record.unread, findings: record.findings },
  });
}

async function isOver({ github, job }: RunContext, { record, createdAt }: Post): Promise<boolean> {
  if (record?.run === job.runId) return Number(record.attempt) < Number(job.runAttempt);
  try {
    const parameters = { ...job.repo, run_id: Number(record?.run), request: { attempts: 1 } };
    return (await github.rest.actions.getWorkflowRun(parameters)).data.status === "completed";
  } catch (error) {
    // Without `actions: read`, only age can tell.
    return statusOf(error) === 404 || Date.now() - Date.parse(createdAt) > DAY_MS;
  }
}

/** The cooking comments of runs whose runner vanished. */
export async function staleComments(run: RunContext, thread: Thread): Promise<Post[]> {
  const cooking = allPosts(thread).filter(({ record }) => record?.outcome === "cooking");
  const stale = [];
  for (const post of cooking.slice(-5)) if (await isOver(run, post)) stale.push(post);
  return stale;
}

export async function removeStaleComments(run: RunContext, thread: Thread): Promise<void> {
  for (const post of await staleComments(run, thread)) await deleteComment(run, post);
}
