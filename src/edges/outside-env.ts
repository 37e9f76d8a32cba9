import { isAbsolute, resolve } from "node:path";
import type { Env } from "../values/addition.js";
import type { Job } from "./job.js";
import { within } from "./sandbox/paths.js";

/** The job's PATH without the workspace's folders, in which the agent could plant a program. */
export const pathOutside = ({ env, workspace }: Job) =>
  (env.PATH ?? "")
    .split(":")
    .filter((folder) => isAbsolute(folder) && !within(workspace, resolve(folder)))
    .join(":");

/**
 * The variables for a program that runs outside the sandbox, less each entry that leads into the workspace.
 * `LD_LIBRARY_PATH`, `PYTHONPATH` and many others would have it load what the agent or a pull request put there.
 */
export function envOutside(job: Job, env: Env = job.env): Env {
  const leadsInside = (entry: string) => `${entry}/`.includes(`${job.workspace}/`);
  const kept = Object.entries(env).flatMap(([name, value]) => {
    const entries = value.split(":").filter((entry) => !leadsInside(entry));
    return entries.length > 0 ? [[name, entries.join(":")]] : [];
  });
  return { ...Object.fromEntries(kept), PATH: pathOutside(job) };
}
