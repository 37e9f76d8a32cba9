import { closeSync, constants, fstatSync, openSync, readFileSync, readlinkSync } from "node:fs";

/**
 * Reads a plain file in a folder that the agent can write, and nothing if it is over `mostBytes`. `path` must hold no
 * link. What was opened is checked, as a check or a hook may still be running the agent's code.
 */
export function readAgentFile(path: string, mostBytes: number): Buffer | undefined {
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    if (process.platform === "linux" && readlinkSync(`/proc/self/fd/${file}`) !== path) {
      throw new Error("behind a link");
    }
    const stats = fstatSync(file);
    if (!stats.isFile()) throw new Error("not a plain file");
    return stats.size <= mostBytes ? readFileSync(file) : undefined;
  } finally {
    closeSync(file);
  }
}
