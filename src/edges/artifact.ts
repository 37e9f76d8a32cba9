import { DefaultArtifactClient } from "@actions/artifact";
import type { Job } from "./job.js";

/** Returns the artifact's page. */
export async function uploadArtifact(job: Job, name: string, files: string[], root: string): Promise<string> {
  const { id } = await new DefaultArtifactClient().uploadArtifact(name, files, root);
  return `${job.runUrl}/artifacts/${id}`;
}
