import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { releaseFileName } from "../../src/infer-cli/install.js";
import { realCli } from "./capabilities.js";
import { type Sent, serveOnLoopback } from "./loopback.js";
import { remove } from "./machine.js";
import { ACTION_NODE, ACTION_ROOT } from "./runner.js";

export const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");

/** A folder that goes when the test ends. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "scratch-"));
  onTestFinished(() => remove(folder));
  return folder;
}

/** Writes executable files under `folder`, and returns it. */
export function writeTree(folder: string, files: Record<string, string | Buffer>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content, { mode: 0o755 });
  }
  return folder;
}

export function tarball(files: Record<string, string>) {
  const tops = new Set(Object.keys(files).map((path) => path.replace(/\/.*/, "")));
  return execFileSync("tar", ["-czf", "-", ...tops], { cwd: writeTree(scratchFolder(), files) });
}

export const programSaying = (text: string) => `#!/bin/sh\necho "${text}"\n`;

type Page = NonNullable<Sent["body"]> | (() => Sent | Promise<Sent>);

/** Serves `pages` by path until the test ends. The test may change them. */
export async function downloadSite(pages: Record<string, Page> = {}) {
  const server = await serveOnLoopback(({ url }) => {
    const page = pages[url.pathname];
    if (page === undefined) return { status: 404 };
    return typeof page === "function" ? page() : { body: page };
  });
  onTestFinished(server.close);
  return { ...server, pages, paths: () => server.requests.map(({ url }) => url.pathname) };
}

export const CLI_FILE = releaseFileName(process.platform, process.arch);

/** The pages of one release of the CLI. */
export function cliRelease(tag: string, program: string | Buffer): Record<string, Page> {
  return {
    [`/${tag}/checksums.txt`]: `${sha256("other")}  ${CLI_FILE}.exe\n${sha256(program)}  ${CLI_FILE}\n`,
    [`/${tag}/${CLI_FILE}`]: program,
  };
}

/** A small program to publish as the CLI. It starts the real one, or else the bundled agent. */
export function cliProgram(root = ACTION_ROOT) {
  const command = realCli ? [realCli] : [ACTION_NODE, join(root, "dist/index.js")];
  return `#!/bin/sh\nexec '${command.join("' '")}' "$@"\n`;
}
