// The workspace tools through the bundle, where their libraries and their worker have to load from dist/ alone.
import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { encode } from "iconv-lite";
import { expect, it, onTestFinished } from "vitest";
import { serveOnLoopback } from "../support/loopback.js";
import { bash, call, edit, read, say, together, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { NOTEBOOK, numbered, pdfOf } from "../tools/samples.js";

const resultsOf = (run) => run.model.requests.at(-1).toolResults;
const grep = (pattern, more = {}) => call("Grep", { pattern, ...more });
const BRANCH = "fix/issue-1";

it("reads Chinese, Latin-1, a notebook, a PDF and a web page", async () => {
  const [chinese, long] = ["这个函数用于计算两个数的和".repeat(60), "word ".repeat(520).trim()];
  const files = { "zh.md": chinese, "fr.txt": encode("café\n", "latin1"), "a.ipynb": NOTEBOOK, "a.pdf": pdfOf(long) };
  const site = await serveOnLoopback(() => ({ headers: { "content-type": "text/html" }, body: "<p>A &amp; B</p>" }));
  onTestFinished(site.close);
  const stage = await scene({ files });
  const run = await stage.run({
    event: stage.mention("@infer what is in these?"),
    inputs: { "web-fetch-domains": new URL(site.url).host },
    script: [together(...Object.keys(files).map(read), call("WebFetch", { url: site.url })), say("Words.")],
  });
  expect(resultsOf(run)).toEqual([
    `1\t${chinese}`,
    "1\tcafé\n[Not UTF-8. Read as windows-1252.]",
    expect.stringContaining('6\tname = "a"\n7\tprint(name)'),
    `1\t[Page 1]\n2\t${long}`,
    "A & B",
  ]);
});

it("delivers only the change: the mode, BOM, line endings and encoding stay, and an edit needs no Read", async () => {
  const files = { "dos.txt": "\ufeffone\r\ntwo\r\nthree\r\n", "fr.txt": encode("café\nun\n", "latin1") };
  const stage = await scene({ files });
  const run = await stage.run({
    event: stage.mention("@infer change them"),
    inputs: { "bash-allow-append": "chmod" },
    script: [
      together(write("run.sh", "echo one\n"), bash("chmod 755 run.sh"), write("run.sh", "echo two\n")),
      together(write("dos.txt", "one\n2\nthree\n"), edit("fr.txt", "un", "déjà")),
      say("Changed."),
    ],
  });
  expect(resultsOf(run).slice(2)).toEqual(["Written.", "Written.", "Edited."]);
  expect(stage.github.git("ls-tree", BRANCH, "run.sh")).toMatch(/^100755 /);
  expect(stage.github.file(BRANCH, "dos.txt")).toBe("\ufeffone\r\n2\r\nthree\r\n");
  writeFileSync(join(stage.root, "expected"), encode("café\ndéjà\n", "latin1"));
  expect(stage.github.git("rev-parse", `${BRANCH}:fr.txt`)).toBe(
    stage.github.git("hash-object", join(stage.root, "expected")),
  );
});

it("finds what ripgrep users ask for, whatever `rg` is on the PATH", async () => {
  const files = {
    ".github/CODEOWNERS": "needle\n",
    "src/deep/a.ts": `${"x".repeat(70_000)}\nneedle\n`,
    "web/b.tsx": "needle\n",
  };
  const stage = await scene({ files });
  const bin = join(stage.root, "bin");
  mkdirSync(bin);
  writeFileSync(join(bin, "rg"), "#!/bin/sh\nexit 1\n");
  chmodSync(join(bin, "rg"), 0o755);
  const run = await stage.run({
    event: stage.mention("@infer where is the needle?"),
    env: { PATH: `${bin}:${process.env.PATH}` },
    script: [
      together(
        ...["**/*.ts", "src/**", "*.{ts,tsx}"].map((glob) =>
          grep("needle", { glob, output_mode: "files_with_matches" }),
        ),
      ),
      together(grep("needle"), call("Glob", { pattern: "**/CODE*" })),
      say("There."),
    ],
  });
  expect(resultsOf(run)).toEqual([
    "src/deep/a.ts",
    "src/deep/a.ts",
    "src/deep/a.ts\nweb/b.tsx",
    ".github/CODEOWNERS:1:needle\nsrc/deep/a.ts:2:needle\nweb/b.tsx:1:needle",
    ".github/CODEOWNERS",
  ]);
});

it("takes a heredoc of 140 KB, and bounds 20,000 hits and 15,000 lines of output", async () => {
  const content = numbered(20_000);
  const stage = await scene();
  const run = await stage.run({
    event: stage.mention("@infer add the data"),
    // Its window holds the heredoc without a summary.
    inputs: { model: "openai/gpt-4.1" },
    script: [
      bash(`cat > data.txt <<'END'\n${content}END`),
      grep("^line", { output_mode: "content" }),
      bash("head -15000 data.txt"),
      say("Added."),
    ],
  });
  const [made, hits, output] = resultsOf(run);
  expect([made, stage.github.file(BRANCH, "data.txt")]).toEqual(["(no output)", content]);
  expect(hits).toMatch(/^data\.txt:1:line 1\n.*\[19,700 more lines/s);
  expect(output).toMatch(/^line 1\n.*characters left out.*line 15000\n/s);
  expect(hits.length + output.length).toBeLessThan(40_000);
});

it("gives a review no tool that changes a file", async () => {
  const stage = await scene();
  const run = await stage.run({
    event: stage.mention("@infer review", stage.github.openPull({ files: { "a.txt": "one\n" } })),
    script: [together(write("a.txt", "two\n"), edit("a.txt", "one", "two")), read("a.txt"), say("Fine.")],
  });
  expect(run.model.requests[0].tools.filter((name) => /^(Write|Edit|MultiEdit|Delete)$/.test(name))).toEqual([]);
  expect(run.model.requests[2].toolResults).toEqual([
    expect.stringMatching(/^Error/),
    expect.stringMatching(/^Error/),
    "1\tone",
  ]);
});

it("the model hears once of a file that its tests left, and not of one that it named", async () => {
  const s = await scene({
    files: { "check.sh": "echo 1 > coverage.out; mkdir -p __pycache__; echo 1 > __pycache__/a\n" },
  });
  const script = [bash("echo 1 > meant.txt"), bash("sh check.sh"), bash("sh check.sh"), say("Done.")];
  const { messages } = (await s.run({ event: s.mention("@infer try"), script })).model.requests.at(-1);
  const notes = messages.slice(1).filter(({ role }) => role === "user");
  expect(notes.map(({ text }) => text)).toEqual([expect.stringMatching(/^A command made `coverage.out`, which/)]);
});
