// The agent can wreck its git directory. Its files are still there, so a new one is put under them.

import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { fetchRefs } from "../git/remote.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { Folders } from "../sandbox/folders.js";
import { agentGitFolder } from "../sandbox/repositories.js";
import { shareFetched } from "./entry.js";
import type { Workspace } from "./workspace.js";

// Without the sandbox this is the checkout's own, so whatever is sound stays.
const REBUILD = `set -e
mkdir -p .git/objects .git/refs && chmod -R u+rwX .git
(cd .git && rm -rf index HEAD ./*_HEAD ./*.lock commondir config config.worktree)
cp -R "$1/." .git
echo "ref: refs/heads/$2" > .git/HEAD
git for-each-ref > /dev/null || { rm -rf .git/refs .git/packed-refs .git/logs; mkdir .git/refs; }
[ -d .git/modules ] || git config diff.ignoreSubmodules dirty`;

/** Without the sandbox the checkout's own objects may be gone. The work then starts again from the last push. */
async function refetch({ run: { hostGit, job, plan, journal } }: Workspace): Promise<void> {
  const { tip = plan.start } = journal.workspace;
  const { heads } = journal.delivery;
  if ((await hostGit.attempt(["cat-file", "-e", `${tip}^{tree}`])).code === 0) return;
  const pushed = heads[plan.branch]?.remote;
  await fetchRefs(hostGit, job, ["--no-tags", "--depth=1"], [plan.start, plan.trusted]);
  if (pushed) await fetchRefs(hostGit, job, ["--no-tags"], [pushed]);
  journal.save("workspace", { tip: pushed, refetched: pushed });
}

export async function repairGitDirectory(workspace: Workspace, cause: unknown): Promise<void> {
  const { script, sandboxGit } = workspace;
  const { folders, plan, journal } = workspace.run;
  log.info(`The agent's git directory is damaged, so it is made again. ${messageOf(cause)}`);
  await script(REBUILD, [skeletonFolder(folders), plan.branch]);
  await refetch(workspace);
  await shareFetched(workspace, [`refs/heads/${plan.branch} ${journal.workspace.tip ?? plan.start}`]);
  await sandboxGit(["reset", "--quiet"]);
}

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
export function keepGitSkeleton({ run: { config, folders, job } }: Workspace): void {
  const gitDir = config.sandbox ? agentGitFolder(folders) : join(job.workspace, ".git");
  for (const file of FILES.filter((name) => existsSync(join(gitDir, name)))) {
    cpSync(join(gitDir, file), join(skeletonFolder(folders), file));
  }
}
