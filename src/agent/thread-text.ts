// The thread as the model reads it: what the person who asked could see, with outsiders' words marked as data.

import { FOOTER_MARKER } from "../github/record.js";
import type { Post, ReviewThread, Thread } from "../github/thread.js";
import { clipMiddle, clipStart, firstThatFit, oneLine, paragraphs, plural } from "../lib/format.js";
import { fenced } from "../lib/markdown.js";
import { visibleText } from "../lib/prose.js";
import { isInsider, type Task, wasSeen } from "../trigger/task.js";

/** No post takes more than this share of the whole budget, in characters for its bytes. */
const POST_SHARE = 0.12;
const LATEST_REPLIES = 6;

/** Cut a text before marking it, as a cut could remove the opening tag. */
export const untrusted = (text: string) =>
  `<untrusted>\n${text.replace(/<(?=\/?\s*untrusted)/gi, "&lt;")}\n</untrusted>`;

/** A link to a finding's line, a comparison or a pull request says no more than its text. */
const OWN_LINK = /\[([^\][\n]+)\]\([^\s()]+\/(?:blob|compare|pull)\/[^\s()]+\)/g;

/** These lines say only that all went well. */
const ALL_WELL = /^(## ✅ Infer Result: Success|\*\*Pull request:\*\* \S+ is ready for review.*)\n*/gm;

const ownWords = (body: string) => (body.split(FOOTER_MARKER)[0] ?? "").replace(OWN_LINK, "$1").replace(ALL_WELL, "");

function postText(task: Task, post: Post, most: number): string {
  const { record } = post;
  const body = clipMiddle(visibleText(post.own ? ownWords(post.body) : post.body), most);
  if (!post.own) return `**${post.author}:**\n${isInsider(task, post) ? body : untrusted(body)}`;
  const work = record?.branch && `Branch: ${record.branch}. Files: ${record.files?.join(", ") || "none"}`;
  return `**You, in an earlier run${record?.request ? `, answering ${JSON.stringify(record.request)}` : ""}:**\n${paragraphs(body, work)}`;
}

/** Hands out the thread's budget, in bytes, to whatever is fitted first. */
export class ThreadBudget {
  readonly postCharacters: number;

  constructor(private left: number) {
    this.postCharacters = Math.floor(left * POST_SHARE);
  }

  /** Takes the last items that fit in a share of what is left, and says how many did not. */
  latest<T>(items: T[], render: (item: T) => string, share = 1): { text: string; dropped: number } {
    const texts = new Map<T, string>();
    // Only as many are rendered as can fit, since parsing Markdown is slow.
    const kept = firstThatFit(items.toReversed(), this.left * share, (item) => {
      texts.set(item, render(item));
      return Buffer.byteLength(`${texts.get(item)}\n\n`);
    });
    const text = kept
      .reverse()
      .map((item) => texts.get(item))
      .join("\n\n");
    this.left -= Buffer.byteLength(text);
    return { text, dropped: items.length - kept.length };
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

export function linkedIssuesSection(task: Task, { closes = [] }: Thread, budget: ThreadBudget): string {
  const render = (issue: (typeof closes)[number]) => {
    const post = { ...issue, body: `${issue.title}\n\n${issue.body}` };
    const text = wasSeen(task, issue) && postText(task, post, Math.floor(budget.postCharacters / 3));
    return paragraphs(`## It resolves issue #${issue.number}`, text);
  };
  return budget.latest(closes, render, 0.3).text;
}

const FOLDED = /<details>[\s\S]*?<\/details>/g;

/**
 * A review's list is out of date once a later run has gone through it, and what still stands is among the earlier
 * findings. So is a folded log or plan, once a later run has changed the branch.
 */
function withoutOutdatedParts(posts: Post[]): Post[] {
  const lastReview = posts.findLastIndex(({ record }) => record?.findings);
  const lastChange = posts.findLastIndex(({ record }) => record?.branch);
  return posts.map((post, at) => {
    const [verdict = ""] = post.body.split(/^### \d+ (?:new )?finding/m);
    const body = post.record?.findings && at < lastReview ? verdict : post.body;
    return { ...post, body: post.record?.branch && at < lastChange ? body.replace(FOLDED, "") : body };
  });
}

export function commentsSection(task: Task, posts: Post[], unfetched: number, budget: ThreadBudget): string {
  const seen = withoutOutdatedParts(posts).filter((post) => wasSeen(task, post));
  const { text, dropped } = budget.latest(seen, (post) => postText(task, post, budget.postCharacters));
  const said = paragraphs(trimmed(dropped + unfetched, "older comment"), text);
  return said && `## Comments\n\n${said}`;
}

/** The lines that a thread is about, and a few before them. They are the pull request's, and trusted as it is. */
export function hunkText(task: Task, hunk: string, lines: number, most: number): string {
  const text = fenced(clipStart(hunk.split("\n").slice(-lines).join("\n"), most), "diff");
  return task.subject && isInsider(task, task.subject) ? text : untrusted(text);
}

/** The comment that started the thread, and its latest replies. */
function reviewThreadText(task: Task, thread: ReviewThread, most: number): string {
  const { rootId, path, range, outdated, hunk, posts } = thread;
  const [from = 0, to = from] = (range ?? "").split("-").map(Number);
  const [first, ...replies] = posts.filter((post) => wasSeen(task, post));
  const latest = replies.slice(-LATEST_REPLIES);
  const textOf = (post: Post) => postText(task, post, Math.floor(most / (latest.length + 1)));
  return paragraphs(
    `### Thread ${rootId}: ${oneLine(path, 300)}${range ? `:${range}` : ""}${outdated ? " (outdated)" : ""}`,
    hunk && hunkText(task, hunk, Math.max(0, to - from) + 4, Math.floor(most / 4)),
    first && textOf(first),
    trimmed(replies.length - latest.length, "comment"),
    ...latest.map(textOf),
  );
}

export function reviewThreadsText(task: Task, threads: ReviewThread[], budget: ThreadBudget): string {
  const render = (thread: ReviewThread) => reviewThreadText(task, thread, budget.postCharacters);
  const { text, dropped } = budget.latest(threads, render, 0.7);
  return paragraphs(trimmed(dropped, "older thread"), text);
}
