import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Folders } from "./folders.js";
import { openPlain } from "./sandbox/plain.js";

/**
 * Starts programs on the runner itself, and notes them under `name`. Opening it again ends them all, with whatever
 * they started, so post can clear up after a killed main.
 */
export function trackedHost(folders: Folders, name: string) {
  const notes = join(folders.private, name);
  mkdirSync(notes, { recursive: true });
  return openPlain({ ...folders, private: notes });
}
