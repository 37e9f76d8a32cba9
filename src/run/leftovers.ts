// What the main step leaves for the job's later steps, and the post step removes.
import { existsSync, readlinkSync, rmSync, symlinkSync } from "node:fs";

/** Where workflows written for other actions look for the transcript. */
const LINK = "/tmp/agent-output.txt";

// The link is a courtesy: its name may belong to another job, or another user.

export function linkTranscript(transcript: string): void {
  try {
    // A link whose target is gone was left by a runner that died.
    if (!existsSync(LINK)) rmSync(LINK, { force: true });
    symlinkSync(transcript, LINK);
  } catch {}
}

export function removeLeftovers(root: string): void {
  try {
    if (readlinkSync(LINK).startsWith(`${root}/`)) rmSync(LINK);
  } catch {}
  rmSync(root, { recursive: true, force: true });
}
