import { stripVTControlCharacters } from "node:util";
import { BothEnds, duration } from "../lib/format.js";
import type { Launcher, RunningProgram, SpawnOptions } from "./process.js";

export type Shell = (command: string, input?: string) => Promise<CommandResult>;

const OUTPUT_CHARACTERS = 30_000;
const TIMED_OUT = 124;

/** A command that keeps printing, such as a server in the foreground, gets this many times the limit. */
const TALKATIVE_FACTOR = 4;

export interface CommandLimits {
  silenceMs: number;
  /** Can only shorten the time that a command gets. */
  timeoutMs?: number;
  characters?: number;
  signal?: AbortSignal;
}

/** Waits for a command that can neither hang the run nor flood it. What it puts in the background lives on. */
export async function watchCommand(running: RunningProgram, limits: CommandLimits): Promise<CommandResult> {
  const { silenceMs, timeoutMs, characters = OUTPUT_CHARACTERS, signal } = limits;
  const most = Math.min(characters, OUTPUT_CHARACTERS);
  const printed = new BothEnds(most);
  let ended = "";
  const end = (why: string) => {
    ended ||= `\n[${why}]`;
    running.kill("SIGKILL");
  };
  const endAfter = (ms: number, why: string) =>
    setTimeout(end, ms, `Ended after ${duration(ms)}${why}. Start a long-running program in the background, with &.`);
  const silence = endAfter(silenceMs, " without output");
  const overall = endAfter(Math.min(timeoutMs || Number.POSITIVE_INFINITY, silenceMs * TALKATIVE_FACTOR), "");
  const stop = () => end("The run ended first.");
  signal?.addEventListener("abort", stop);
  if (signal?.aborted) stop();

  const collect = (text: string) => {
    printed.add(text);
    silence.refresh();
  };
  const streams = [running.stdout, running.stderr].map((stream) => stream.setEncoding("utf8").on("data", collect));
  const code = await running.exit;
  for (const stream of streams) stream.off("data", collect).resume();
  clearTimeout(silence);
  clearTimeout(overall);
  signal?.removeEventListener("abort", stop);
  return { code: ended ? TIMED_OUT : code, output: stripVTControlCharacters(printed.toString()) + ended };
}

/**
 * Node gives a program sockets, and on Linux `/dev/stderr` cannot be opened then. So `cat` stands between, with a pipe.
 * It outlasts a script's `kill 0`, and is no child of the second bash, whose `wait` would wait for it.
 */
const THROUGH_A_PIPE = `exec "$BASH" --norc -c "$0" bash > >(trap '' INT TERM HUP; command -p cat) 2>&1`;

/** The arguments that run `script` with all its output on stdout. */
export const bashWith = (script: string) => ["bash", "--norc", "-c", THROUGH_A_PIPE, script];

export function shellAt(launcher: Launcher, spawnOptions: SpawnOptions, limitMinutes: number): Shell {
  return async (command, input) => {
    const from = input === undefined ? "/dev/null" : "<(command -p cat)";
    const running = launcher.launch(bashWith(`exec < ${from}; ${command}`), spawnOptions);
    running.stdin.end(input);
    return watchCommand(running, { silenceMs: limitMinutes * 60_000 });
  };
}

export const shellQuote = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

export interface CommandResult {
  code: number;
  output: string;
}
