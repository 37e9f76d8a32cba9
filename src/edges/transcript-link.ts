import { existsSync, readlinkSync, rmSync, symlinkSync } from "node:fs";

/** Where workflows written for other actions look for the transcript. */
const LINK = "/tmp/agent-output.txt";

// Both are a courtesy: the name may belong to another job, or another user.

export function linkTranscript(file: string): void {
  try {
    // A link whose target is gone was left by a runner that died.
    if (!existsSync(LINK)) rmSync(LINK, { force: true });
    symlinkSync(file, LINK);
  } catch {}
}

export function unlinkTranscript(file: string): void {
  try {
    if (readlinkSync(LINK) === file) rmSync(LINK);
  } catch {}
}
