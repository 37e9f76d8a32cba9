import { isOwnText } from "../github/record.js";
import type { Post, Thread } from "../github/thread.js";
import type { RunContext } from "../run/context.js";
import { bareLogin, mentionAsk } from "./event.js";
import type { Task } from "./task.js";

/** The task that a comment's own event holds, read from the thread. Its sender is still to be checked. */
export function mentionIn({ task, config }: RunContext, thread: Thread, post?: Post): Task | undefined {
  // The event has the first text, and an edit may be someone else's.
  if (!post || post.editedAt || isOwnText(post.body)) return undefined;
  if (post.bot && !config["allowed-actors"].includes(bareLogin(post.author))) return undefined;
  const ask = mentionAsk([post.body], [], thread.pull !== undefined, config);
  if ("status" in ask) return undefined;
  const around = thread.reviewThreads.find(({ posts }) => posts.includes(post));
  return {
    ...ask,
    requestId: String(post.id),
    actor: { login: post.author, bot: Boolean(post.bot), association: post.association },
    subject: task.subject,
    source: { type: post.type, id: post.id, number: post.number },
    line: around && { path: around.path, line: around.line, hunk: around.hunk ?? "", rootId: around.rootId },
    askedAt: post.createdAt,
  };
}
