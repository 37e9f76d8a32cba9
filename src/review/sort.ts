// One comment outside the diff fails a whole review, so each finding is placed here first.

import { type ChangedFile, changedFiles, type DiffLine, diffOf } from "../git/diff.js";
import type { Git } from "../git/git.js";
import { linesWithEnds } from "../lib/format.js";
import { redact } from "../lib/redact.js";
import { type EarlierFinding, isRepeat, keyOf, locate } from "./earlier-findings.js";
import { bySeverity, type Finding, LONGEST_FINDING } from "./finding.js";
import type { ReviewScope } from "./state.js";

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
function anchorOfRemoved(text: string | undefined, hunks: DiffLine[][]): Anchor | undefined {
  const [only, ...others] = hunks.flat().filter((line) => line.kind === "-" && line.text === text);
  return only?.old && others.length === 0 ? { side: "LEFT", start: only.old, line: only.old } : undefined;
}

export interface PlacedFinding {
  finding: Finding;
  key: string;
  anchor?: Anchor;
}

interface SortedFindings {
  /** The gravest first. */
  fresh: PlacedFinding[];
  standing: EarlierFinding[];
  fixed: EarlierFinding[];
}

/** Reads each file once. One that the commit lacks has no lines. */
function fileReader(git: Git) {
  const read = new Map<string, string[]>();
  return async (commit: string, path: string) => {
    const name = `${commit}:${path}`;
    const lines = read.get(name) ?? linesWithEnds((await git.attempt(["cat-file", "blob", name])).stdout);
    read.set(name, lines);
    return lines;
  };
}

/** The model may name a file as git's diff does, by its full path, or by the name that it had before. */
function fileNamed(name: string, files: ChangedFile[], workspace: string): ChangedFile {
  const path = name.startsWith(`${workspace}/`) ? name.slice(workspace.length + 1) : name;
  const named = (wanted: string) =>
    files.find((file) => file.path === wanted) ?? files.find((file) => file.oldPath === wanted);
  return named(path) ?? named(path.replace(/^[ab]?\//, "")) ?? { path };
}

/** Places the model's findings in the pull request's diff, and sets them against those of earlier reviews. */
export async function sortFindings(
  git: Git,
  workspace: string,
  { mergeBase, from, head, earlier }: ReviewScope,
  said: { findings?: Finding[]; fixed?: string[] },
): Promise<SortedFindings> {
  const findings = (said.findings ?? []).toSorted(bySeverity);
  const linesOf = fileReader(git);
  const files = findings.length > 0 ? await changedFiles(git, mergeBase, head) : [];
  const named = new Set(findings.map(({ path }) => fileNamed(path, files, workspace)));
  const diffs = await diffOf(
    git,
    mergeBase,
    head,
    files.filter((file) => named.has(file)),
  );

  async function place(given: Finding): Promise<PlacedFinding> {
    const { path, oldPath = path } = fileNamed(given.path, files, workspace);
    const hunks = diffs.find((diff) => diff.path === path)?.hunks ?? [];
    const deleted = hunks.length > 0 && hunks.flat().every((line) => line.kind === "-");
    const finding: Finding = { ...given, path, side: deleted ? "LEFT" : given.side };
    if (finding.side === "LEFT") {
      const before = await linesOf(from, from === mergeBase ? oldPath : path);
      const text = before[(finding.line ?? 0) - 1]?.replace(/\r?\n$/, "");
      const anchor = from === mergeBase ? anchorOf(finding, hunks) : anchorOfRemoved(text, hunks);
      return { finding, key: keyOf(path, text), anchor };
    }
    const anchor = anchorOf(finding, hunks);
    if (anchor?.replacement !== undefined) Object.assign(finding, { start_line: anchor.start, line: anchor.line });
    return { finding, key: keyOf(path, (await linesOf(head, path))[(finding.line ?? 0) - 1]), anchor };
  }

  const known: EarlierFinding[] = [];
  for (const one of earlier) known.push(locate(one, await linesOf(head, one.path)));
  const repeated = new Set<EarlierFinding>();
  const fresh = new Map<string, PlacedFinding>();
  for (const given of findings) {
    const placed = await place(given);
    const { path, line, side, body } = placed.finding;
    const identity = JSON.stringify([path, line, side, body]);
    const original = known.find((one) => isRepeat({ key: placed.key, path, line, body }, one));
    if (original) repeated.add(original);
    else if (!fresh.has(identity)) fresh.set(identity, placed);
  }

  const open = known.filter((one) => !one.resolved);
  const isFixed = (one: EarlierFinding) => said.fixed?.includes(one.id) && !repeated.has(one);
  return { fresh: [...fresh.values()], standing: open.filter((one) => !isFixed(one)), fixed: open.filter(isFixed) };
}
