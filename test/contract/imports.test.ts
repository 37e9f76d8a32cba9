import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { PROJECT, sourcesIn } from "../support/sources.js";

const sources = sourcesIn("src");
const imports = sources.flatMap(({ path, text }) =>
  ts.preProcessFile(text).importedFiles.map(({ fileName }) => ({
    from: path,
    to: fileName.startsWith(".") ? join(dirname(path), fileName) : `node_modules/${fileName}`,
  })),
);

const filesWith = (pattern) => sources.filter(({ text }) => pattern.test(text)).map(({ path }) => path);

/** The first cycle among these `[from, to]` pairs. */
function cycleIn(edges) {
  const cleared = new Set();
  function from(node, path) {
    if (path.includes(node)) return [...path.slice(path.indexOf(node)), node];
    if (cleared.has(node)) return undefined;
    for (const [, next] of edges.filter(([start, end]) => start === node && end !== node)) {
      const cycle = from(next, [...path, node]);
      if (cycle) return cycle;
    }
    cleared.add(node);
  }
  return edges.map(([start]) => from(start, [])).find(Boolean);
}

// The compiler erases `import type`, so those lines cannot make a cycle.
const loads = sources.flatMap(({ path, text }) =>
  ts
    .preProcessFile(text.replace(/^import type [^;]+;/gm, ""))
    .importedFiles.filter(({ fileName }) => fileName.startsWith("."))
    .map(({ fileName }) => [path, join(dirname(path), fileName).replace(/\.js$/, ".ts")]),
);

test("no files and no folders import each other in a cycle", () => {
  expect(cycleIn([..."abc"].map((name, at) => [name, "bcb"[at]]))).toEqual(["b", "c", "b"]);
  expect(loads.length).toBeGreaterThan(sources.length);
  expect(cycleIn(loads)).toBeUndefined();
  expect(cycleIn(loads.map((pair) => pair.map((path) => path.split("/")[1])))).toBeUndefined();
});

test("lib/ knows nothing of the product", () => {
  expect(imports.filter(({ from, to }) => from.startsWith("src/lib/") && /^src\/(?!lib\/)/.test(to))).toEqual([]);
});

test("packages are used through their public entries", () => {
  expect(filesWith(/from "[./]+node_modules\//)).toEqual([]);
});

test("only infer-cli/ and the CLI's stand-in know the CLI's variables and files", () => {
  // The docs give these two of the step's variables as other spellings of inputs.
  const knowing = filesWith(/\bINFER_(?!TOOLS_BASH_ALLOW_APPEND|TOOLS_WEB_FETCH_ALLOWED_DOMAINS)[A-Z]|["/]\.infer\b/);
  expect(knowing.filter((path) => !/^src\/(infer-cli|dry-run\/stand-in)[/.]/.test(path))).toEqual([]);
});

test("a program starts on the host only through host.ts", () => {
  const starting = filesWith(/from "(node:child_process|@actions\/exec)"|import \{[^}]*\bspawnGroup\b/);
  // The stand-in runs in the sandbox. open.ts makes the sandbox of `sandbox: false`, and process-tree.ts asks /bin/ps.
  const others = ["process", "open", "process-tree"].map((name) => `src/sandbox/${name}.ts`);
  expect(starting.filter((path) => !others.includes(path) && !path.includes("/stand-in."))).toEqual([
    "src/sandbox/host.ts",
  ]);
});

test("each part of the journal is saved by the folder of its name", () => {
  const saves = sources.flatMap(({ path, text }) =>
    [...text.matchAll(/journal\.save\(\s*"(\w+)"/g)].map(([, part]) => ({ path, part })),
  );
  expect(saves.length).toBeGreaterThan(20);
  expect(saves.filter(({ path, part }) => !path.startsWith(`src/${part}/`))).toEqual([]);
});

test("one file reads the input that holds the token", () => {
  expect(filesWith(/\["github-token"\]/)).toEqual(["src/github/token.ts"]);
});

test("the dependencies in package.json are the packages that the source imports", () => {
  const { dependencies } = JSON.parse(readFileSync(join(PROJECT, "package.json"), "utf8"));
  const used = imports.flatMap(({ to }) => /^node_modules\/(?!node:)((@[^/]+\/)?[^/]+)/.exec(to)?.[1] ?? []);
  expect([...new Set(used)].sort()).toEqual(Object.keys(dependencies).sort());
});
