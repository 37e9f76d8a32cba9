import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Job } from "../config/job.js";

// The layout of @actions/tool-cache. Loading that package would slow every run that finds its tool here, and its way
// to store a tool deletes the copy that another job on the same runner may be using.

export function toolFolder(job: Job, tool: string, version: string): string {
  return join(job.env.RUNNER_TOOL_CACHE || job.temp, tool, version.replace(/^v/, ""), process.arch);
}

export const isStored = (folder: string) => existsSync(`${folder}.complete`) && existsSync(folder);

/** `fill` writes the tool into an empty folder, which then takes its place in one step. */
export async function storeTool(folder: string, fill: (staging: string) => Promise<unknown>): Promise<void> {
  await mkdir(join(folder, ".."), { recursive: true });
  const staging = await mkdtemp(`${folder}-`);
  try {
    await fill(staging);
    if (isStored(folder)) return;
    await chmod(staging, 0o755);
    await rm(folder, { recursive: true, force: true });
    await rename(staging, folder);
    await writeFile(`${folder}.complete`, "");
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

export async function sha256OfFile(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) hash.update(chunk);
  return hash.digest("hex");
}
