import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import type { Folders } from "../edges/folders.js";
import { agentGitFolder } from "../edges/sandbox/repositories.js";
import type { Inside } from "./inside.js";

const FILES = [
  "config",
  "config.worktree",
  "shallow",
  "info/exclude",
  "info/attributes",
  "info/sparse-checkout",
  "objects/info/alternates",
];

export const skeletonFolder = (folders: Folders) => join(folders.shared, "git-skeleton");

/** Before the agent comes, copies the few files from which its git directory can be made again. */
export function keepGitSkeleton({ config, folders, job }: Inside): void {
  const gitDir = config.sandbox ? agentGitFolder(folders) : join(job.workspace, ".git");
  for (const file of FILES.filter((name) => existsSync(join(gitDir, name)))) {
    cpSync(join(gitDir, file), join(skeletonFolder(folders), file));
  }
}
