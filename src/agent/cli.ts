import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { type Folders, transcriptFile } from "../edges/folders.js";
import { log } from "../edges/log.js";
import type { Launcher, Place } from "../edges/process.js";
import { BothEnds } from "../text/format.js";
import { moveAside, putBack } from "./cli-aside.js";
import { followTranscript, type TranscriptListener } from "./transcript.js";

export interface Cli {
  path: string;
  model: string;
  sandbox: Launcher;
  place: Place;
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
  const { folders, place } = cli;
  const file = join(folders.shared, "task.md");
  writeFileSync(file, message);
  moveAside(place.cwd, folders);
  const running = cli.sandbox.launch(
    [cli.path, "headless", "-m", `broker/${cli.model}`, "--no-save", "-f", file, "--", "Do this."],
    place,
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
  putBack(place.cwd, folders);
  const printed = stripVTControlCharacters(stderr.toString())
    .replace(/[ \t]+$/gm, "")
    .trim();
  // A 402 is our own way of stopping it, and the result gives the real cause.
  if (printed && !reported.includes("402")) log.info(printed);
  return { code, complaint: reported || printed };
}
