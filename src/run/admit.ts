// The first moments of a run: who is asking, and the answer that they see at once.

import { statusOf } from "../github/client.js";
import { allPosts, type Thread } from "../github/thread.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { cannotComment, react, withRecord, writeComment } from "../report/comment.js";
import type { Progress } from "../report/progress.js";
import { checkPull, checkSender } from "../trigger/admission.js";
import type { NotRun } from "../trigger/task.js";
import type { RunContext } from "./context.js";

async function refuse(run: RunContext, refusal: NotRun, thread?: Thread): Promise<NotRun> {
  const posts = thread && allPosts(thread);
  const told =
    posts?.some(({ record, body }) => record?.outcome === "refused" && body.includes(refusal.reason)) ?? true;
  if (refusal.status === "refused" && run.journal.state.task.kind === "mention" && !told) {
    const body = withRecord(run, { outcome: "refused" }, refusal.reason);
    await writeComment(run, body).catch((error) => log.info(cannotComment(error).message));
  }
  return refusal;
}

/** Returns why there is no run, or nothing if there is one. */
export async function admit(run: RunContext, reading: Promise<Thread>): Promise<NotRun | undefined> {
  const { journal, config, github } = run;
  const { task: request } = journal.state;
  const refusal = await checkSender(github, request, config);
  // On an issue nothing in the thread can stop the run, so the answer need not wait for it.
  const thread = refusal || request.subject?.isPull ? await reading.catch(() => undefined) : undefined;
  const notRun = refusal ?? (thread && checkPull(request, thread, config));
  if (notRun) return refuse(run, notRun, thread);
  const shared = request.kind === "automatic" ? thread?.posts.findLast(({ record }) => record?.shared) : undefined;
  journal.save({
    // Without the thread, an automatic review would start a second shared comment.
    admitted: request.kind !== "automatic" || thread !== undefined,
    comment: shared && { id: shared.id },
    sharedComment: shared && { reviewed: shared.record?.reviewed, findings: shared.record?.findings },
  });
  return undefined;
}

/** Throws if the person who asked could never see the result. An automatic review speaks only when it is done. */
export async function acknowledge(run: RunContext, progress: Progress): Promise<void> {
  const { kind, replyTo } = run.journal.state.task;
  if (kind === "automatic" || !replyTo) return;
  const posting = progress.begin();
  if (kind !== "direct") react(run).catch((error) => log.debug(`No reaction: ${messageOf(error)}`));
  await posting.catch((error) => {
    const problem = cannotComment(error);
    if (kind !== "direct" && [403, 404].includes(statusOf(error) ?? 0)) throw problem;
    log.warning(problem.message);
  });
}
