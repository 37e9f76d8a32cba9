// GitHub fetches each image in a post, so an image's URL could carry data to any host without a click.

import type { Token } from "markdown-it";
import { blocksOf, isCodeBlock, withUnixLineEnds } from "./markdown-parser.js";
import { redact } from "./redact.js";

const URL_TEXT = String.raw`[\w./:%?=&~+-]+`;
const ATTRIBUTE = String.raw` +(?:alt|title|width|height|align)=(?:"[^"<>|\n]*"|\d+)`;

/** Images in forms so plain that they can be read in one way only. Each captures its URL. */
const PLAIN_IMAGE = [
  String.raw`!\[(?:[^[\]\\<|\x60\n]|\\[^\n|]){0,300}\]\((${URL_TEXT})(?: "[\w .,-]*")?\)`,
  `<(?:img|video)(?:${ATTRIBUTE})* +src="(${URL_TEXT})"(?:${ATTRIBUTE})* */?>`,
].join("|");

/** The start of whatever can load something. GitHub drops most of these tags, but that is not ours to rely on. */
const LOADER = [
  String.raw`!\[`,
  String.raw`<(?=(?:img|image|picture|source|video|audio|track|svg|object|embed|iframe|input|link|style)\b)`,
  String.raw`(?<=[\s"'/])(?:style|background)(?==)`,
].join("|");

/** Pages that serve a file. Others, such as the login, can redirect to any host. */
const FILE_PAGE =
  /^\/(?:user-attachments|storage|[\w-]+\/[\w.-]+\/(?:blob|raw|assets|actions|workflows|releases))\/|^\/[\w-]+\.png$/;
const FILE_HOST = /^https:\/\/(?:raw|avatars|(?:private-)?user-images)\.githubusercontent\.com\//;

function isOwnImage(url: string, serverUrl: string): boolean {
  if (!/^\/|:|\.\.|%2e/i.test(url)) return true;
  if (!url.startsWith(`${serverUrl}/`)) return serverUrl === "https://github.com" && FILE_HOST.test(url);
  return FILE_PAGE.test(new URL(url).pathname);
}

const LOADERS = new RegExp(`(?:(?=${PLAIN_IMAGE})|)(?:${LOADER})`, "gi");

/** An invisible joiner breaks the markup in the same way in prose, code and HTML, and leaves it readable. */
const broken = (found: string) => `${found[0]}\u2060${found.slice(1)}`;

/** GitHub draws a Mermaid block, so one that names an image is shown as code. */
function withoutImageDiagrams(markdown: string): string[] {
  const lines = markdown.split("\n");
  for (const { info, content, map } of /mermaid/i.test(markdown) ? blocksOf(markdown) : []) {
    if (!map || !/mermaid/i.test(info) || !/\bimg\b|<image|url\(|@import|!\[/i.test(content)) continue;
    lines[map[0]] = lines[map[0]]?.replace(/mermaid/i, "text") ?? "";
  }
  return lines;
}

/** Shows each image from outside the GitHub server as a link or as text. Code stays as it is. */
export function withoutOutsideImages(markdown: string, serverUrl: string): string {
  const defuse = (text: string, asLinks = false) =>
    text.replace(LOADERS, (found: string, inMarkdown: string | undefined, inHtml: string | undefined, at: number) => {
      const url = inMarkdown ?? inHtml;
      if (url && isOwnImage(url, serverUrl)) return found;
      if (!asLinks || !inMarkdown || /[!\\]/.test(text[at - 1] ?? "")) return broken(found);
      return text[at + 2] === "]" ? "[image" : "[";
    });
  function aroundSpans(line: string): string {
    const spans = line.match(CODE_SPAN) ?? [];
    const between = line.split(CODE_SPAN).filter((_, index) => index % 2 === 0);
    return between.map((text, index) => defuse(text, true) + (spans[index] ?? "")).join("");
  }

  const lines = withoutImageDiagrams(withUnixLineEnds(markdown));
  const defused = lines.map((line) => defuse(line));
  // Breaking a tag can change the blocks around it, so it is the result that is parsed.
  const certain = defused.some((line, at) => line !== lines[at]) ? certainCode(defused.join("\n")) : [];
  // The line ends stay, as those in a suggestion are part of the change.
  const ends = markdown.match(/\r\n?|\n/g) ?? [];
  return lines
    .map((line, at) => (certain[at] === "all" ? line : certain[at] === "spans" ? aroundSpans(line) : defused[at]))
    .map((line, at) => line + (ends[at] ?? ""))
    .join("");
}

/** Text that is safe to post. A mask can change how Markdown is read, so the images come second. */
export const asPostable = (markdown: string, serverUrl: string) => withoutOutsideImages(redact(markdown), serverUrl);

// Where GitHub is certain to show code. Its parser knows tables, footnotes and bare URLs, and differs from ours in
// corners, so a text can be code to one and markup to the other. Only what cannot be read in two ways counts here.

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
