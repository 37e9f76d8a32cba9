import { parseJson } from "../lib/format.js";
import { redact } from "../lib/redact.js";

const VERSION = 1;

/** On everything the action writes, so that none of it can start a run, whichever token posted it. */
export const marker = (label: string) => `<!-- infer-action:${label} -->`;

export const isOwnText = (text: string) => /^<!-- infer-action:/m.test(text);

/** Separates what a later run should remember from the statistics. */
export const FOOTER_MARKER = marker("footer");

export function renderRecord(record: CommentRecord): string {
  const json = JSON.stringify(record, (_, value) => (typeof value === "string" ? redact(value) : value));
  const escaped = (found: string) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return marker(`v${VERSION} ${json.replace(/[<>@\u2028\u2029]|-(?=-)/g, escaped)}`);
}

/** Only a comment's first line counts, which no quoted text can reach. The caller checks who wrote the comment. */
export function parseRecord(body: string): CommentRecord | undefined {
  const [, version, json = ""] = /^<!-- infer-action:v(\d+) (\{.*\}) -->/.exec(body) ?? [];
  // Someone may have edited the comment by hand.
  return Number(version) === VERSION ? (parseJson(json) as CommentRecord | undefined) : undefined;
}

export type RunStatus = "success" | "needs-input" | "stopped-early" | "failed";

/** A review finding, as later reviews know it. */
export interface RememberedFinding {
  /** A digest of the path and of the line's text, which survives the line moving. */
  key: string;
  path: string;
  line?: number;
  severity?: "critical" | "major" | "minor" | "nit";
  body: string;
}

/** The hidden record in a comment: the thread's memory. Released versions must stay readable. */
export interface CommentRecord {
  /** Tells this job's comment from that of another job in the same workflow run. */
  key: string;
  run: string;
  attempt: string;
  outcome: RunStatus | "cooking" | "refused" | "notice";
  request?: string;
  /** The id of the request that started the run. */
  asked?: string;
  /** The ids of later requests that the run took over from their own jobs. */
  taken?: string[];
  /** The run changes the thread's branch, so a later one waits for it. It takes over what it can. */
  listens?: boolean;
  /** The run has not begun on its request, so another may take that over. */
  waiting?: boolean;
  branch?: string;
  files?: string[];
  cost?: number;
  /** This is the comment that automatic reviews share. */
  shared?: boolean;
  reviewed?: string;
  /** The review of that commit stopped at this file. */
  unread?: string;
  findings?: RememberedFinding[];
}
