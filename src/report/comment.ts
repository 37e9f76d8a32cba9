// The run's one comment: where it is, and how to write it without ever doubling it.

import { statusOf } from "../github/client.js";
import { type CommentRecord, parseRecord, renderRecord } from "../github/record.js";
import { allPosts, type Post, type Thread } from "../github/thread.js";
import { ActionError, messageOf } from "../lib/errors.js";
import { code } from "../lib/markdown.js";
import type { RunContext } from "../run/context.js";

const REPO = "/repos/{owner}/{repo}";
const PAGE = 100;
/** The runner's clock may be ahead of GitHub's. */
const CLOCK_MARGIN_MS = 600_000;

type Posted = { id: number; body?: string };

export const commentRoute = (onLine: boolean) => `${REPO}/${onLine ? "pulls" : "issues"}/comments/{comment_id}`;

/** The hidden record, and under it the text. */
export function withRecord(
  { job, journal }: RunContext,
  record: Omit<CommentRecord, "key" | "run" | "attempt">,
  text: string,
) {
  return `${renderRecord({ key: journal.state.key, run: job.runId, attempt: job.runAttempt, ...record })}\n${text}`;
}

/** The key is random, so the first comment that has it is ours. */
async function findComment({ github, journal }: RunContext): Promise<Posted | undefined> {
  const { task: request, key, startedAt } = journal.state;
  const [route, number] = request.line
    ? [`GET ${REPO}/pulls/{pull_number}/comments`, { pull_number: request.replyTo }]
    : [`GET ${REPO}/issues/{issue_number}/comments`, { issue_number: request.replyTo }];
  const since = new Date(startedAt - CLOCK_MARGIN_MS).toISOString();
  for (let page = 1; ; page++) {
    const comments = await github.rest<Posted[]>(route, { ...number, since, per_page: PAGE, page });
    const found = comments.find(({ body = "" }) => parseRecord(body)?.key === key);
    if (found || comments.length < PAGE) return found;
  }
}

async function createComment(run: RunContext, body: string): Promise<void> {
  const { github, journal } = run;
  const { line, replyTo } = journal.state.task;
  const [route, place] = line
    ? [
        `POST ${REPO}/pulls/{pull_number}/comments/{comment_id}/replies`,
        { pull_number: replyTo, comment_id: line.rootId },
      ]
    : [`POST ${REPO}/issues/{issue_number}/comments`, { issue_number: replyTo }];
  journal.save({ comment: {} });
  const { id } = await github.rest<Posted>(route, { ...place, body }, { find: () => findComment(run) });
  journal.save({ comment: { id } });
}

export async function writeComment(run: RunContext, body: string, attempts?: number): Promise<void> {
  const { github, journal } = run;
  const { comment, task: request } = journal.state;
  const id = comment && (comment.id ?? (await findComment(run))?.id);
  if (!id) return createComment(run, body);
  if (!comment.id) journal.save({ comment: { id } });
  try {
    await github.rest(`PATCH ${commentRoute(Boolean(request.line))}`, { comment_id: id, body }, { attempts });
  } catch (error) {
    // Someone deleted it.
    if (statusOf(error) !== 404) throw error;
    await createComment(run, body);
  }
}

/** 👀 on whatever was written. A review's summary takes no reaction. */
export async function react({ github, journal }: RunContext): Promise<void> {
  const { source, subject } = journal.state.task;
  if (!source || source.type === "review") return;
  const [route, place] =
    source.type === "issue"
      ? [`${REPO}/issues/{issue_number}`, { issue_number: subject?.number }]
      : [commentRoute(source.type === "review-comment"), { comment_id: source.id }];
  await github.rest(`POST ${route}/reactions`, { ...place, content: "eyes" }, { attempts: 1 });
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

/** No job's token lasts longer. */
const DAY_MS = 86_400_000;

async function isOver({ github, job }: RunContext, { record, createdAt }: Post): Promise<boolean> {
  if (record?.run === job.runId) return Number(record.attempt) < Number(job.runAttempt);
  try {
    const route = "GET /repos/{owner}/{repo}/actions/runs/{run_id}";
    const run = await github.rest<{ status: string }>(route, { run_id: Number(record?.run) }, { attempts: 1 });
    return run.status === "completed";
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
  for (const post of await staleComments(run, thread)) {
    const route = `DELETE ${commentRoute(!thread.posts.includes(post))}`;
    await run.github.rest(route, { comment_id: post.id }, { attempts: 1 });
  }
}
