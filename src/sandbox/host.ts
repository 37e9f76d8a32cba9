import { existsSync, mkdirSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import type { Env, Job } from "../config/job.js";
import type { Folders } from "./folders.js";
import { isWithin } from "./paths.js";
import { openPlain } from "./process-tree.js";

/** For the programs that build and clear the sandbox. The job's own PATH may lead into the workspace. */
export const SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";

export const SYSTEM_ONLY = { cwd: "/", env: { PATH: SYSTEM_PATH } };

/** The job's PATH without the workspace's folders, in which the agent could plant a program. */
export const pathOutside = ({ env, workspace }: Job) =>
  (env.PATH ?? "")
    .split(":")
    .filter((folder) => isAbsolute(folder) && !isWithin(workspace, resolve(folder)))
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

/** By full path, since sudo searches a PATH of its own. */
export function systemProgram(name: string): string {
  const paths = SYSTEM_PATH.split(":").map((folder) => `${folder}/${name}`);
  return paths.find(existsSync) ?? name;
}

/**
 * Starts programs on the runner itself, and notes them under `name`. Opening it again ends them all, with whatever
 * they started, so post can clear up after a killed main.
 */
export function trackedHost(folders: Folders, name: string) {
  const notes = join(folders.private, name);
  mkdirSync(notes, { recursive: true });
  return openPlain({ ...folders, private: notes });
}
