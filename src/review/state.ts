// The journal's part about a review: what is under review, how far it has got, and what came of it.

import type { CommentRecord, RememberedFinding } from "../github/record.js";
import type { Thread } from "../github/thread.js";
import type { RunContext } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { type EarlierFinding, earlierFindings, lastReview } from "./earlier-findings.js";
import type { Finding, SeverityCounts } from "./finding.js";
import type { PullDiff } from "./pull-diff.js";

export interface ReviewScope extends Omit<PullDiff, "parts" | "files"> {
  earlier: EarlierFinding[];
  /** How far the last review got. */
  before: Pick<CommentRecord, "reviewed" | "unread">;
  /** The files of the part in hand and of all after it, once a first part is finished. */
  ahead?: string[];
}

export interface ReviewResult extends Pick<CommentRecord, "reviewed" | "unread"> {
  /** Findings that are not on a line of the diff, and so belong in the comment. */
  listed: Finding[];
  inline: number;
  url?: string;
  /** The review on GitHub has the verdict, so the comment leaves it out. */
  hasVerdict?: boolean;
  /** The findings that no review thread holds, this review's and the earlier ones that still stand. */
  remembered: RememberedFinding[];
  standing: RememberedFinding[];
  fixed: RememberedFinding[];
  /** Of the new findings and the standing ones. */
  counts: SeverityCounts;
  unreadFiles: string[];
}

export interface ReviewState {
  scope?: ReviewScope;
  result?: ReviewResult;
  /** Why an automatic review posts nothing after all. */
  skipped?: string;
}

/** Records what is under review. An automatic review that would have nothing to read is skipped. */
export function beginReview({ journal, task }: RunContext, diff: PullDiff, thread: Thread): void {
  const { parts, files, ...range } = diff;
  const leftOut = diff.skipped.length > 0 || diff.from !== diff.mergeBase;
  const idle = task.kind === "automatic" && leftOut && parts.length === 0;
  const skipped = idle
    ? "Nothing has changed that a review reads, which leaves out lock files, generated files and binaries."
    : undefined;
  const { reviewed, unread } = lastReview(thread) ?? {};
  journal.save("review", {
    scope: { ...range, earlier: earlierFindings(thread), before: { reviewed, unread } },
    skipped,
  });
}

/** Records that all parts before this one are finished. */
export function beginPart(journal: Journal, { parts, unshown }: PullDiff, index: number): void {
  const { scope } = journal.review;
  const ahead = [...new Set([...parts.slice(index).flatMap(({ paths }) => paths), ...unshown])];
  journal.save("review", { scope: scope && { ...scope, ahead } });
}

/** Where the next review starts. A run that was no review, or that finished no part, leaves that as it was. */
export function progressOf({ task, run }: Journal, scope: ReviewScope) {
  const left = run.ending && run.ending.kind !== "done" ? scope.ahead : scope.unshown;
  if (task.intent !== "review" || !left) return { ...scope.before, unreadFiles: [] };
  return { reviewed: scope.head, unread: left[0], unreadFiles: left };
}
