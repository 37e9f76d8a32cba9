// The one Markdown parser. Anyone can write a comment, so its time must be linear in any text.
import MarkdownIt, { type Token } from "markdown-it";

/** The cost of each line and each bracket grows with this. A list takes two levels. */
const DEEPEST = 20;

// No tables: the parser fills short rows up, so a small text could make millions of cells.
const parser = new MarkdownIt("commonmark", { maxNesting: DEEPEST + 2 });
// Nothing is served from here, so each link stays as it is written.
parser.validateLink = () => true;
parser.normalizeLink = parser.normalizeLinkText = (url) => url;

// At its nesting limit the parser would drop the rest of the text, so deeper lines are read as plain ones.
parser.block.ruler.before("code", "too_deep", (state, line) => {
  if (state.level < DEEPEST) return false;
  const content = state.getLines(line, line + 1, state.blkIndent, false);
  Object.assign(state.push("inline", "", 0), { content, map: [line, line + 1], children: [], info: "too deep" });
  state.line = line + 1;
  return true;
});

// Each quotation looks ahead through all the lines that may continue it without a `>`, which is quadratic. After this
// many looks, such a line ends the quotation.
const MOST_LAZY_LINES = 5000;
parser.block.ruler.before(
  "code",
  "too_lazy",
  ({ env }, _start, _end, lookingAhead) => {
    if (!lookingAhead) return false;
    env.lazyLines = Number(env.lazyLines ?? 0) + 1;
    return Number(env.lazyLines) > MOST_LAZY_LINES;
  },
  { alt: ["blockquote"] },
);

export const withUnixLineEnds = (markdown: string) => markdown.replace(/\r\n?/g, "\n");

/** The blocks alone, which is the cheap part. The text must have Unix line ends. */
export function blocksOf(markdown: string): Token[] {
  const blocks: Token[] = [];
  parser.block.parse(markdown, parser, {}, blocks);
  return blocks;
}

/** Blocks, with the pieces of each paragraph in its place. An image keeps its description as its children. */
export const tokensOf = (markdown: string) =>
  parser.parse(markdown, {}).flatMap((token) => (token.type === "inline" && token.children) || token);

export const isCodeBlock = ({ type }: Token) => type === "fence" || type === "code_block";

export function outsideQuotes(tokens: Token[]): Token[] {
  let depth = 0;
  return tokens.filter(({ tag, nesting }) => {
    const before = depth;
    if (tag === "blockquote") depth += nesting;
    return before === 0;
  });
}
