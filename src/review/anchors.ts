// One comment outside the diff fails a whole review, so each finding is placed here first.

import type { DiffLine } from "../git/diff.js";
import { redact } from "../lib/redact.js";
import { type Finding, LONGEST_FINDING } from "./finding.js";

type Side = Finding["side"];

/** Lines of one hunk, on one side. */
export interface Anchor {
  side: Side;
  start: number;
  line: number;
  /** What the suggestion puts in their place. */
  replacement?: string;
}

/** How far off the model's line may be when the text that it quotes is in several places. */
const NEARBY_LINES = 3;

const numberOn = (side: Side, line: DiffLine) => (side === "LEFT" ? line.old : line.new);
const indentOf = (text: string) => /^\s*/.exec(text)?.[0];

function wholeLines(hunks: DiffLine[][], original: string, replacement: string): Anchor[] {
  const wanted = original.split("\n").map((text) => text.trimEnd());
  return hunks.flatMap((hunk) => {
    const lines = hunk.filter((line) => line.new);
    return lines
      .filter((_, at) => wanted.every((text, offset) => lines[at + offset]?.text.trimEnd() === text))
      .map(({ new: start = 0 }): Anchor => ({ side: "RIGHT", start, line: start + wanted.length - 1, replacement }));
  });
}

/** Models often quote a line without its indentation, or only the part that changes. */
function partOfLine(hunks: DiffLine[][], line: number | undefined, original: string, suggestion: string) {
  const parts = hunks
    .flat()
    .find((each) => line && each.new === line)
    ?.text.split(original);
  if (!line || parts?.length !== 2 || suggestion.includes("\n") || indentOf(suggestion) !== indentOf(original)) {
    return undefined;
  }
  const [before = "", after = ""] = parts;
  const repeatsTheRest = [before, after].some((rest) => rest.trim().length > 1 && suggestion.includes(rest.trim()));
  if (repeatsTheRest) return undefined;
  return { side: "RIGHT", start: line, line, replacement: before + suggestion + after } satisfies Anchor;
}

/** The text that a suggestion replaces says where it goes, whatever numbers came with it. */
function bySuggestion({ original, suggestion, line, side }: Finding, hunks: DiffLine[][]): Anchor | undefined {
  if (side === "LEFT" || !original?.trim() || suggestion === undefined || suggestion === original) return undefined;
  // Applying a suggestion that was cut or redacted would break the code.
  if (suggestion.length > LONGEST_FINDING || redact(suggestion) !== suggestion) return undefined;
  const matches = wholeLines(hunks, original, suggestion);
  const distance = (match: Anchor) => (line ? Math.max(0, match.start - line, line - match.line) : Infinity);
  const [nearest] = matches.toSorted((a, b) => distance(a) - distance(b));
  if (nearest && distance(nearest) === 0) return nearest;
  const certain = nearest && (matches.length === 1 || distance(nearest) <= NEARBY_LINES);
  return partOfLine(hunks, line, original, suggestion) ?? (certain ? nearest : undefined);
}

function byNumbers({ line, start_line: start, side }: Finding, hunks: DiffLine[][]): Anchor | undefined {
  const hunk = line && hunks.find((lines) => lines.some((each) => numberOn(side, each) === line));
  if (!hunk) return undefined;
  const isRange = start && start < line && hunk.some((each) => numberOn(side, each) === start);
  return { side, start: isRange ? start : line, line };
}

/** Where GitHub will take the finding, given its file's hunks in the whole pull request. */
export const anchorOf = (finding: Finding, hunks: DiffLine[][]) =>
  bySuggestion(finding, hunks) ?? byNumbers(finding, hunks);

/** A review of the latest commits numbers removed lines as of the last review, so they are found by their text. */
export function anchorOfRemoved(text: string | undefined, hunks: DiffLine[][]): Anchor | undefined {
  const [only, ...others] = hunks.flat().filter((line) => line.kind === "-" && line.text === text);
  return only?.old && others.length === 0 ? { side: "LEFT", start: only.old, line: only.old } : undefined;
}
