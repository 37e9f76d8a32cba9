import { existsSync, lstatSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { BothEnds } from "../lib/format.js";
import { log } from "../lib/log.js";
import { type Folders, transcriptFile } from "../sandbox/folders.js";
import type { Launcher, SpawnOptions } from "../sandbox/process.js";
import { followTranscript, type TranscriptListener } from "./transcript.js";

export interface Cli {
  path: string;
  model: string;
  sandbox: Launcher;
  spawnOptions: SpawnOptions;
  folders: Folders;
  mirror: boolean;
}

export interface CliExit {
  code: number;
  /** What it said of its failure. */
  complaint: string;
}

/** Runs `infer headless` once. The message travels in a file, as the CLI would inline any `@path` in an argument. */
export async function runCli(
  cli: Cli,
  message: string,
  listener: Omit<TranscriptListener, "onError">,
  signal: AbortSignal,
): Promise<CliExit> {
  const { folders, spawnOptions } = cli;
  const file = join(folders.shared, "task.md");
  writeFileSync(file, message);
  moveAside(spawnOptions.cwd, folders);
  const running = cli.sandbox.launch(
    [cli.path, "headless", "-m", `broker/${cli.model}`, "--no-save", "-f", file, "--", "Do this."],
    spawnOptions,
  );
  const kill = () => running.kill("SIGKILL");
  signal.addEventListener("abort", kill);
  running.stdin.end();
  const stderr = new BothEnds(8000);
  running.stderr.setEncoding("utf8").on("data", (text) => stderr.add(text));
  let reported = "";
  const onError = (text: string) => {
    reported = text;
  };
  followTranscript(running.stdout, transcriptFile(folders), cli.mirror, { ...listener, onError });
  const code = await running.exit;
  signal.removeEventListener("abort", kill);
  putBack(spawnOptions.cwd, folders);
  const printed = stripVTControlCharacters(stderr.toString())
    .replace(/[ \t]+$/gm, "")
    .trim();
  // A 402 is our own way of stopping it, and the result gives the real cause.
  if (printed && !reported.includes("402")) log.info(printed);
  return { code, complaint: reported || printed };
}

// The CLI reads `config.yaml` and `.infer/` from its working directory, and nothing turns that off. They are moved
// aside while it starts. A rename follows no link, so this is safe to do from outside the sandbox.

const NAMES = ["config.yaml", ".infer"];

const asideName = (name: string) => `.infer-action-aside-${name}`;
const flagFile = (folders: Folders) => join(folders.private, "aside");
const isThere = (path: string) => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

function moveAside(workspace: string, folders: Folders): void {
  for (const name of NAMES) {
    if (isThere(join(workspace, name))) renameSync(join(workspace, name), join(workspace, asideName(name)));
  }
  writeFileSync(flagFile(folders), "");
}

/** Safe to repeat, and to call after a kill at any point. */
export function putBack(workspace: string, folders: Folders): void {
  // This `.infer` is the one that the CLI has just made.
  if (existsSync(flagFile(folders))) rmSync(join(workspace, ".infer"), { recursive: true, force: true });
  rmSync(flagFile(folders), { force: true });
  for (const name of NAMES) {
    if (isThere(join(workspace, asideName(name)))) renameSync(join(workspace, asideName(name)), join(workspace, name));
  }
}
