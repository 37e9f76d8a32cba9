import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { PROJECT, sourcesIn } from "../support/sources.js";

const SHARED = ["config", "edges", "text", "values"];

const sources = sourcesIn("src");
const imports = sources.flatMap(({ path, text }) =>
  ts.preProcessFile(text).importedFiles.map(({ fileName }) => ({
    from: path,
    to: fileName.startsWith(".") ? join(dirname(path), fileName) : `node_modules/${fileName}`,
  })),
);

const folderOf = (path: string) => /^src\/([^/]+)\//.exec(path)?.[1];

test("a folder imports only itself and the shared ones; the files in src/ join the stages", () => {
  const crossing = imports.filter(
    ({ from, to }) => folderOf(from) && to.startsWith("src/") && ![folderOf(from), ...SHARED].includes(folderOf(to)),
  );
  expect(crossing).toEqual([]);
});

test("only the entry and the HTTP edge read process.env", () => {
  const readers = sources.filter(({ text }) => /(?<!`)process\.env\b|from "node:process"/.test(text));
  expect(readers.map(({ path }) => path).sort()).toEqual(["src/edges/http.ts", "src/index.ts"]);
});

test("the dependencies in package.json are the packages that the source imports", () => {
  const { dependencies } = JSON.parse(readFileSync(join(PROJECT, "package.json"), "utf8"));
  const used = imports.flatMap(({ to }) => /^node_modules\/(?!node:)((@[^/]+\/)?[^/]+)/.exec(to)?.[1] ?? []);
  expect([...new Set(used)].sort()).toEqual(Object.keys(dependencies).sort());
});
