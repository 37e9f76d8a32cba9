import type { PostAddress, ReplyTarget } from "../github/posts.js";
import type { Post } from "../github/thread.js";

export interface Actor {
  login: string;
  id?: number;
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
  bot?: boolean;
  /** The head that a `pull_request` or `workflow_run` event is about. */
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

/** To add one, name it here and give it an answer in `run/answer-command.ts`. */
export const COMMANDS = ["help", "stop", "doctor"] as const;

export type Command = (typeof COMMANDS)[number];

/** Any event, in one shape. */
export interface Task {
  kind: "mention" | "assignment" | "automatic" | "direct" | "repair";
  /** Names the request in the hidden record, so that jobs on one thread can tell who has it. */
  requestId?: string;
  intent: "change" | "plan" | "review" | "demo";
  /** The action answers this itself, with no model. */
  command?: Command;
  text: string;
  /** From `/model`. */
  model?: string;
  /** Whose access is checked. Absent only on events that nobody without write access can cause. */
  actor?: Actor;
  /** People in the thread who have write access although GitHub shows them as outsiders. */
  writers?: string[];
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

export const skip = (reason: string, notice?: boolean): NotRun => ({ status: "skipped", reason, notice });

/** The run ends before any work, and the step passes. */
export interface NotRun {
  status: "skipped" | "refused";
  reason: string;
  /** Worth an annotation, as the workflow's author may expect a run. */
  notice?: boolean;
}

const INSIDERS = ["OWNER", "MEMBER", "COLLABORATOR"];

export const isInsider = (task: Task, { author, association }: Pick<Post, "author" | "association">) =>
  INSIDERS.includes(association) || author === task.actor?.login || Boolean(task.writers?.includes(author));

/** Whether the person who asked could see this post, other than the request itself. */
export function wasSeen(task: Task, post: Post): boolean {
  if (post.own) return !["refused", "notice", "cooking"].includes(post.record?.outcome ?? "");
  if (post.id === task.source?.id) return false;
  const { askedAt } = task;
  return !askedAt || isInsider(task, post) || Date.parse(post.editedAt ?? post.createdAt) <= Date.parse(askedAt);
}
