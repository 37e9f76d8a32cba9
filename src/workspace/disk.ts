// A command can fill the disk. The action keeps some room back, so that it can still commit, push and report.

import { rmSync, statfsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Ending, RunContext } from "../run/context.js";
import { runSystemProgram } from "../sandbox/host.js";

const RESERVE_BYTES = 64 * 2 ** 20;
const FULL_BELOW_BYTES = 2 ** 18;

type Places = Pick<RunContext, "job" | "folders">;

export const DISK_FULL: Ending = {
  kind: "failed",
  problem: {
    cause: "The runner's disk is full, so the agent was stopped.",
    remedy: "Free some space in an earlier step, or use a larger runner. Then ask again to carry on.",
  },
};

/** The action writes to its own folder and to the checkout's objects, which may be on two disks. */
function reserveFolders({ job, folders }: Places): string[] {
  const objects = statSync(join(job.workspace, ".git"), { throwIfNoEntry: false });
  const apart = objects?.isDirectory() && objects.dev !== statSync(folders.private).dev;
  return apart ? [folders.private, join(job.workspace, ".git")] : [folders.private];
}

function freeBytes(folder: string): number {
  const { bavail, bsize, blocks } = statfsSync(folder);
  // Some file systems report no size at all.
  return blocks > 0 ? bavail * bsize : Number.POSITIVE_INFINITY;
}

export const isDiskFull = (run: Places) => reserveFolders(run).some((folder) => freeBytes(folder) < FULL_BELOW_BYTES);

/** `fallocate` takes the room without writing it. */
export async function reserveRoom(run: Places): Promise<void> {
  for (const folder of reserveFolders(run)) {
    const bytes = Math.floor(Math.min(RESERVE_BYTES, freeBytes(folder) / 3));
    await runSystemProgram(["fallocate", "--length", String(bytes), join(folder, "infer-reserve")]);
  }
}

export function releaseRoom(run: Places): void {
  for (const folder of reserveFolders(run)) rmSync(join(folder, "infer-reserve"), { force: true });
}
