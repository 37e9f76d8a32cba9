import type { PostAddress, ReplyTarget } from "../github/posts.js";
import type { Post } from "../github/thread.js";

export interface Actor {
  login: string;
  bot: boolean;
  association?: string;
}

/** The issue or pull request, as it read when the event happened. */
export interface Subject {
  number: number;
  isPull: boolean;
  title: string;
  body: string;
  author: string;
  association: string;
  /** The head that a `pull_request` event is about. */
  headSha?: string;
  /** The event is a push to that head. */
  pushed?: boolean;
}

/** A mention on a line of a pull request. */
interface LineMention {
  path: string;
  line?: number;
  hunk: string;
  /** The thread's first comment. */
  rootId: number;
}

/** Any event, in one shape. */
export interface Task {
  kind: "mention" | "assignment" | "automatic" | "direct";
  intent: "change" | "review" | "demo";
  text: string;
  /** From `/model`. */
  model?: string;
  /** Whose access is checked. Absent only on events that nobody without write access can cause. */
  actor?: Actor;
  subject?: Subject;
  /** Where the request was written. */
  source?: PostAddress;
  line?: LineMention;
  /** Other people's text from after this moment is left out. */
  askedAt?: string;
  replyTo?: ReplyTarget;
  defaultBranch?: string;
  /** For a run without a thread: its event, and the ref if there is one. */
  occasion?: string;
}

/** The run ends before any work, and the step passes. */
export interface NotRun {
  status: "skipped" | "refused";
  reason: string;
  /** Worth an annotation, as the workflow's author may expect a run. */
  notice?: boolean;
}

const INSIDERS = ["OWNER", "MEMBER", "COLLABORATOR"];

export const isInsider = (task: Task, { author, association }: Pick<Post, "author" | "association">) =>
  INSIDERS.includes(association) || author === task.actor?.login;

/** Whether the person who asked could see this post, other than the request itself. */
export function wasSeen(task: Task, post: Post): boolean {
  if (post.own) return post.record?.outcome !== "refused" && post.record?.outcome !== "cooking";
  if (post.id === task.source?.id) return false;
  const { askedAt } = task;
  return !askedAt || isInsider(task, post) || Date.parse(post.editedAt ?? post.createdAt) <= Date.parse(askedAt);
}
