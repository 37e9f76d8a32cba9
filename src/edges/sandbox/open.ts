import { join } from "node:path";
import { noCheckout } from "../../values/error.js";
import type { Folders } from "../folders.js";
import type { Job } from "../job.js";
import { type RealGit, realGitOf } from "./git-directory.js";
import { openIsolated } from "./isolated.js";
import { entryAt } from "./paths.js";
import { openPlain } from "./plain.js";
import { agentGitFolder } from "./repositories.js";
import type { Sandbox } from "./sandbox.js";

export interface SandboxPlan {
  job: Job;
  folders: Folders;
  isolate: boolean;
  /** The `pass-paths` input. */
  passPaths: string[];
  /** Visible and read-only, even under a hidden folder. They must exist by now. */
  readable: string[];
}

function checkout({ workspace }: Job): RealGit {
  const dotGit = join(workspace, ".git");
  const entry = entryAt(dotGit);
  const real = entry && !entry.isSymbolicLink() && realGitOf(dotGit, entry.isDirectory());
  if (real) return real;
  throw noCheckout();
}

/** Opening again over the same folders carries on from where a killed run stopped. */
export async function openSandbox(plan: SandboxPlan): Promise<Sandbox> {
  checkout(plan.job);
  return plan.isolate ? openIsolated(plan) : openPlain(plan.folders);
}

/** Where the LFS objects that the agent adds end up. It can write there, so check each file against its id. */
export function lfsObjectsFolder(folders: Folders, job: Job, isolate: boolean): string {
  return join(isolate ? agentGitFolder(folders) : checkout(job).commonDir, "lfs", "objects");
}
