import { createHash } from "node:crypto";
import type { CommentRecord, RememberedFinding } from "../github/record.js";
import type { Thread } from "../github/thread.js";
import { countBySeverity, gistOf, readInlineComment } from "./finding.js";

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

// Telling a new finding from one that an earlier review made, after the code has moved and the words have changed.

const FILLER = new Set(
  "the and this that with for are was not but can will its has have from when which should would here use".split(" "),
);

/** Stems of words, and pairs of characters for the scripts that put no space between words. */
function wordsOf(text: string): Set<string> {
  const lower = gistOf(text).toLowerCase();
  const words = (lower.match(/[\p{L}\p{N}_]{3,}/gu) ?? []).filter((word) => !FILLER.has(word));
  const pairs = [...lower.matchAll(/(?=([\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]{2}))/gu)];
  const stems = words.map((word) => word.replace(/(?<=...)(ing|ed|es|s|e)$/, ""));
  return new Set([...stems, ...pairs.map(([, pair = ""]) => pair)]);
}

/** The share of the shorter text's words that the other has too. */
function similarity(a: string, b: string): number {
  const [first, second] = [wordsOf(a), wordsOf(b)];
  const shared = [...first].filter((word) => second.has(word)).length;
  return gistOf(a) === gistOf(b) ? 1 : shared / Math.max(1, Math.min(first.size, second.size));
}

// Dropping a new finding costs more than repeating an old one. `scripts/tune-repeats.ts` measures these.
/** One line can have two faults, so even there the words must have much in common. */
const ON_THE_SAME_LINE = 0.5;
const CLOSE_BY = 0.7;
const NEARBY_LINES = 2;
/** An edit of the line may have moved it a little too. */
const NEAR_A_CHANGED_LINE = 8;

export function isRepeat(finding: RememberedFinding, earlier: EarlierFinding): boolean {
  if (finding.path !== earlier.path) return false;
  // A key stands for a line's text, which a file may have many times.
  if (finding.key === earlier.key && (!earlier.line || finding.line === earlier.line)) {
    return similarity(finding.body, earlier.body) >= ON_THE_SAME_LINE;
  }
  // The same mistake in another part of the file is a new finding.
  const line = earlier.line ?? earlier.formerLine;
  const reach = earlier.line ? NEARBY_LINES : NEAR_A_CHANGED_LINE;
  const apart = finding.line && line && Math.abs(finding.line - line) > reach;
  return !apart && similarity(finding.body, earlier.body) >= CLOSE_BY;
}
