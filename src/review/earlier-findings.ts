import { createHash } from "node:crypto";
import type { CommentRecord, RememberedFinding } from "../github/record.js";
import type { Thread } from "../github/thread.js";
import { countBySeverity, readInlineComment } from "./finding.js";

/** What the action's earlier reviews found: in its review threads, and in the records of its comments. */
export function earlierFindings(thread: Thread): EarlierFinding[] {
  const inThreads = thread.reviewThreads.flatMap(({ id, rootId, resolved, path, line, range, posts: [first] }) => {
    const finding = first?.own && readInlineComment(first.body);
    const formerLine = Number(range?.split("-").at(-1)) || undefined;
    return finding ? [{ ...finding, path, line, formerLine, threadId: id, rootId, resolved }] : [];
  });
  const listed = lastReview(thread)?.findings ?? [];
  return [...inThreads, ...listed.map((finding) => ({ ...finding, resolved: false }))].map((finding, index) => ({
    ...finding,
    id: `F${index + 1}`,
  }));
}

/** The `findings` output of a review that had nothing to read, so that a gate stays shut. */
export const openCounts = (earlier: EarlierFinding[]) =>
  JSON.stringify(countBySeverity(earlier.filter(({ resolved }) => !resolved)));

/** The record of the latest review. A shared comment is older than its last edit. */
export function lastReview({ posts }: Thread): CommentRecord | undefined {
  const latestFirst = posts.toSorted((a, b) => (b.editedAt ?? b.createdAt).localeCompare(a.editedAt ?? a.createdAt));
  return latestFirst.find((post) => /^[0-9a-f]{40,64}$/.test(post.record?.reviewed ?? ""))?.record;
}

/** A finding of an earlier review, under the short id by which the model can call it fixed. */
export interface EarlierFinding extends RememberedFinding {
  id: string;
  threadId?: string;
  rootId?: number;
  resolved: boolean;
  /** Where it was when it was made. */
  formerLine?: number;
}

export const keyOf = (path: string, lineText = "") =>
  createHash("sha256").update(`${path}\0${lineText.trim()}`).digest("hex").slice(0, 12);

/** Follows an earlier finding to where its line is now. It has none once that line was changed or removed. */
export function locate(earlier: EarlierFinding, lines: string[]): EarlierFinding {
  const distance = (line: number) => Math.abs(line - (earlier.line ?? 0));
  const places = lines.flatMap((text, index) => (keyOf(earlier.path, text) === earlier.key ? [index + 1] : []));
  const wholeFile = !earlier.line && earlier.key === keyOf(earlier.path);
  return {
    formerLine: earlier.line,
    ...earlier,
    line: wholeFile ? undefined : places.sort((a, b) => distance(a) - distance(b))[0],
  };
}
