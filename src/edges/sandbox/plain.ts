import { appendFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Folders } from "../folders.js";
import { host } from "../process.js";
import { type Leader, processRow, signalTrees } from "./process-tree.js";
import type { Sandbox } from "./sandbox.js";

/** No isolation. What is launched is noted on disk, so that the post step can end what a killed main left. */
export async function openPlain(folders: Folders): Promise<Sandbox> {
  const notes = join(folders.private, "launched.jsonl");

  async function sweep(): Promise<void> {
    if (!existsSync(notes)) return;
    const lines = readFileSync(notes, "utf8").split("\n").slice(0, -1);
    const leaders: Leader[] = lines.map((line) => JSON.parse(line));
    signalTrees(leaders, "SIGKILL");
    rmSync(notes);
  }

  await sweep();
  return {
    launch(argv, place) {
      const running = host.launch(argv, place);
      const leader = running.pid ? processRow(running.pid) : undefined;
      if (!leader) return running;
      appendFileSync(notes, `${JSON.stringify(leader)}\n`);
      return { ...running, kill: (signal) => signalTrees([leader], signal) };
    },
    sweep,
    close: sweep,
  };
}
