// Putting the work tree on the run's branch, and leaving the checkout in order afterwards.

import { copyFileSync, cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Git, NO_LFS } from "../git/git.js";
import { fetchById, fetchRefs, readShallow } from "../git/remote.js";
import { DETACHED, differingPaths, type GitStatus, readablePath, readStatus, restorePaths } from "../git/status.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { Folders } from "../sandbox/folders.js";
import { type PreexistingChanges, recordPreexistingChanges } from "./preexisting-changes.js";
import { type KeptFiles, keepFiles, restoreCheckout } from "./read-only.js";
import type { SetupFiles } from "./setup-files.js";
import { hasWork, tipOf } from "./state.js";
import { agentGitDirectory, type Workspace } from "./workspace.js";

export interface StartingPoint {
  head: string;
  branch: string;
  preexisting: PreexistingChanges;
  setup?: SetupFiles;
  /** In a run that only reads. */
  kept?: KeptFiles;
}

// Apart from the journal, which is written often, as the list of files can be long.
const foundFile = (folders: Folders) => join(folders.private, "found.json");
const configCopy = (folders: Folders) => join(folders.private, "git-config");
const realConfig = ({ run: { job } }: Workspace) => join(job.workspace, ".git", "config");

/** The checkout as the run found it. Absent if the run never entered it. */
export const readStartingPoint = (folders: Folders): StartingPoint | undefined =>
  existsSync(foundFile(folders)) ? JSON.parse(readFileSync(foundFile(folders), "utf8")) : undefined;

export const saveStartingPoint = (folders: Folders, found: StartingPoint) =>
  writeFileSync(foundFile(folders), JSON.stringify(found));

/** Gives up the changes that would keep git from switching to `commit`, and returns their paths. */
export async function clearWayTo(git: Git, { head, entries, unnormalised }: GitStatus, commit: string) {
  if (commit === head || entries.length + unnormalised.length === 0) return new Set<string>();
  // A branch with no commit yet cannot be compared.
  const differing = new Set(await differingPaths(git, head, commit).catch(() => []));
  const paths = [...entries.map(({ path }) => path), ...unnormalised].filter((path) => differing.has(path));
  await restorePaths(git, paths, commit);
  return new Set(paths.filter((path) => !unnormalised.includes(path)));
}

/** A run that only reads has no branch. */
export function switchToBranch({ sandboxGit, run: { plan } }: Workspace, start: string[]): Promise<string> {
  const target = plan.route === "none" ? ["--detach"] : ["--no-track", "-C", plan.branch];
  return sandboxGit(["switch", "--quiet", ...target, ...start], { env: NO_LFS });
}

/** Tells the agent's git directory about what was fetched outside: the new shallow cuts, and refs for the commits. */
export async function shareFetched({ script, run: { job, config } }: Workspace, refs: string[] = []): Promise<void> {
  const cuts = config.sandbox ? await readShallow(job) : undefined;
  const shallow = cuts === undefined ? "" : cuts ? "cat > .git/shallow" : "rm -f .git/shallow";
  await script(`${shallow}\nfor line; do echo "update $line"; done | git update-ref --stdin`, refs, { input: cuts });
}

/** Nothing under `scratch` is ever committed. */
export async function enterWorkspace(workspace: Workspace, scratch: string): Promise<StartingPoint> {
  const { sandboxGit } = workspace;
  const { plan, folders } = workspace.run;
  // Without the sandbox the agent's git commands write to the real config.
  if (!workspace.run.config.sandbox) copyFileSync(realConfig(workspace), configCopy(folders));
  keepGitSkeleton(workspace);
  const status = await readStatus(sandboxGit, ["--ignored=matching"]);
  const { head, branch, entries } = status;
  const kept = plan.route === "none" ? await keepFiles(workspace, entries) : undefined;
  const replaced = await clearWayTo(sandboxGit, status, plan.start);
  const names = [...replaced].map(readablePath).join(", ");
  if (names) log.warning(`The branch replaces files that an earlier step changed: ${names}`);
  const dirty = entries.filter(({ path }) => !replaced.has(path));
  const found = { head, branch, kept, preexisting: await recordPreexistingChanges(workspace, dirty, scratch) };
  saveStartingPoint(folders, found);
  // With no start point git leaves the index alone, which is much faster in a large repository.
  const start = plan.start === head ? [] : [plan.start];
  if (plan.route !== "none" || plan.start !== head) await switchToBranch(workspace, start);
  return found;
}

/** Puts the checkout's HEAD on the branch that has the work, as the remote has it, so that a later step can push on top. */
async function pointAtWork({ run }: Workspace): Promise<void> {
  const { hostGit, job, plan, config, journal } = run;
  const tip = tipOf(run);
  const { result: delivery, heads } = journal.delivery;
  const branch = delivery?.branch ?? plan.branch;
  const commit = heads[branch]?.local === tip ? heads[branch].remote : tip;
  if (commit !== tip && config["sign-commits"]) await fetchById(run, commit);
  const ref = `refs/heads/${branch}`;
  await hostGit(["update-ref", ref, commit]);
  await Promise.all([
    hostGit(["symbolic-ref", "HEAD", ref]),
    hostGit(["read-tree", "--reset", "-i", commit], { env: { GIT_INDEX_FILE: join(job.workspace, ".git", "index") } }),
  ]);
}

/**
 * Later steps find the run's branch if there is work on it, and otherwise the commit that was checked out. That way
 * a fork's code is never left for them to run.
 */
export async function leaveWorkspace(workspace: Workspace, found: StartingPoint): Promise<void> {
  const { sandboxGit, sandbox } = workspace;
  const { plan, config, folders } = workspace.run;
  const worked = hasWork(workspace.run.journal);
  const { kept } = found;
  if (kept) {
    const restore = () => restoreCheckout(workspace, found, kept);
    await restore().catch((error) => repairGitDirectory(workspace, error).then(restore));
  } else if (!worked && (plan.start !== found.head || !config.sandbox)) {
    const back = ["switch", "--quiet", ...(found.branch === DETACHED ? ["--detach", found.head] : [found.branch])];
    await sandboxGit(back, { env: NO_LFS }).catch(() => sandboxGit([...back, "--discard-changes"], { env: NO_LFS }));
  }
  await sandbox.close();
  if (existsSync(configCopy(folders))) copyFileSync(configCopy(folders), realConfig(workspace));
  if (worked) await pointAtWork(workspace);
}

// The agent can wreck its git directory. Its files are still there, so a new one is put under them.

// Without the sandbox this is the checkout's own, so whatever is sound stays.
const REBUILD = `set -e
mkdir -p .git/objects .git/refs && chmod -R u+rwX .git
(cd .git && rm -rf index HEAD ./*_HEAD ./*.lock commondir config config.worktree)
cp -R "$1/." .git
echo "ref: refs/heads/$2" > .git/HEAD
git for-each-ref > /dev/null || { rm -rf .git/refs .git/packed-refs .git/logs; mkdir .git/refs; }
[ -d .git/modules ] || git config diff.ignoreSubmodules dirty`;

/** Without the sandbox the checkout's own objects may be gone. The work then starts again from the last push. */
async function refetch({ run }: Workspace): Promise<void> {
  const { hostGit, job, plan, journal } = run;
  if (await hostGit.succeeds(["cat-file", "-e", `${tipOf(run)}^{tree}`])) return;
  const pushed = journal.delivery.heads[plan.branch]?.remote;
  await fetchRefs(hostGit, job, ["--no-tags", "--depth=1"], [plan.start, plan.trusted]);
  if (pushed) await fetchById(run, pushed);
  journal.save("workspace", { tip: pushed, refetched: pushed, otherBranches: undefined });
}

export async function repairGitDirectory(workspace: Workspace, cause: unknown): Promise<void> {
  const { script, sandboxGit } = workspace;
  const { folders, plan } = workspace.run;
  log.info(`The agent's git directory is damaged, so it is made again. ${messageOf(cause)}`);
  await script(REBUILD, [skeletonFolder(folders), plan.branch]);
  await refetch(workspace);
  await shareFetched(workspace, [`refs/heads/${plan.branch} ${tipOf(workspace.run)}`]);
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

const skeletonFolder = (folders: Folders) => join(folders.shared, "git-skeleton");

/** Before the agent comes, copies the few files from which its git directory can be made again. */
function keepGitSkeleton({ run }: Workspace): void {
  const gitDir = agentGitDirectory(run);
  for (const file of FILES.filter((name) => existsSync(join(gitDir, name)))) {
    cpSync(join(gitDir, file), join(skeletonFolder(run.folders), file));
  }
}
