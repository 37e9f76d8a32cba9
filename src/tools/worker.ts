// The program that touches files for the agent. It runs inside the sandbox, so it can reach only what the agent can.

import { createInterface } from "node:readline";
import { getSystemErrorMap } from "node:util";
import { messageOf } from "../lib/errors.js";
import { clip } from "../lib/format.js";
import { deletePaths, editText, writeText } from "./files/change.js";
import { shownPath, type ToolScope } from "./files/reach.js";
import { readText, showFetched } from "./files/read.js";
import { warmRipgrep } from "./files/ripgrep.js";
import { globFiles, grepFiles } from "./files/search.js";
import { drawTree } from "./files/tree.js";
import type { ToolOutcome } from "./toolbox.js";

/** The run's start is over by then, and a model is still writing its first reply. */
const WARM_UP_MS = 1500;

const JOBS = { readText, writeText, editText, deletePaths, grepFiles, globFiles, drawTree, showFetched };

export type WorkerJobs = { [Name in keyof typeof JOBS]: Parameters<(typeof JOBS)[Name]>[0] };

interface Order {
  job: keyof WorkerJobs;
  args: never;
  scope: ToolScope;
}

/** Node's own messages name the system call and the whole path. */
function explained(error: unknown, scope: ToolScope): string {
  const { errno = 0, code, path } = error as NodeJS.ErrnoException;
  const [, cause] = getSystemErrorMap().get(errno) ?? [];
  const name = path && shownPath(path, scope);
  if (code === "ENOENT" && name) return `${name} does not exist.`;
  return cause ? `${name ?? "The file is as it was"}: ${cause}.` : messageOf(error);
}

async function carryOut({ job, args, scope }: Order): Promise<ToolOutcome> {
  try {
    return { text: await JOBS[job](args, scope), failed: false };
  } catch (error) {
    return { text: clip(explained(error, scope), scope.room), failed: true };
  }
}

/**
 * Serves one line of JSON at a time, until the input ends. An empty line says that the worker is ready, and another
 * that it has taken an order: one that it never took can safely go to a new worker.
 */
export async function serveTools(): Promise<number> {
  // PDF.js prints its warnings, and stdout is for replies.
  console.log = console.error;
  process.stdout.write("\n");
  setTimeout(warmRipgrep, WARM_UP_MS).unref();
  for await (const line of createInterface({ input: process.stdin })) {
    await new Promise((sent) => process.stdout.write("\n", sent));
    process.stdout.write(`${JSON.stringify(await carryOut(JSON.parse(line)))}\n`);
  }
  return 0;
}
