// Markdown that others wrote: which of it is prose, which is code, and which is hidden from a reader.
import { type Node, Parser } from "commonmark";
import { headOf } from "./format.js";

const INVISIBLE = /[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;
const HTML_COMMENT = /<!--[\s\S]*?(?:-->|$)/g;
const QUOTING_TAG = /^<(\/?)(?:code|pre|blockquote|kbd|tt|samp)\b/i;
const CODE_SPAN = /(?<![`\\])(`{1,8})(?!`)(?:(?!\n\n)[\s\S]){1,2000}?(?<!`)\1(?!`)/g;

const normalized = (markdown: string) => markdown.replace(/\r\n?/g, "\n");

function* nodesOf(markdown: string): Generator<Node> {
  const walker = new Parser().parse(markdown).walker();
  for (let step = walker.next(); step; step = walker.next()) {
    if (!step.entering) continue;
    if (step.node.type === "block_quote") walker.resumeAt(step.node, false);
    yield step.node;
  }
}

/** What the writer says in their own voice: no code, quotation or HTML comment. Each block starts a line. */
export function proseOf(markdown: string): string {
  let prose = "";
  let quoting = 0;
  for (const { type, literal } of nodesOf(markdown.replace(INVISIBLE, ""))) {
    if (type === "html_block" || type === "html_inline") {
      for (const piece of (literal ?? "").replace(HTML_COMMENT, " ").split(/(<[^<>]*>)/)) {
        const tag = QUOTING_TAG.exec(piece);
        if (tag) quoting = Math.max(0, quoting + (tag[1] ? -1 : 1));
        prose += quoting > 0 || piece.startsWith("<") ? " " : piece;
      }
    } else if (type === "text") prose += quoting > 0 ? "" : literal;
    else if (type === "code") prose += " … ";
    else if (!["emph", "strong", "link"].includes(type)) prose += "\n";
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
  return [...nodesOf(markdown)]
    .filter((node) => node.type === "code_block")
    .map(({ info, literal, sourcepos: [from, to] }) => ({
      info: info ?? "",
      text: literal ?? "",
      start: from[0] - 1,
      end: to[0],
    }));
}

export function replaceBlock(markdown: string, { start, end }: Fence, replacement = ""): string {
  return normalized(markdown)
    .split("\n")
    .toSpliced(start, end - start, replacement)
    .join("\n")
    .trim();
}

/** Applies `change` to the text between code blocks and code spans. */
function outsideCode(markdown: string, change: (text: string) => string, kept = CODE_SPAN): string {
  const lines = normalized(markdown).split("\n");
  const pieces: string[] = [];
  let next = 0;
  const addProse = (end: number) => {
    if (end <= next) return;
    const text = lines.slice(next, end).join("\n");
    let changed = "";
    let from = 0;
    for (const span of text.matchAll(kept)) {
      changed += change(text.slice(from, span.index)) + (span[0].startsWith("`") ? span[0] : "");
      from = span.index + span[0].length;
    }
    pieces.push(changed + change(text.slice(from)));
  };
  for (const block of codeBlocksOf(markdown)) {
    addProse(block.start);
    pieces.push(lines.slice(block.start, block.end).join("\n"));
    next = block.end;
  }
  addProse(lines.length);
  return pieces.join("\n");
}

// Whichever starts first wins, so that a comment cannot hide behind the backticks that it holds.
const SPAN_OR_COMMENT = new RegExp(`${CODE_SPAN.source}|${HTML_COMMENT.source}`, "g");
const LINK_DEFINITION = /^ {0,3}\[[^\]\n^]*\]:[ \t]*(?:#|<>)[^\n]*$/gm;

/** The text without what GitHub does not show. */
export function visibleText(markdown: string): string {
  const shown = markdown.replace(INVISIBLE, "");
  if (!shown.includes("<!--") && !shown.includes("]:")) return normalized(shown).trim();
  return outsideCode(shown, (text) => text.replace(LINK_DEFINITION, ""), SPAN_OR_COMMENT).trim();
}

/** Closes a fence or a `<details>` left open, which would swallow whatever we put after it. */
function closed(markdown: string): string {
  const probe = `${markdown}\n\nend`;
  const last = codeBlocksOf(probe).at(-1);
  const lines = probe.split("\n");
  const fence = last?.end === lines.length ? /`{3,}|~{3,}/.exec(lines[last.start] ?? "")?.[0] : undefined;
  let open = 0;
  outsideCode(markdown, (text) => {
    for (const [, slash] of text.matchAll(/<(\/?)details\b/gi)) open = Math.max(0, open + (slash ? -1 : 1));
    return text;
  });
  return (fence ? `${markdown}\n${fence}` : markdown) + "\n\n</details>".repeat(Math.min(open, 10));
}

/** The model's Markdown, fit to post: it pings no one, closes no issue, forges no marker and stays in its place. */
export function tamed(markdown: string, most: number, whenCut = "*(cut short)*"): string {
  const safe = outsideCode(headOf(markdown, most + 1), (text) =>
    text
      .replace(/<(?=[!?]|(?:script|style|textarea|pre)\b)/gi, "&lt;")
      .replace(/(?<![\w/])@(?=\w)/g, "@\u2060")
      .replace(/\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?=:? +(?:[\w./-]{0,100}#\d|GH-\d|https?:))/gi, "$1\u2060"),
  ).replaceAll("<!-- infer-action", "<!-- \u2060infer-action");
  return safe.length <= most ? closed(safe) : `${closed(headOf(safe, most))}\n\n${whenCut}`;
}
