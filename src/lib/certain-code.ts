// Where GitHub is certain to show code. Its parser knows tables, footnotes and bare URLs, and differs from ours in
// corners, so a text can be code to one and markup to the other. Only what cannot be read in two ways counts here.
import type { Token } from "markdown-it";
import { blocksOf, isCodeBlock } from "./markdown-parser.js";

export const CODE_SPAN = /(?<![`\\])(`{1,3})(?!`).+?(?<!`)\1(?!`)/g;

const BLANK = /^[ \t]*$/;
const CONTAINER_MARKS = /^[\s>*+\d.)-]*/;
const WHOLE_COMMENT = /^<!-- (?:(?!--).)* -->$/;
const COMMON_BLOCK_TAG = /^<\/?(?:details|summary|div|p|table|tr|td|th|ul|ol|li|h[1-6])[ >]/;
/** These blocks go on past an empty line. */
const LONG_HTML = /^<(?:[!?]|pre|script|style|textarea)/i;
/** The parsers differ on a `>` that is indented or has a tab beside it. */
const ODD_QUOTE = /^[ >]*(?: {4}>|\t[ \t]*>|>\t)/;

const quoteDepth = (line = "") => CONTAINER_MARKS.exec(line)?.[0].split(">").length ?? 0;

const isTableRule = (line = "") => /^[\s>|:-]+$/.test(line) && line.includes("-") && /[|:]/.test(line);

/** Nothing on the line can take a backtick away from its span, or pair one with a later line's. */
function hasPlainSpans(line: string, inTable: boolean): boolean {
  const rest = line.replace(CODE_SPAN, (span) => (inTable && span.includes("|") ? "`" : "\0"));
  const endsUrl = /\0(?<=(?::\/\/|www\.)[^ \t\0]*\0)/i.test(rest);
  return !endsUrl && !/`|\]\[|\[\^|<(?!br>)[^\s]|\]\((?![^\s()\0"'<\\\]]*\))/.test(rest);
}

/** A fence at the margin, after an empty line, ends whatever was open, however that was read. */
const standsAlone = (block: Token, lines: string[], at: number) =>
  block.type === "fence" && lines[at]?.startsWith(block.markup) && BLANK.test(lines[at - 1] ?? "");

/** For each line: whether all of it is certain to be code, or its code spans are, or nothing is. */
export function certainCode(markdown: string): ("all" | "spans" | undefined)[] {
  const lines = markdown.split("\n");
  const blocks = blocksOf(markdown);
  const codeAt = new Map(blocks.filter(isCodeBlock).map((block) => [block.map?.[0], block]));
  const tooDeep = blocks.find(({ type, info }) => type === "inline" && info)?.map?.[0];
  const certain: ("all" | "spans" | undefined)[] = [];
  // So far, both parsers see the same blocks.
  let agreed = true;
  // These two last until an empty line. `table` is what its rows start with.
  let plainSpans = true;
  let table: string | undefined;
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at] ?? "";
    const block = codeAt.get(at);
    const mayContinueQuote = !BLANK.test(line) && quoteDepth(line) < quoteDepth(lines[at - 1]);
    if (at === tooDeep || ODD_QUOTE.test(line) || mayContinueQuote) agreed = false;
    if (table !== undefined && !BLANK.test(line) && !(table && line.startsWith(table))) agreed = false;
    if (block && (agreed || standsAlone(block, lines, at))) {
      const end = block.map?.[1] ?? at + 1;
      if (block.level > 0 && lines.slice(at, end).some((inner) => ODD_QUOTE.test(inner))) break;
      for (; at < end; at++) certain[at] = "all";
      [at, plainSpans, table] = [end - 1, true, undefined];
      continue;
    }
    if (BLANK.test(line)) [plainSpans, table] = [true, undefined];
    if (WHOLE_COMMENT.test(line)) continue;
    const start = line.replace(CONTAINER_MARKS, "");
    const isHtml = /^<\/?[a-z]/i.test(start);
    const isEmptyItem = start === "" && /(?:(?<![^\s>])[-*+]|\d[.)])$/.test(line.trimEnd());
    if (line.includes("]:") || isEmptyItem || (isHtml && !COMMON_BLOCK_TAG.test(start))) agreed = false;
    if (LONG_HTML.test(start) || (!agreed && /^(?:```|~~~)/.test(start))) break;
    if (isTableRule(line)) table ??= /^[ >]*\|/.exec(line)?.[0] ?? "";
    plainSpans &&= !isHtml && hasPlainSpans(line, table !== undefined || isTableRule(lines[at + 1]));
    if (plainSpans) certain[at] = "spans";
  }
  return certain;
}
