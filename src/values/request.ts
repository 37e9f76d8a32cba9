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
}

/** A mention on a line of a pull request. */
export interface LineMention {
  path: string;
  line?: number;
  hunk: string;
  /** The thread's first comment, which is the only one that takes replies. */
  rootId: number;
}

/** Any event, in one shape. */
export interface Request {
  kind: "mention" | "assignment" | "automatic" | "direct";
  intent: "change" | "review" | "demo";
  text: string;
  /** From `/model`. */
  model?: string;
  /** Absent on events without a thread, which are trusted. */
  actor?: Actor;
  subject?: Subject;
  /** Where the request was written. */
  source?: { type: "issue" | "comment" | "review-comment" | "review"; id: number };
  line?: LineMention;
  /** Other people's text from after this moment is left out. */
  askedAt?: string;
  /** The issue or pull request that gets the comment. */
  replyTo?: number;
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
