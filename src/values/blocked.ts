import type { AgentRun } from "./run.js";

const MOST_LISTED = 20;

/** Remembers a refused command for the result, with the `bash-allow-append` entry that would allow it. */
export function noteBlocked({ blocked }: AgentRun, command: string, entry?: string): void {
  if (blocked.length < MOST_LISTED && !blocked.some((earlier) => earlier.command === command)) {
    blocked.push({ command, entry });
  }
}
