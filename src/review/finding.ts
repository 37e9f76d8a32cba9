// Review findings as people read them, and as a later review reads them back.

import { marker, type RememberedFinding } from "../github/record.js";
import { firstThatFit, oneLine, paragraphs, plural, shortSha } from "../lib/format.js";
import { code, fenced, plainLine, urlPath } from "../lib/markdown.js";
import { sanitizeMarkdown, visibleText } from "../lib/prose.js";

export interface Finding {
  path: string;
  line?: number;
  start_line?: number;
  side: "LEFT" | "RIGHT";
  severity: "critical" | "major" | "minor" | "nit";
  body: string;
  /** The text that the suggestion replaces. */
  original?: string;
  suggestion?: string;
}

/** The gravest first. */
const LABELS = { critical: "🔴 Critical", major: "🟠 Major", minor: "🟡 Minor", nit: "⚪ Nit" };
const RANKS = Object.keys(LABELS) as Finding["severity"][];

export const bySeverity = (a: Finding, b: Finding) => RANKS.indexOf(a.severity) - RANKS.indexOf(b.severity);

export type SeverityCounts = Record<Finding["severity"], number>;

export const isAtLeast = (least: Finding["severity"], { severity }: Finding) =>
  RANKS.indexOf(severity) <= RANKS.indexOf(least);

/** A record of the first release has no severities. */
export function countBySeverity(findings: Pick<RememberedFinding, "severity">[]): SeverityCounts {
  const countOf = (name: string) => findings.filter(({ severity = "minor" }) => severity === name).length;
  return Object.fromEntries(RANKS.map((name) => [name, countOf(name)])) as SeverityCounts;
}

/** Such as "2 major, 1 minor". Empty if there are none. */
export const countsText = (counts: SeverityCounts) =>
  Object.entries(counts)
    .filter(([, found]) => found > 0)
    .map(([name, found]) => (name === "nit" ? plural(found, name) : `${found} ${name}`))
    .join(", ");

export const LONGEST_FINDING = 20_000;
const GIST_CHARACTERS = 400;

/** What is kept of a finding for later reviews: its words, up to the first code block. */
export const gistOf = (body: string) => oneLine(body.split(/\n[ \t]*(?:```|~~~)/)[0] ?? "", GIST_CHARACTERS);

/** A suggestion that cannot be applied with a click is still worth reading. */
function changeAsText({ original, suggestion }: Finding): string {
  if (suggestion === undefined) return "";
  if (!original) return suggestion && fenced(suggestion);
  const signed = (sign: string, text: string) => (text ? text.split("\n").map((line) => sign + line) : []);
  return fenced([...signed("-", original), ...signed("+", suggestion)].join("\n"), "diff");
}

/** Only a suggestion that was checked against the diff may get GitHub's button. */
const bodyOf = (finding: Finding, most: number) =>
  sanitizeMarkdown(paragraphs(finding.body, changeAsText(finding)), most).replace(
    /(```|~~~)[ \t]*suggestion\b/gi,
    "$1",
  );

/** `replacement` is the checked suggestion for the lines that the comment is on. */
export function inlineComment(finding: Finding, key: string, replacement?: string): string {
  const applies = replacement !== undefined;
  return paragraphs(
    `${marker(`finding ${key}`)}\n**${LABELS[finding.severity]}**`,
    bodyOf(applies ? { ...finding, suggestion: undefined } : finding, LONGEST_FINDING),
    // A block with no line at all deletes, and one with an empty line leaves that line.
    applies && (replacement ? fenced(`${replacement}\n`, "suggestion") : "```suggestion\n```"),
  );
}

const OPEN_FINDING = /^<!-- infer-action:finding (\w+) -->\s*(?:\*\*.*\*\*)?/;

/** The finding in one of the action's inline comments, unless it has been marked as fixed. */
export function readInlineComment(comment: string): Omit<RememberedFinding, "path"> | undefined {
  const [start, key] = OPEN_FINDING.exec(comment) ?? [];
  const severity = RANKS.find((name) => start?.includes(LABELS[name]));
  return start && key ? { key, severity, body: gistOf(visibleText(comment.slice(start.length))) } : undefined;
}

export const markedFixed = (comment: string, commit: string) =>
  comment.replace(
    /^<!-- infer-action:finding (\w+) -->/,
    `${marker("fixed $1")}\n✅ Fixed as of ${shortSha(commit)}.\n`,
  );

/** Where a review's links lead. Removed lines are those of `from`. */
export interface ReviewedRange {
  repoUrl: string;
  from: string;
  head: string;
}

type FindingPlace = Pick<Finding, "path" | "line" | "start_line"> & Partial<Pick<Finding, "side">>;

const linesOf = ({ line, start_line: start }: FindingPlace) =>
  line ? (start && start < line ? [start, line] : [line]) : [];

const placeName = (place: FindingPlace) => code([place.path, linesOf(place).join("-")].filter(Boolean).join(":"));

export function placeLink(place: FindingPlace, { repoUrl, from, head }: ReviewedRange): string {
  const lines = linesOf(place).map((line) => `L${line}`);
  // A rendered file has no lines to point at.
  const fragment =
    lines.length > 0 ? `${/\.(md|rst|csv)$/i.test(place.path) ? "?plain=1" : ""}#${lines.join("-")}` : "";
  return `[${placeName(place)}](${repoUrl}/blob/${place.side === "LEFT" ? from : head}/${urlPath(place.path)}${fragment})`;
}

/** To fit in `most` characters the texts get shorter, then become one line each. Only then are findings left out. */
export function findingList(findings: Finding[], reviewed: ReviewedRange, most: number): string {
  for (let each = LONGEST_FINDING; each > 150; each = Math.floor(each / 2)) {
    const entries = findings.map(
      (finding) => `**${LABELS[finding.severity]}** · ${placeLink(finding, reviewed)}\n\n${bodyOf(finding, each)}`,
    );
    const list = entries.join("\n\n");
    if (list.length <= most) return list;
  }
  const short = findings.map((one) => `- ${LABELS[one.severity]} · ${placeName(one)}: ${plainLine(one.body, 120)}`);
  const lines = firstThatFit(short, most - 100, (line) => line.length + 1);
  const more = findings.length - lines.length;
  return `${lines.join("\n")}\n\nThe job log has them in full${more > 0 ? `, and ${plural(more, "more finding")}` : ""}.`;
}
