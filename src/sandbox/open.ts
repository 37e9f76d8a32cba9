import { appendFileSync, cpSync, existsSync, mkdirSync, realpathSync, renameSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Job } from "../config/job.js";
import type { Git } from "../git/git.js";
import { ActionError } from "../lib/errors.js";
import { enterHolder } from "./enter.js";
import type { Folders } from "./folders.js";
import { type RealGit, realGitOf } from "./git-directory.js";
import { cannotIsolate, isolate } from "./isolate.js";
import type { MountRule, View } from "./mounts.js";
import { onlineBeside } from "./online.js";
import { entryAt, isWithin, resolveLinks } from "./paths.js";
import { type Sandbox, spawnGroup } from "./process.js";
import { endTracked, tracked } from "./process-tree.js";
import { agentGitFolder, coverRepositories, stateFolder } from "./repositories.js";
import { takeSnapshot } from "./snapshot.js";
import { viewOfRunner } from "./view.js";
import { hostsFile, type Wall } from "./wall.js";

export interface SandboxPlan {
  job: Job;
  folders: Folders;
  hostGit: Git;
  isolate: boolean;
  /** The `pass-paths` input. */
  passPaths: string[];
  /** Visible and read-only, even under a hidden folder. They must exist by now. */
  readable: string[];
  /** Without one, the agent has the job's network. */
  wall?: Wall;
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
  const { gitDir } = checkout(plan.job);
  if (plan.isolate) return openIsolated(plan, gitDir);
  const launched = join(plan.folders.private, "launched.jsonl");
  const sweep = async () => endTracked(launched);
  await sweep();
  const launcher = tracked({ launch: spawnGroup }, launched);
  return {
    launch(argv, spawnOptions) {
      const running = launcher.launch(argv, spawnOptions);
      return spawnOptions.online ? { ...running, exit: running.exit.finally(() => running.kill("SIGKILL")) } : running;
    },
    sweep,
    close: sweep,
  };
}

/** Where the LFS objects that the agent adds end up. It can write there, so check each file against its id. */
export function lfsObjectsFolder(folders: Folders, job: Job, isolate: boolean): string {
  return join(isolate ? agentGitFolder(folders) : checkout(job).commonDir, "lfs", "objects");
}

/** A tracked file is in the repository's history anyway, and covering it would look like an edit. */
async function trackedAmong(git: Git, workspace: string, gitDir: string, rules: MountRule[]): Promise<MountRule[]> {
  if (rules.length === 0) return [];
  const names = rules.map((rule) => relative(workspace, rule.path));
  const listed = await git(["ls-files", "-z", "--", ...names], { env: { GIT_INDEX_FILE: join(gitDir, "index") } });
  const tracked = listed.split("\0").map((name) => join(workspace, name));
  return rules.filter((rule) => tracked.some((path) => isWithin(rule.path, path)));
}

async function openIsolated(plan: SandboxPlan, gitDir: string): Promise<Sandbox> {
  if (process.platform !== "linux") throw cannotIsolate("the sandbox needs Linux");
  const { job, folders, hostGit, wall } = plan;
  const workspace = realpathSync(job.workspace);
  const folder = stateFolder(folders);
  mkdirSync(folder, { recursive: true, mode: 0o700 });

  const inWorkspace = (rule: MountRule) => rule.path !== workspace && isWithin(workspace, rule.path);

  // The view is worked out while git and find run.
  const [repositories, runner] = await Promise.all([
    coverRepositories(hostGit, job, folders, workspace),
    Promise.resolve().then(() => viewOfRunner(plan, workspace)),
  ]);
  const masks = runner.rules.filter((rule) => inWorkspace(rule) && !isWithin(folders.root, rule.path));
  const inHistory = await trackedAmong(hostGit, workspace, gitDir, masks);
  if (repositories.fresh) {
    const names = masks.flatMap((rule) => (inHistory.includes(rule) ? [] : relative(workspace, rule.path)));
    const patterns = names.map((name) => `\n/${name.replace(/[*?[\\ ]/g, "\\$&")}\n`);
    appendFileSync(join(agentGitFolder(folders), "info/exclude"), patterns.join(""));
  }

  const ownFiles = protectOwnFiles(plan.readable, workspace, join(folder, "own"));
  const viewWith = (own: MountRule[]): View => ({
    links: runner.links,
    rules: [
      ...runner.rules.filter((rule) => !inHistory.includes(rule)),
      ...own,
      ...repositories.rules,
      ...(wall ? [hostsFile(wall)] : []),
    ].map((rule) => (inWorkspace(rule) ? { ...rule, pinned: true } : rule)),
  });
  const isolation = await isolate(folder, viewWith(ownFiles), wall);
  const { holder, closeDoors } = isolation;
  const inside = enterHolder(holder, wall);
  const online = onlineBeside(holder);

  async function close(): Promise<void> {
    await Promise.all([online.sweep(), inside.close()]);
    closeDoors();
    await repositories.clear();
  }
  let closing: Promise<void> | undefined;
  return {
    launch(argv, spawnOptions) {
      // A sandbox that has ended refuses every launch.
      if (spawnOptions.online && !closing && holder.alive()) return online.launch(argv, spawnOptions);
      return inside.launch(argv, spawnOptions);
    },
    sweep: async () => void (await Promise.all([online.sweep(), inside.sweep()])),
    close: () => (closing ??= close()),
    // No write in a throwaway sandbox reaches the checkout, so the action's files need no protection there.
    snapshot: (kept) => takeSnapshot({ isolation, view: viewWith([]), wall, folders, workspace }, kept),
  };
}

/**
 * With `uses: ./`, the post step runs files from the workspace, with every secret. The agent gets copies of the
 * bundle and the manifest in their place: it can edit and commit them, and the real ones never change. Anything else
 * in the workspace that the action depends on is read-only.
 */
function protectOwnFiles(readable: string[], workspace: string, copies: string): MountRule[] {
  function copyOf(path: string): MountRule {
    const source = join(copies, relative(workspace, path));
    if (!existsSync(source)) {
      cpSync(path, `${source}.new`, { recursive: true, preserveTimestamps: true, verbatimSymlinks: true });
      renameSync(`${source}.new`, source);
    }
    return { path, show: "write", source };
  }

  const bundle = dirname(process.argv[1] ?? "/");
  return [bundle, ...readable].flatMap((given): MountRule[] => {
    const path = resolveLinks(given, workspace)?.real;
    if (!path || path === workspace || !isWithin(workspace, path)) return [];
    const manifest = join(dirname(path), "action.yml");
    if (entryAt(path)?.isDirectory() && entryAt(manifest)?.isFile()) return [copyOf(path), copyOf(manifest)];
    return given === bundle ? [] : [{ path, show: "read" }];
  });
}

export const noCheckout = () =>
  new ActionError(
    "The workspace holds no git checkout.",
    "Add `actions/checkout` as a step before this one, and give its `path`, if any, as `working-directory`. It needs git 2.18 or later on the runner.",
  );
