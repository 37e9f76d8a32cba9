// The run's one comment: where it is, and how to write it without ever doubling it.
import type { Run } from "../edges/feature.js";
import { statusOf } from "../edges/github.js";
import { code } from "../text/markdown.js";
import { parseRecord, renderRecord } from "../text/record.js";
import { ActionError, messageOf } from "../values/error.js";
import type { RunRecord } from "../values/record.js";

const REPO = "/repos/{owner}/{repo}";
const PAGE = 100;
/** The runner's clock may be ahead of GitHub's. */
const CLOCK_MARGIN_MS = 600_000;

type Posted = { id: number; body?: string };

export const commentRoute = (onLine: boolean) => `${REPO}/${onLine ? "pulls" : "issues"}/comments/{comment_id}`;

/** The hidden record, and under it the text. */
export function withRecord({ job, journal }: Run, record: Omit<RunRecord, "key" | "run" | "attempt">, text: string) {
  return `${renderRecord({ key: journal.state.key, run: job.runId, attempt: job.runAttempt, ...record })}\n${text}`;
}

/** The key is random, so the first comment that has it is ours. */
async function findComment({ github, journal }: Run): Promise<Posted | undefined> {
  const { request, key, startedAt } = journal.state;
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

async function createComment(run: Run, body: string): Promise<void> {
  const { github, journal } = run;
  const { line, replyTo } = journal.state.request;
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

export async function writeComment(run: Run, body: string, attempts?: number): Promise<void> {
  const { github, journal } = run;
  const { comment, request } = journal.state;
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
export async function react({ github, journal }: Run): Promise<void> {
  const { source, subject } = journal.state.request;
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
