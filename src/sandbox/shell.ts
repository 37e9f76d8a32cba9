import { stripVTControlCharacters } from "node:util";
import { BothEnds, duration } from "../lib/format.js";
import type { Launcher, SpawnOptions } from "./process.js";

export type Shell = (command: string, input?: string) => Promise<CommandResult>;

const OUTPUT_CHARACTERS = 30_000;
const TIMED_OUT = 124;

/** A command that keeps printing, such as a server in the foreground, gets this many times the limit. */
const TALKATIVE_FACTOR = 4;

/** Runs commands that can neither hang the run nor flood it. What they put in the background lives on. */
export function shellAt(launcher: Launcher, spawnOptions: SpawnOptions, limitMinutes: number): Shell {
  const limitMs = limitMinutes * 60_000;
  return async (command, input) => {
    const running = launcher.launch(["bash", "--norc", "-c", `exec 2>&1; ${command}`], spawnOptions);
    const printed = new BothEnds(OUTPUT_CHARACTERS);
    let ended = "";
    const endAfter = (ms: number, why: string) =>
      setTimeout(() => {
        ended = `\n[Ended after ${duration(ms)}${why}. Start a long-running program in the background, with &.]`;
        running.kill("SIGKILL");
      }, ms);
    const silence = endAfter(limitMs, " without output");
    const overall = endAfter(limitMs * TALKATIVE_FACTOR, "");
    const collect = (text: string) => {
      printed.add(text);
      silence.refresh();
    };
    const streams = [running.stdout, running.stderr].map((stream) => stream.setEncoding("utf8").on("data", collect));
    running.stdin.end(input);
    const code = await running.exit;
    for (const stream of streams) stream.off("data", collect).resume();
    clearTimeout(silence);
    clearTimeout(overall);
    return { code: ended ? TIMED_OUT : code, output: stripVTControlCharacters(printed.toString()) + ended };
  };
}

export const shellQuote = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

export interface CommandResult {
  code: number;
  output: string;
}
