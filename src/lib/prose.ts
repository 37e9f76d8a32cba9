// Markdown that others wrote: which of it is prose, which is code, and which is hidden from a reader.

import { randomBytes } from "node:crypto";
import type { Token } from "markdown-it";
import { firstCharacters, paragraphs } from "./format.js";
import { blocksOf, isCodeBlock, outsideQuotes, tokensOf, withUnixLineEnds } from "./markdown-parser.js";

const INVISIBLE = /[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;
const HTML_COMMENT = /<!--[\s\S]*?(?:-->|$)/g;
const QUOTING_TAG = /^<(\/?)(?:code|pre|blockquote|kbd|tt|samp)\b/i;

/** What the writer says in their own voice: code, quotations and images become `…`. Each block starts a line. */
export function proseOf(markdown: string): string {
  let prose = "";
  let quoting = 0;
  for (const token of outsideQuotes(tokensOf(markdown.replace(INVISIBLE, "")))) {
    const { type, content, block, nesting } = token;
    if (type.startsWith("html")) {
      for (const piece of content.replace(HTML_COMMENT, " ").split(/(<[^<>]*>)/)) {
        const tag = QUOTING_TAG.exec(piece);
        if (tag) quoting = Math.max(0, quoting + (tag[1] ? -1 : 1));
        prose += quoting > 0 || piece.startsWith("<") ? " " : piece;
      }
    } else if (type === "text") prose += quoting > 0 ? "" : content;
    else if (type === "code_inline") prose += " … ";
    else if (isCodeBlock(token) || type === "blockquote_open" || type === "image") prose += "\n…\n";
    else if (block ? nesting >= 0 : type.endsWith("break")) prose += "\n";
  }
  return prose;
}

export interface Fence {
  info: string;
  text: string;
  /** Its lines in the document, counted from 0, the end exclusive. */
  start: number;
  end: number;
}

export function codeBlocksOf(markdown: string): Fence[] {
  return outsideQuotes(blocksOf(withUnixLineEnds(markdown)))
    .filter(isCodeBlock)
    .map(({ info, content, map }) => ({ info: info.trim(), text: content, start: map?.[0] ?? 0, end: map?.[1] ?? 0 }));
}

/** `blocks` are in the order of the text. */
export function withoutBlocks(markdown: string, blocks: Fence[]): string {
  const lines = withUnixLineEnds(markdown).split("\n");
  const between = (from?: number, to?: number) => lines.slice(from, to).join("\n");
  const after = blocks.map(({ end }, index) => between(end, blocks[index + 1]?.start).trim());
  return paragraphs(between(0, blocks[0]?.start).trimEnd(), after.filter(Boolean).join("\n\n"));
}

/**
 * The token that each match lies in, by the match's offset. The parser gives no positions within a paragraph, so `tag`
 * puts a unique word in each match, in a way that leaves the structure as it is.
 */
function tokensAt(markdown: string, pattern: RegExp, tag: (found: string, word: string) => string) {
  const nonce = `q${randomBytes(4).toString("hex")}`;
  const word = new RegExp(`${nonce}(\\d+)q`, "g");
  const tagged = markdown.replace(pattern, (found: string, offset: number) => tag(found, `${nonce}${offset}q`));
  const places = new Map<number, { token: Token; endsComment: boolean }>();
  for (const token of tagged === markdown ? [] : tokensOf(tagged)) {
    if (!token.content.includes(nonce)) continue;
    const lastEnd = token.content.lastIndexOf("-->");
    for (const { 1: offset, index } of token.content.matchAll(word)) {
      places.set(Number(offset), { token, endsComment: lastEnd > index });
    }
  }
  return places;
}

function withoutComments(markdown: string): string {
  let shown = "";
  let from = 0;
  for (const [offset, { token, endsComment }] of tokensAt(markdown, /<!--(?!-?>)/g, (found, word) => found + word)) {
    if (offset < from || !token.type.startsWith("html")) continue;
    // Between two tags it is likely part of an example, which would read as another without it.
    const isInExample =
      token.type === "html_inline" && /<\w+>[^<\n]{0,40}$/.test(markdown.slice(Math.max(from, offset - 80), offset));
    shown += markdown.slice(from, offset) + (isInExample ? "<!-- … -->" : "");
    from = endsComment ? markdown.indexOf("-->", offset) + 3 : markdown.length;
  }
  return shown + markdown.slice(from);
}

const LINK_DEFINITION = /^ {0,3}\[[^[\]\n^]+\]:.*$/gm;

/** A definition that no link uses is Markdown's own kind of comment. */
function withoutUnusedLinks(markdown: string): string {
  const labelsIn = (text: string) => text.toLowerCase().match(/\[[^[\]]+\]/g) ?? [];
  const used = new Set(labelsIn(markdown.replace(LINK_DEFINITION, "")));
  const shown = tokensAt(markdown, LINK_DEFINITION, (line, word) => line.replace("[", `[${word}`));
  return markdown.replace(LINK_DEFINITION, (line: string, offset: number) =>
    shown.has(offset) || used.has(labelsIn(line)[0] ?? "") ? line : "",
  );
}

/** The text without what GitHub does not show. */
export const visibleText = (markdown: string) =>
  withoutUnusedLinks(withoutComments(withUnixLineEnds(markdown)))
    .replace(INVISIBLE, "")
    .trim();

/** Closes a fence or a `<details>` left open, which would swallow whatever we put after it. */
function closed(markdown: string): string {
  const tokens = tokensOf(`${markdown}\n\nend`);
  const fence = tokens.at(-1)?.type === "fence" && tokens.at(-1)?.markup;
  let open = 0;
  for (const { content } of tokens.filter(({ type }) => type.startsWith("html"))) {
    for (const [, slash] of content.matchAll(/<details\b|<(\/)details\s*>/gi))
      open = Math.max(0, open + (slash ? -1 : 1));
  }
  return (fence ? `${markdown}\n${fence}` : markdown) + "\n\n</details>".repeat(Math.min(open, 10));
}

const RISKY = new RegExp(
  [
    String.raw`<(?=[!?]|(?:script|style|textarea|pre)\b)`,
    String.raw`(?<![a-z\d/])@(?=\w)`,
    String.raw`\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?=:? +(?:[\w./-]{0,100}#\d|GH-\d|https?:))`,
  ].join("|"),
  "gi",
);

function defused(markdown: string): string {
  const harmless = (found: string) => (found === "<" ? "&lt;" : `${found}\u2060`);
  const places = tokensAt(markdown, RISKY, (found, word) => harmless(found) + word);
  return markdown
    .replace(RISKY, (found: string, offset: number) => {
      const token = places.get(offset)?.token;
      // HTML at the start of a line ends a code span.
      const inSpan =
        token?.type === "code_inline" && !/\n[\s>]*$/.test(markdown.slice(Math.max(0, offset - 40), offset));
      return inSpan || (token && isCodeBlock(token)) ? found : harmless(found);
    })
    .replaceAll("<!-- infer-action", "<!-- \u2060infer-action");
}

/** The model's Markdown, fit to post: it pings no one, closes no issue, forges no marker and stays in its place. */
export function sanitizeMarkdown(markdown: string, most: number, whenCut = "*(cut short)*"): string {
  const whole = withUnixLineEnds(markdown);
  let kept = firstCharacters(whole, most);
  let safe = defused(kept);
  while (safe.length > Math.max(0, most)) {
    kept = firstCharacters(kept, Math.floor((kept.length * most) / safe.length));
    safe = defused(kept);
  }
  return kept === whole ? closed(safe) : `${closed(safe)}\n\n${whenCut}`;
}

/** Headings as bold lines, for a place as narrow as a line thread. */
export function withoutHeadings(markdown: string): string {
  const lines = withUnixLineEnds(markdown).split("\n");
  const blocks = blocksOf(lines.join("\n"));
  for (const [index, { type, map, level }] of blocks.entries()) {
    if (type !== "heading_open" || !map || level > 0) continue;
    lines.fill("", ...map)[map[0]] = `\n**${blocks[index + 1]?.content.replaceAll("**", "")}**\n`;
  }
  return lines.join("\n").trimStart();
}
