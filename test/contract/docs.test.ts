import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Node, Parser } from "commonmark";
import ts from "typescript";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { INPUTS, readConfig } from "../../src/config/config.js";
import { PROJECT, sourcesIn } from "../support/sources.js";

const read = (path: string) => readFileSync(join(PROJECT, path), "utf8");
const PAGES = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(PROJECT, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];

function nodesIn(root: Node) {
  const nodes: Node[] = [];
  const walker = root.walker();
  for (let step = walker.next(); step; step = walker.next()) if (step.entering) nodes.push(step.node);
  return nodes;
}

const nodesOf = (page: string, ...types: string[]) =>
  nodesIn(new Parser().parse(read(page))).filter(({ type }) => types.includes(type));

/** The anchor that GitHub gives a heading. */
const anchorOf = (heading: Node) =>
  nodesIn(heading)
    .map(({ literal }) => literal ?? "")
    .join("")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_ -]/gu, "")
    .replaceAll(" ", "-");

function resolves(page: string, link: string) {
  const [path, anchor] = decodeURI(link).split("#");
  const target = path ? join(dirname(page), path) : page;
  return existsSync(join(PROJECT, target)) && (!anchor || nodesOf(target, "heading").map(anchorOf).includes(anchor));
}

test.each(PAGES)("the relative links and anchors in %s resolve", (page) => {
  const links = nodesOf(page, "link", "image").map(({ destination }) => destination ?? "");
  expect(links.filter((link) => !/^\w+:/.test(link) && !resolves(page, link))).toEqual([]);
});

test("the README links every page", () => {
  const linked = nodesOf("README.md", "link").map(({ destination }) => destination);
  expect(PAGES.filter((page) => page.startsWith("docs/") && !linked.includes(page))).toEqual([]);
});

/** The `with:` blocks of this action's steps, however much of the workflow stands around them. */
function inputBlocksIn(value) {
  if (typeof value !== "object" || value === null) return [];
  const isOurs = value.with && (value.uses ?? "/infer-action@").includes("/infer-action@");
  return isOurs ? [value.with] : Object.values(value).flatMap(inputBlocksIn);
}

test("each `with:` block in the manual has only real inputs, with valid values", () => {
  const snippets = PAGES.flatMap((page) => nodesOf(page, "code_block")).filter(({ info }) => info === "yaml");
  const blocks = snippets.flatMap(({ literal }) => inputBlocksIn(parse(literal ?? "")));
  expect(blocks.length).toBeGreaterThan(0);
  for (const block of blocks) {
    expect(Object.keys(INPUTS)).toEqual(expect.arrayContaining(Object.keys(block)));
    const variables = Object.entries({ model: "a/b", ...block })
      // Only the runner can fill in an expression.
      .filter(([, value]) => !String(value).startsWith("${{"))
      .map(([name, value]) => [`INPUT_${name.toUpperCase()}`, String(value)]);
    expect([...readConfig(Object.fromEntries(variables)).faults.values()]).toEqual([]);
  }
});

test.each(["CONTRIBUTING.md", "docs/architecture.md"])("the files that %s names exist", (page) => {
  const paths = nodesOf(page, "code").flatMap(({ literal }) => /^[\w-]+\/[\w./-]+\.ts$/.exec(literal ?? "") ?? []);
  expect(paths.length).toBeGreaterThan(0);
  expect(paths.filter((path) => !["", "src"].some((root) => existsSync(join(PROJECT, root, path))))).toEqual([]);
});

/** A file's strings, with … for each substitution. Its comments are not among them. */
function stringsIn(source: string) {
  const strings: string[] = [];
  function visit(node: ts.Node) {
    if (ts.isStringLiteralLike(node)) strings.push(node.text);
    if (ts.isTemplateExpression(node)) {
      strings.push([node.head, ...node.templateSpans.map(({ literal }) => literal)].map(({ text }) => text).join("…"));
    }
    ts.forEachChild(node, visit);
  }
  visit(ts.createSourceFile("source.ts", source, ts.ScriptTarget.Latest));
  return strings;
}

test("each message that the troubleshooting page quotes is in the source", () => {
  const firstCells = read("docs/troubleshooting.md").match(/(?<=^\| )(?!Message \|).+?(?= \|)/gm) ?? [];
  const strings = sourcesIn("src").flatMap(({ text }) => stringsIn(text).map((found) => found.replaceAll("**", "")));
  const isInSource = (cell: string) => {
    const [, message] = /^"(?:… )?(.{10,})"$/.exec(cell) ?? [];
    return message && strings.some((found) => found.includes(message));
  };
  expect(firstCells.length).toBeGreaterThan(0);
  expect(firstCells.filter((cell) => !isInSource(cell))).toEqual([]);
});
