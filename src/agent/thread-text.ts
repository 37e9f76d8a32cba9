// The thread as the model reads it: what the person who asked could see, with outsiders' words marked as data.

import { FOOTER_MARKER } from "../github/record.js";
import type { Post, ReviewThread } from "../github/thread.js";
import { clipMiddle, paragraphs, plural } from "../lib/format.js";
import { visibleText } from "../lib/prose.js";
import type { Task } from "../trigger/task.js";
import { isInsider, wasSeen } from "../trigger/task.js";

/** No post takes more than this share of the whole budget, in characters for its bytes. */
const POST_SHARE = 0.12;
const LATEST_REPLIES = 6;

/** Cut a text before marking it, as a cut could remove the opening tag. */
export const untrusted = (text: string) =>
  `<untrusted>\n${text.replace(/<(?=\/?\s*untrusted)/gi, "&lt;")}\n</untrusted>`;

function postText(request: Task, post: Post, most: number): string {
  const { record } = post;
  const body = clipMiddle(visibleText(post.own ? (post.body.split(FOOTER_MARKER)[0] ?? "") : post.body), most);
  if (!post.own) return `**${post.author}:**\n${isInsider(request, post) ? body : untrusted(body)}`;
  const work = record?.branch && `Branch: ${record.branch}. Files: ${record.files?.join(", ") || "none"}`;
  return `**You, in an earlier run${record?.request ? `, asked ${JSON.stringify(record.request)}` : ""}:**\n${paragraphs(body, work)}`;
}

/** Hands out the thread's budget, in bytes, to whatever is fitted first. */
export class ThreadBudget {
  readonly postCharacters: number;

  constructor(private left: number) {
    this.postCharacters = Math.floor(left * POST_SHARE);
  }

  /** Takes the last items that fit in a share of what is left, and says how many did not. */
  latest<T>(items: T[], render: (item: T) => string, share = 1): { text: string; dropped: number } {
    const reserved = this.left * (1 - share);
    const kept: string[] = [];
    for (const item of items.toReversed()) {
      const text = render(item);
      const size = Buffer.byteLength(text) + 2;
      if (size > this.left - reserved) break;
      this.left -= size;
      kept.push(text);
    }
    return { text: kept.reverse().join("\n\n"), dropped: items.length - kept.length };
  }

  /** Takes a text, cut to a share of what is left. */
  share(text: string, share: number): string {
    const bytesPerCharacter = Buffer.byteLength(text) / text.length || 1;
    const fitted = clipMiddle(text, Math.floor((this.left * share) / bytesPerCharacter));
    this.left = Math.max(0, this.left - Buffer.byteLength(fitted));
    return fitted;
  }
}

const trimmed = (n: number, noun: string) => n > 0 && `(${plural(n, noun)} trimmed. \`gh\` can show them.)`;

export function commentsSection(request: Task, posts: Post[], unfetched: number, budget: ThreadBudget): string {
  const seen = posts.filter((post) => wasSeen(request, post));
  const { text, dropped } = budget.latest(seen, (post) => postText(request, post, budget.postCharacters));
  const said = paragraphs(trimmed(dropped + unfetched, "older comment"), text);
  return said && `## Comments\n\n${said}`;
}

/** The comment that started the thread, and its latest replies. */
function reviewThreadText(request: Task, { path, line, posts }: ReviewThread, most: number): string {
  const [first, ...replies] = posts.filter((post) => wasSeen(request, post));
  const latest = replies.slice(-LATEST_REPLIES);
  const textOf = (post: Post) => postText(request, post, Math.floor(most / (latest.length + 1)));
  return paragraphs(
    `### ${path}${line ? `:${line}` : " (outdated)"}`,
    first && textOf(first),
    trimmed(replies.length - latest.length, "comment"),
    ...latest.map(textOf),
  );
}

export function reviewThreadsText(request: Task, threads: ReviewThread[], budget: ThreadBudget): string {
  const render = (thread: ReviewThread) => reviewThreadText(request, thread, budget.postCharacters);
  const { text, dropped } = budget.latest(threads, render, 0.7);
  return paragraphs(trimmed(dropped, "older thread"), text);
}
