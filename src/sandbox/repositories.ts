import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { Job } from "../config/job.js";
import type { Git } from "../git/git.js";
import type { Folders } from "./folders.js";
import { copyGitDirectory, type GitSetting, type RealGit, realGitOf } from "./git-directory.js";
import { runSystemProgram } from "./host.js";
import type { MountRule } from "./mounts.js";
import { entryAt, isWithin, resolveLinks } from "./paths.js";

/** Kept outside the agent's folder: it may change what is in its git directory, but not what gets mounted. */
export const stateFolder = (folders: Folders) => join(folders.private, "sandbox");
export const agentGitFolder = (folders: Folders, index = 0) => join(stateFolder(folders), "git", String(index));

/** Exists only inside the sandbox. */
const STORE = "/run/infer-action";

interface Repository extends Partial<RealGit> {
  dotGit: string;
  isFolder: boolean;
  /** Its copy lies in its parent's, as `.git/modules/<name>`. */
  isModule?: boolean;
}

interface State {
  /** The `.git` and `HEAD` entries that are not the agent's. */
  known: string[];
  repositories: Repository[];
  /** The agent may have written to the workspace since it was last cleared. */
  open: boolean;
}

/** The stores that a clone made with `--reference` borrows objects from. */
function borrowedStores(objects: string): string[] {
  const list = join(objects, "info/alternates");
  const lines = existsSync(list) ? readFileSync(list, "utf8").split("\n") : [];
  return lines.filter((line) => line.startsWith("/")).map((line) => resolve(line));
}

/** Gives the workspace, its submodules and the other checkouts in it git directories of the agent's own. */
export async function coverRepositories(git: Git, job: Job, folders: Folders, workspace: string) {
  const file = join(stateFolder(folders), "repositories.json");
  const fresh = !existsSync(file);
  const state: State = fresh ? { known: [], repositories: [], open: false } : JSON.parse(readFileSync(file, "utf8"));
  const { repositories } = state;
  const save = (open: boolean) => {
    writeFileSync(`${file}.new`, JSON.stringify({ ...state, open }));
    renameSync(`${file}.new`, file);
  };

  function add(dotGit: string, firstNew: number): Promise<void> | undefined {
    const entry = entryAt(dotGit);
    if (!entry || entry.isSymbolicLink() || repositories.some((other) => other.dotGit === dotGit)) return undefined;
    const real = realGitOf(dotGit, entry.isDirectory());
    const parent = repositories.findIndex(
      (other, at) => at >= firstNew && other.isFolder && real && isWithin(join(other.dotGit, "modules"), real.gitDir),
    );
    const index = repositories.push({ dotGit, isFolder: entry.isDirectory(), isModule: parent >= 0, ...real }) - 1;
    const own = agentGitFolder(folders, index);
    rmSync(own, { recursive: true, force: true });
    mkdirSync(own, { recursive: true });
    if (!real) return undefined;

    const parentGit = repositories[parent]?.dotGit;
    const folder = parentGit ? join(agentGitFolder(folders, parent), relative(parentGit, real.gitDir)) : own;
    const settings: GitSetting[] = parentGit ? [["core.worktree", relative(real.gitDir, dirname(dotGit))]] : [];
    if (index === 0) {
      settings.push(["remote.origin.url", job.repoUrl], ["remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"]);
    }
    return copyGitDirectory(git, { ...real, folder, settings, alternate: `${STORE}/${index}/objects` });
  }

  function rulesFor({ dotGit, isFolder, isModule, gitDir, commonDir }: Repository, index: number): MountRule[] {
    if (resolveLinks(dotGit, workspace)?.real !== dotGit) return [];
    const source = agentGitFolder(folders, index);
    const store = `${STORE}/${index}`;
    // git-lfs looks for its objects beside each alternate.
    const stores = (commonDir ? ["objects", "lfs/objects"] : []).flatMap((name): MountRule[] => {
      const real = resolveLinks(join(commonDir ?? "", name), workspace)?.real;
      return real ? [{ path: join(store, name), show: "read", source: real }] : [];
    });
    const borrowed = commonDir ? borrowedStores(join(commonDir, "objects")) : [];
    for (const path of borrowed) {
      if (!isWithin(workspace, path) && resolveLinks(path, workspace)?.real === path)
        stores.push({ path, show: "read" });
    }
    if (isFolder) return [...stores, { path: dotGit, show: "write", source }];
    if (isModule || !gitDir) return [...stores, { path: dotGit, show: "read" }];
    // A git directory kept apart from its work tree.
    const covered = commonDir && isWithin(workspace, commonDir) && !commonDir.split("/").includes(".git");
    return [
      ...stores,
      ...(covered ? [{ path: commonDir, show: "empty" } as const] : []),
      { path: `${store}/git`, show: "write", source },
      { path: dotGit, show: "text", text: `gitdir: ${store}/git\n` },
    ];
  }

  if (state.open) await removeGitEntries(workspace, state.known, { bare: false });
  else {
    const firstNew = repositories.length;
    const [found] = await Promise.all([findGitEntries(workspace), add(join(workspace, ".git"), firstNew)]);
    state.known = found;
    // Parents come first, since a submodule's copy goes into its parent's.
    const nested = found.filter((path) => basename(path) === ".git").sort((a, b) => a.length - b.length);
    await Promise.all(nested.map((dotGit) => add(dotGit, firstNew)));
    save(true);
  }

  return {
    /** The agent's git directory is new, so it holds nothing that the agent planted. */
    fresh,
    rules: repositories.flatMap(rulesFor),
    /** Call once nothing runs inside any more. */
    async clear() {
      await removeGitEntries(workspace, state.known, { bare: true });
      if (existsSync(file)) save(false);
    },
  };
}

/** A folder that cannot be listed can still be entered, so it could hide a repository from the search. */
const UNLOCK = "-type d ( -readable -executable -o -exec chmod u+rx {} ; ) -false -o".split(" ");

/** Makes git take a folder for a bare repository, and so read the `config` beside it. */
const IS_BARE = "[ -e commondir ] || { [ -e objects ] && [ -e refs ]; }";
const REMOVE = 'chmod u+w .; rm -rf "$0" 2>/dev/null || { chmod -R u+rwx "$0"; rm -rf "$0"; }';

/** Every `.git` in the workspace and every bare repository's `HEAD`. Not a `.git` link, which no mount can cover. */
async function findGitEntries(workspace: string): Promise<string[]> {
  const search = ["-name", ".git", "-prune", "!", "-type", "l", "-print0", "-o", "-name", "HEAD", "-print0"];
  // A folder that find may not read is closed to the agent too.
  const { stdout } = await runSystemProgram(["find", workspace, ...search]);
  const isRepository = (path: string) => path.endsWith("/.git") || entryAt(join(dirname(path), "objects"));
  return stdout.split("\0").slice(0, -1).filter(isRepository);
}

/** Removes what would make a later step's git read the agent's config. It all stays in find: names may be any bytes. */
async function removeGitEntries(workspace: string, known: string[], { bare }: { bare: boolean }): Promise<void> {
  const unlessKnown = (script: string) => [
    "(",
    ...known.flatMap((path) => ["-path", path.replace(/[*?[\\]/g, "\\$&"), "-o"]),
    ...["-execdir", "sh", "-c", `${script} || echo failed`, "{}", ";", ")"],
  ];
  const heads = ["-name", "HEAD", "!", "-type", "d", ...unlessKnown(`! { ${IS_BARE}; } || { ${REMOVE}; }`)];
  const search = ["-name", ".git", "-prune", ...unlessKnown(REMOVE), "-o", ...UNLOCK, ...(bare ? heads : ["-false"])];
  const { stdout, stderr } = await runSystemProgram(["find", workspace, ...search]);
  if (stdout)
    throw new Error(`A repository that the agent left in the workspace could not be removed: ${stderr.trim()}`);
}
