// Notebooks, PDFs and web pages as plain text.

import { stripVTControlCharacters } from "node:util";
import { messageOf } from "../../lib/errors.js";
import { clipMiddle, parseJson } from "../../lib/format.js";

type CellText = string | string[];

interface CellOutput {
  text?: CellText;
  traceback?: string[];
  data?: Record<string, CellText>;
}

interface Cell {
  cell_type?: string;
  source?: CellText;
  outputs?: CellOutput[];
}

const OUTPUT_CHARACTERS = 4000;

function cellsOf(path: string, text: string): Cell[] | undefined {
  if (!/\.ipynb$/i.test(path)) return undefined;
  const { cells } = Object(parseJson(text));
  return Array.isArray(cells) ? cells : undefined;
}

export const isNotebook = (path: string, text: string) => cellsOf(path, text) !== undefined;

const joined = (text: CellText = "") => [text].flat().join("");

function outputText({ text, traceback, data = {} }: CellOutput): string {
  const plain = joined(text ?? traceback?.join("\n") ?? data["text/plain"]);
  const others = Object.keys(data).filter((type) => type !== "text/plain");
  const heading = `[Output${others.length > 0 ? `, without its ${others.join(", ")}` : ""}]`;
  return `${heading}\n${clipMiddle(stripVTControlCharacters(plain), OUTPUT_CHARACTERS)}`.trimEnd();
}

/** Nothing unless the file is a valid notebook. One with conflict markers, say, is better read as it is. */
export const notebookText = (path: string, text: string) =>
  cellsOf(path, text)
    ?.flatMap(({ cell_type, source, outputs = [] }, index) => [
      `[Cell ${index + 1}: ${cell_type}]`,
      joined(source),
      ...outputs.map(outputText),
    ])
    .join("\n");

/** Spells a cell's text as this notebook's JSON does, which is mostly as one string for each line. */
export function notebookSpelling(json: string): (text: string) => string {
  const indent = /"source": ?\[(\s*)"/.exec(json)?.[1];
  const between = indent === undefined ? "\\n" : `\\n",${indent}"`;
  return (text) =>
    text
      .split("\n")
      .map((line) => JSON.stringify(line).slice(1, -1))
      .join(between);
}

export const isPdf = (bytes: Buffer) => bytes.toString("latin1", 0, 5) === "%PDF-";

export async function pdfText(bytes: Buffer): Promise<string> {
  const { extractText, getDocumentProxy } = await import("unpdf");
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 }).catch((error) => {
    throw new Error(`The PDF cannot be read: ${messageOf(error)}`);
  });
  const { text: pages } = await extractText(pdf).finally(() => pdf.destroy());
  return pages.map((page, index) => `[Page ${index + 1}${page.trim() ? `]\n${page}` : " has no text.]"}`).join("\n");
}

/** Keeps headings, lists, tables, code and where links lead. */
export async function htmlText(html: string, url: string): Promise<string> {
  const { convert } = await import("html-to-text");
  const pathRewrite = (href: string) => (URL.canParse(href, url) ? new URL(href, url).href : href);
  return convert(html, {
    wordwrap: false,
    limits: { maxDepth: 200 },
    selectors: [
      ...["img", "svg", "nav", "template", "title"].map((selector) => ({ selector, format: "skip" })),
      ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, options: { uppercase: false } })),
      { selector: "a", options: { hideLinkHrefIfSameAsText: true, pathRewrite } },
      { selector: "a[href^='#']", format: "inline" },
      { selector: "tr", format: "block", options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
      ...["td", "th"].map((selector) => ({ selector, format: "inlineSurround", options: { suffix: " | " } })),
    ],
  });
}
