// Markdown that others wrote: which of it is prose, which is code, and which is hidden from a reader.
import { randomBytes } from "node:crypto";
import { type Node, Parser } from "commonmark";
import { firstCharacters, paragraphs } from "./format.js";

const INVISIBLE = /[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;
const HTML_COMMENT = /<!--[\s\S]*?(?:-->|$)/g;
const QUOTING_TAG = /^<(\/?)(?:code|pre|blockquote|kbd|tt|samp)\b/i;

const normalized = (markdown: string) => markdown.replace(/\r\n?/g, "\n");

function* nodesOf(markdown: string, unopened: string[] = []): Generator<Node> {
  const walker = new Parser().parse(markdown).walker();
  for (let step = walker.next(); step; step = walker.next()) {
    if (!step.entering) continue;
    if (unopened.includes(step.node.type)) walker.resumeAt(step.node, false);
    yield step.node;
  }
}

/** What the writer says in their own voice: code, quotations and images become `…`. Each block starts a line. */
export function proseOf(markdown: string): string {
  let prose = "";
  let quoting = 0;
  for (const { type, literal } of nodesOf(markdown.replace(INVISIBLE, ""), ["block_quote", "image"])) {
    if (type.startsWith("html")) {
      for (const piece of (literal ?? "").replace(HTML_COMMENT, " ").split(/(<[^<>]*>)/)) {
        const tag = QUOTING_TAG.exec(piece);
        if (tag) quoting = Math.max(0, quoting + (tag[1] ? -1 : 1));
        prose += quoting > 0 || piece.startsWith("<") ? " " : piece;
      }
    } else if (type === "text") prose += quoting > 0 ? "" : literal;
    else if (type === "code") prose += " … ";
    else if (["code_block", "block_quote", "image"].includes(type)) prose += "\n…\n";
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
  return [...nodesOf(markdown, ["block_quote"])]
    .filter((node) => node.type === "code_block")
    .map(({ info, literal, sourcepos: [from, to] }) => ({
      info: info ?? "",
      text: literal ?? "",
      start: from[0] - 1,
      end: to[0],
    }));
}

/** The lines before the block keep their numbers. */
export function withoutBlock(markdown: string, { start, end }: Fence): string {
  const lines = normalized(markdown).split("\n");
  return paragraphs(lines.slice(0, start).join("\n").trimEnd(), lines.slice(end).join("\n").trim());
}

/**
 * The node that each match lies in, by the match's offset. The parser gives no positions within a paragraph, so `tag`
 * puts a unique word in each match, in a way that leaves the structure as it is.
 */
function nodesAt(markdown: string, pattern: RegExp, tag: (found: string, word: string) => string) {
  const nonce = `q${randomBytes(4).toString("hex")}`;
  const tagged = markdown.replace(pattern, (found: string, offset: number) => tag(found, `${nonce}${offset}q`));
  const places = new Map<number, { type: string; endsComment: boolean }>();
  for (const { type, literal } of tagged === markdown ? [] : nodesOf(tagged)) {
    const lastEnd = literal?.lastIndexOf("-->") ?? -1;
    for (const word of literal?.matchAll(new RegExp(`${nonce}(\\d+)q`, "g")) ?? []) {
      places.set(Number(word[1]), { type, endsComment: lastEnd > word.index });
    }
  }
  return places;
}

function withoutComments(markdown: string): string {
  let shown = "";
  let from = 0;
  for (const [offset, { type, endsComment }] of nodesAt(markdown, /<!--(?!-?>)/g, (found, word) => found + word)) {
    if (offset < from || !type.startsWith("html")) continue;
    shown += markdown.slice(from, offset);
    from = endsComment ? markdown.indexOf("-->", offset) + 3 : markdown.length;
  }
  return shown + markdown.slice(from);
}

const LINK_DEFINITION = /^ {0,3}\[[^[\]\n^]+\]:.*$/gm;

/** A definition that no link uses is Markdown's own kind of comment. */
function withoutUnusedLinks(markdown: string): string {
  const labelsIn = (text: string) => text.toLowerCase().match(/\[[^[\]]+\]/g) ?? [];
  const used = new Set(labelsIn(markdown.replace(LINK_DEFINITION, "")));
  const shown = nodesAt(markdown, LINK_DEFINITION, (line, word) => line.replace("[", `[${word}`));
  return markdown.replace(LINK_DEFINITION, (line: string, offset: number) =>
    shown.has(offset) || used.has(labelsIn(line)[0] ?? "") ? line : "",
  );
}

/** The text without what GitHub does not show. */
export const visibleText = (markdown: string) =>
  withoutUnusedLinks(withoutComments(normalized(markdown)))
    .replace(INVISIBLE, "")
    .trim();

/** Closes a fence or a `<details>` left open, which would swallow whatever we put after it. */
function closed(markdown: string): string {
  const lines = `${markdown}\n\nend`.split("\n");
  let fence: string | undefined;
  let open = 0;
  for (const { type, literal, sourcepos } of nodesOf(lines.join("\n"))) {
    if (type === "code_block" && sourcepos[1][0] === lines.length) {
      [fence] = /`{3,}|~{3,}/.exec(lines[sourcepos[0][0] - 1] ?? "") ?? [];
    }
    for (const [, slash] of (type.startsWith("html") && literal?.matchAll(/<details\b|<(\/)details\s*>/gi)) || []) {
      open = Math.max(0, open + (slash ? -1 : 1));
    }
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
  const places = nodesAt(markdown, RISKY, (found, word) => harmless(found) + word);
  return markdown
    .replace(RISKY, (found: string, offset: number) => {
      const type = places.get(offset)?.type;
      // HTML at the start of a line ends a code span.
      const inSpan = type === "code" && !/\n[\s>]*$/.test(markdown.slice(Math.max(0, offset - 40), offset));
      return inSpan || type === "code_block" ? found : harmless(found);
    })
    .replaceAll("<!-- infer-action", "<!-- \u2060infer-action");
}

/** The model's Markdown, fit to post: it pings no one, closes no issue, forges no marker and stays in its place. */
export function sanitizeMarkdown(markdown: string, most: number, whenCut = "*(cut short)*"): string {
  const whole = normalized(markdown);
  let kept = firstCharacters(whole, most);
  let safe = defused(kept);
  while (safe.length > Math.max(0, most)) {
    kept = firstCharacters(kept, Math.floor((kept.length * most) / safe.length));
    safe = defused(kept);
  }
  return kept === whole ? closed(safe) : `${closed(safe)}\n\n${whenCut}`;
}
