import { encode } from "iconv-lite";
import { expect, test } from "vitest";
import { toolRig } from "./rig.js";
import { numbered } from "./samples.js";

const SOURCES = [".github/ci.yml", "app/(shop)/[id]/page.tsx", "my docs/a b.md", "src/a.ts", "src/lib/b.ts", "top.ts"];
const IGNORED = ["node_modules/x/index.ts", "src/made/c.ts", "src/debug.log", ".venv/lib/d.py"];
const PROJECT = {
  ...Object.fromEntries([...SOURCES, ...IGNORED, ".git/needle"].map((name) => [name, "needle\n"])),
  ".gitignore": "node_modules/\n/src/made\n*.log\n",
  ".venv/.gitignore": "*\n",
};
const [CI, PAGE, DOC, A, B, TOP] = SOURCES;

test("Grep and Glob take the globs that people type, and honour .gitignore under each", async () => {
  const { grep, call, at } = await toolRig({ files: PROJECT });
  const filesWith = (pattern, more = {}) => grep(pattern, { ...more, output_mode: "files_with_matches" });
  const cases = [
    ["**/*.ts", [A, B, TOP]],
    ["*.ts", [A, B, TOP]],
    ["src/**", [A, B]],
    ["src", [A, B]],
    ["src/", [A, B]],
    ["./src/*.ts", [A]],
    ["/src/*.ts", [A]],
    ["./*.ts", [TOP]],
    [at("src/**/*.ts"), [A, B]],
    ["*.{ts,tsx}", [PAGE, A, B, TOP]],
    ["{src,app}/**/*.{ts,tsx}", [PAGE, A, B]],
    ["*.yml,*.tsx", [CI, PAGE]],
    ["*.ts !lib", [A, TOP]],
    ["[!a].ts", [B]],
    [PAGE, [PAGE]],
    ["**/(shop)/**", [PAGE]],
    ["my docs/*.md", [DOC]],
    ["a b.md", [DOC]],
    ["node_modules/x/*.ts", [IGNORED[0]]],
    ["*.ts", [A, B], "src"],
    ["lib/*.ts", [B], "src"],
    ["src/lib/*.ts", [B], at("src")],
    ["*.py", [IGNORED[3]], ".venv"],
  ];
  for (const [glob, files, path] of cases) {
    expect.soft(await filesWith("needle", { glob, path }), glob).toBe(files.join("\n"));
    expect.soft(await call("Glob", { pattern: glob, path }), glob).toBe(files.join("\n"));
  }
  expect(await filesWith("needle")).toBe(SOURCES.join("\n"));
  expect(await filesWith("needle", { glob: "**/*" })).toBe(SOURCES.join("\n"));
  expect(await filesWith("needle", { glob: "!*.ts" })).toBe([CI, PAGE, DOC].join("\n"));
  expect(await filesWith("needle", { type: "yaml" })).toBe(CI);
  expect(await filesWith("needle", { path: "src/debug.log" })).toBe("src/debug.log");
  expect(await grep("haystack")).toBe("No matches.");
  expect(await call("Glob", { pattern: "*.log" })).toMatch(/^No matches.* no_ignore/);
  expect(await call("Glob", { pattern: "*.log", no_ignore: true })).toBe("src/debug.log");
});

test("Grep has ripgrep's syntax, context and modes", async () => {
  const files = {
    a: numbered(9),
    dos: "one\r\n--Two\r\n",
    long: `${"x".repeat(70_000)}far\nnear\n`,
    wide: encode("\ufeffGröße\n", "utf-16le"),
    latin: encode("café\n", "latin1"),
    binary: "near\0",
  };
  const { grep } = await toolRig({ files });
  const lines = (pattern, more = {}) => grep(pattern, { output_mode: "content", ...more });
  expect(await grep("line [27]", { "-A": 1 })).toBe("a:2:line 2\na-3-line 3\n--\na:7:line 7\na-8-line 8");
  expect(await grep("line 9|one", { "-C": 1, glob: "dos" })).toBe("dos:1:one\ndos-2---Two");
  expect(await lines("--two$", { "-i": true })).toBe("dos:2:--Two");
  expect(await lines("one\\n[^\\n]+o", { multiline: true })).toBe("dos:1:one\ndos:2:--Two");
  expect(await lines("(?i)\\p{L}{3}ß[[:alpha:]]")).toBe("wide:1:Größe");
  expect(await lines("café", { encoding: "latin1" })).toBe("latin:1:café");
  expect(await lines("near")).toBe("long:2:near");
  expect(await lines("near", { path: "binary" })).toMatch(/^binary: binary file matches/);
  expect(await lines("far")).toMatch(/^long:1:x{1000} \[.*\]\n\[Read shows a long line whole/);
  expect(await lines(".{3}far", { "-o": true })).toBe("long:1:xxxfar");
  expect(await grep("line", { output_mode: "count" })).toBe("a:9");
  expect(await grep("add(")).toMatch(/^Error: regex parse error.*unclosed group/s);
  expect(await grep("a", { type: "nonsense" })).toBe("Error: unrecognized file type: nonsense");
  expect(await grep("a", { path: "nowhere" })).toBe("Error: nowhere does not exist.");
});

test("40,000 hits come in pages that fit", async () => {
  const { grep } = await toolRig({ files: { a: numbered(40_000) }, resultCharacters: 20_000 });
  const page = (more) => grep("line", { output_mode: "content", ...more });
  expect(await page({})).toMatch(/a:300:line 300\n\[39,700 more lines.* offset 300\.\]$/);
  expect(await page({ head_limit: 1, offset: 300 })).toMatch(/^a:301:line 301\n\[39,699 more/);
  const unlimited = await page({ head_limit: 0 });
  expect(unlimited.length).toBeLessThanOrEqual(20_000);
  expect(unlimited).toMatch(/line (\d{4})\n\[.* offset \1\.\]$/);
});

test("Tree shows ignored folders closed, and the upper levels first", async () => {
  const { call } = await toolRig({ files: PROJECT });
  expect(await call("Tree", { path: "src" })).toBe("src\n  lib/\n    b.ts\n  made/ (ignored or empty)\n  a.ts");
  expect(await call("Tree", { path: "src", respect_gitignore: false })).toMatch(/c\.ts.*debug\.log/s);
  expect(await call("Tree", { max_depth: 1, show_hidden: true })).toMatch(/^\.\n {2}\.github\/\n {2}\.venv\/ \(ign/);
  expect((await call("Tree", { max_files: 5 })).split("\n")).toEqual([
    ...[".", "  app/ (1 not shown)", "  my docs/ (1 not shown)", "  node_modules/ (ignored or empty)"],
    ...["  src/ (3 not shown)", "  top.ts", "[For what is not shown, name its folder or use Glob.]"],
  ]);
});
