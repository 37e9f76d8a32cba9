// Telling a new finding from one that an earlier review made, after the code has moved and the words have changed.

import type { RememberedFinding } from "../github/record.js";
import type { EarlierFinding } from "./earlier-findings.js";
import { gistOf } from "./finding.js";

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
  if (finding.key === earlier.key) {
    return similarity(finding.body, earlier.body) >= ON_THE_SAME_LINE;
  }
  // The same mistake in another part of the file is a new finding.
  const line = earlier.line ?? earlier.formerLine;
  const reach = earlier.line ? NEARBY_LINES : NEAR_A_CHANGED_LINE;
  const apart = finding.line && line && Math.abs(finding.line - line) > reach;
  return !apart && similarity(finding.body, earlier.body) >= CLOSE_BY;
}
