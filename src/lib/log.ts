import { AsyncLocalStorage } from "node:async_hooks";
import * as core from "@actions/core";
import { addSecret, redact } from "./redact.js";

const groupLines = new AsyncLocalStorage<{ lines: string[]; open: boolean }>();
let debugging = false;

/** The runner reads `::name::` at the start of a line and `##[name]` anywhere, so both are broken up. */
export function defuse(text: string): string {
  return text.replace(/^([^\S\r\n]*|[^\S\r\n]*\u0085[\s\u0085]*):(?=:)/gm, "$1: ").replaceAll("##[", "## [");
}

function info(text: string): void {
  const line = defuse(redact(text));
  const group = groupLines.getStore();
  if (group?.open) group.lines.push(line);
  else core.info(line);
}

function printGroup(title: string, lines: string[]): void {
  core.startGroup(defuse(redact(title)));
  core.info(lines.join("\n"));
  core.endGroup();
}

const annotate = (print: (text: string) => void) => (text: string) => print(defuse(redact(text)));

/** Everything the action prints goes through here, so that no text leaks a secret or acts as a log command. */
export const log = {
  info,
  notice: annotate(core.notice),
  warning: annotate(core.warning),
  error: annotate(core.error),
  debug(text: string): void {
    if (debugging) info(`[debug] ${text}`);
  },
  setDebug(enabled: boolean): void {
    debugging = enabled;
  },
  mask(secret: string): void {
    for (const form of addSecret(secret)) core.setSecret(form);
  },
  /** Holds the lines back until the work ends, so that groups which run side by side do not interleave. */
  async group<T>(title: string, work: () => Promise<T>): Promise<T> {
    const group = { lines: [] as string[], open: true };
    try {
      return await groupLines.run(group, work);
    } finally {
      group.open = false;
      if (group.lines.length > 0) printGroup(title, group.lines);
    }
  },
};

export interface Timing {
  name: string;
  /** Milliseconds since the epoch. */
  start: number;
  end: number;
  failed: boolean;
  /** A call of the tool `name`, and not a stage of the run. */
  isTool?: boolean;
}

/** The stages that have ended in this process, for the debug log and for telemetry. */
export const timings: Timing[] = [];

export async function timed<T>(name: string, work: () => Promise<T>): Promise<T> {
  const start = performance.now();
  let failed = true;
  try {
    const result = await work();
    failed = false;
    return result;
  } finally {
    const end = performance.now();
    timings.push({ name, start: performance.timeOrigin + start, end: performance.timeOrigin + end, failed });
    log.debug(`${name}: ${Math.round(start)} to ${Math.round(end)} ms`);
  }
}
