// Tests and builds leave files that the repository forgot to ignore. The model hears of them before they are delivered.

import { basename } from "node:path";
import { codeList } from "../lib/markdown.js";
import { onlyReads } from "../tools/only-reads.js";
import type { Worktree } from "../workspace/worktree.js";
import { byProductsNote } from "./prompts.js";
import type { Call } from "./understand.js";

const MOST_NAMED = 10;

/** Returns a function that gives the note, if any, to go with these calls' results. Each file is named once. */
export function byProductNoter(worktree: Worktree): (calls: Call[]) => Promise<string[]> {
  const told = new Set<string>();
  /** A file whose name the model has typed is one that it meant to make. */
  let typed = "";
  return async (calls) => {
    const changing = calls.filter((call) => call.tool && !onlyReads(call));
    typed += changing.map(({ args }) => `${args.command ?? args.file_path}\n`).join("");
    if (!changing.some(({ name }) => name === "Bash")) return [];
    const paths = await worktree.newFiles().catch(() => []);
    const unnamed = paths.filter((path) => !told.has(path) && told.add(path) && !typed.includes(basename(path)));
    return unnamed.length > 0 ? [byProductsNote(codeList(unnamed, MOST_NAMED))] : [];
  };
}
