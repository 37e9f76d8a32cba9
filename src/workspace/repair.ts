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
async function refetch({ hostGit: outside, job, plan, journal }: Workspace): Promise<void> {
  const { tip = plan.start, heads } = journal.state;
  if ((await outside.attempt(["cat-file", "-e", `${tip}^{tree}`])).code === 0) return;
  const pushed = heads[plan.branch]?.remote;
  await fetchRefs(outside, job, ["--no-tags", "--depth=1"], [plan.start, plan.trusted]);
  if (pushed) await fetchRefs(outside, job, ["--no-tags"], [pushed]);
  journal.save({ tip: pushed, heads: pushed ? { [plan.branch]: { local: pushed, remote: pushed } } : {} });
}

export async function repairGitDirectory(inside: Workspace, cause: unknown): Promise<void> {
  const { script, sandboxGit: git, folders, plan, journal } = inside;
  log.info(`The agent's git directory is damaged, so it is made again. ${messageOf(cause)}`);
  await script(REBUILD, [skeletonFolder(folders), plan.branch]);
  await refetch(inside);
  await shareFetched(inside, [`refs/heads/${plan.branch} ${journal.state.tip ?? plan.start}`]);
  await git(["reset", "--quiet"]);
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
export function keepGitSkeleton({ config, folders, job }: Workspace): void {
  const gitDir = config.sandbox ? agentGitFolder(folders) : join(job.workspace, ".git");
  for (const file of FILES.filter((name) => existsSync(join(gitDir, name)))) {
    cpSync(join(gitDir, file), join(skeletonFolder(folders), file));
  }
}
