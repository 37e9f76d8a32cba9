import { AsyncLocalStorage } from "node:async_hooks";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
// The package's client guesses from the server's name whether there is an artifact service. This goes by the job's token.
import { uploadArtifact as upload } from "../../node_modules/@actions/artifact/lib/internal/upload/upload-artifact.js";
import type { Job } from "../config/job.js";
import { messageOf } from "../lib/errors.js";

const LIMIT_MS = 120_000;

// The library prints the service's replies, signed URL included, past our log and its redaction.
const silenced = new AsyncLocalStorage<true>();
const print = process.stdout.write;
process.stdout.write = (...args: unknown[]) => silenced.getStore() ?? Reflect.apply(print, process.stdout, args);

async function uploadUnderFreeName(name: string, files: string[], root: string) {
  try {
    return await upload(name, files, root);
  } catch (error) {
    // The jobs of a matrix share one run, and so its names.
    if (!messageOf(error).includes("(409)")) throw error;
    return upload(`${name}-${randomBytes(3).toString("hex")}`, files, root);
  }
}

/** Returns the artifact's page. */
export async function uploadArtifact(job: Job, name: string, files: string[], root: string): Promise<string> {
  if (!job.env.ACTIONS_RESULTS_URL) throw new Error("This runner has no artifact service.");
  const uploaded = await Promise.race([
    silenced.run(true, uploadUnderFreeName, name, files, root),
    sleep(LIMIT_MS, undefined, { ref: false }),
  ]);
  if (!uploaded) throw new Error("The upload took more than two minutes.");
  return `${job.runUrl}/artifacts/${uploaded.id}`;
}
