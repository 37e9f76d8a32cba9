// The projects among a commit's files, each with the commands that install its dependencies.

import { posix } from "node:path";
import picomatch from "picomatch";
import { parseJson } from "../lib/format.js";
import { type InstallCommands, LOCKING_MANAGERS, type LockingManager } from "./install-commands.js";
import { linterInstall, RUN_DIRECTLY } from "./python-install.js";
import { UNLOCKED_ECOSYSTEMS } from "./unlocked-installs.js";

export interface Project extends InstallCommands, Pick<LockingManager, "isInstalledIn" | "manifest"> {
  /** The path of its lock file, or else of its manifest. */
  name: string;
  folder: string;
  manager: string;
  locked: boolean;
  /** The file that decides what is installed. Absent if any of several may. */
  pinnedBy?: string;
}

type ReadFile = (path: string) => Promise<string>;

const NAMES = [
  ...LOCKING_MANAGERS.flatMap(({ manifest, locks }) => [manifest, ...locks]),
  ...UNLOCKED_ECOSYSTEMS.flatMap(({ manifests }) => manifests),
  ...["pnpm-workspace.yaml", "setup.cfg", "Pipfile.lock", "libs.versions.toml"],
];

/** The names of the files that say what a project depends on. */
export const DEPENDENCY_FILE = new RegExp(
  [
    ...new Set(NAMES.map((name) => name.replaceAll(".", "\\."))),
    String.raw`(?:\w+[-_.])?requirements[\w./-]*\.txt|[\w.-]+\.(?:csproj|gemspec)`,
  ].join("|"),
);

const DEPENDENCY_PATH = new RegExp(`(^|/)(${DEPENDENCY_FILE.source})$`);
export const isDependencyFile = (path: string) => DEPENDENCY_PATH.test(path);

/** These name a project's tools too, but seldom change for that reason. */
export const TOOLS_FILE = /tox\.ini|\.pre-commit-config\.yaml|\.github\/workflows\/[\w.-]+\.ya?ml/;

/** What lies in such a folder is not needed by the project's own tests. */
const NOT_THE_PROJECT =
  /^(\..+|node_modules|vendor|third[_-]?party|_*(fixtures?|tests?)_*|testdata|(example|sample|demo|template|benchmark|doc)s?)$/i;
const DEEPEST = 3;
/** Further down, a manifest without a lock file is seldom a project of its own. */
const DEEPEST_UNLOCKED = 1;
const foldersOf = (path: string) => path.split("/").slice(0, -1);

async function lockedProject(path: string, files: Set<string>, read: ReadFile): Promise<Project | undefined> {
  const { dir, base: manifest } = posix.parse(path);
  const candidates = LOCKING_MANAGERS.filter((manager) => manager.manifest === manifest)
    .flatMap((manager) => manager.locks.map((lock) => ({ manager, lockFile: posix.join(dir, lock) })))
    .filter(({ lockFile }) => files.has(lockFile));
  if (!candidates[0]) return undefined;
  const text = manifest === "package.json" ? await read(path) : "";
  const [, wanted, version] = /"packageManager"\s*:\s*"(\w+)@(\d[\w.-]*)/.exec(text) ?? [];
  const { manager, lockFile } = candidates.find(({ manager }) => manager.name === wanted) ?? candidates[0];
  const { name, isInstalledIn } = manager;
  const commands = await manager.commands(() => read(lockFile), name === wanted ? version : undefined);
  const readBeside = async (name: string) => (files.has(posix.join(dir, name)) ? read(posix.join(dir, name)) : "");
  const linters = manifest === "pyproject.toml" && (await linterInstall(readBeside, await read(lockFile)));
  const withLinters = linters && { before: `${commands.before}\n${linters}`, advice: RUN_DIRECTLY };
  const pinnedBy = manager.checksumsOnly ? path : lockFile;
  return {
    name: lockFile,
    manifest,
    folder: dir || ".",
    manager: name,
    locked: true,
    pinnedBy,
    isInstalledIn,
    ...commands,
    ...withLinters,
  };
}

/** The manifests of a Node workspace's members. An install in one of them would prune the workspace's own. */
async function memberGlobs({ folder, manifest }: Project, files: Set<string>, read: ReadFile): Promise<string[]> {
  if (manifest !== "package.json") return [];
  const { workspaces } = Object(parseJson((await read(posix.join(folder, manifest))).trim()));
  const ofPnpm = posix.join(folder, "pnpm-workspace.yaml");
  const listed = files.has(ofPnpm) ? (await read(ofPnpm)).match(/(?<=^ *- +["']?)[^\s"'#]+/gm) : undefined;
  return [listed ?? workspaces?.packages ?? workspaces ?? []]
    .flat()
    .map((glob) => String(glob).replace(/^(!?)(.*)/s, (_, not, path) => not + posix.join(folder, path, manifest)));
}

function isMember(path: string, globs: string[]): boolean {
  const ignore = globs.flatMap((glob) => (glob.startsWith("!") ? glob.slice(1) : []));
  return picomatch.isMatch(
    path,
    globs.filter((glob) => !glob.startsWith("!")),
    { ignore },
  );
}

/** A project at the root stands for the members of its workspace too. */
async function unlockedProjects(folder: string, paths: string[], read: ReadFile, found: Project[]): Promise<Project[]> {
  const prefix = folder === "." ? "" : `${folder}/`;
  const names = paths.filter((path) => path.startsWith(prefix)).map((path) => path.slice(prefix.length));
  const files = { names, read: async (name: string) => (names.includes(name) ? read(prefix + name) : "") };
  const projects: Project[] = [];
  for (const { manifests, commands, isInstalledIn } of UNLOCKED_ECOSYSTEMS) {
    const manifest = manifests.find((name) => names.includes(name));
    const isCovered = found.some((other) => [".", folder].includes(other.folder) && manifests.includes(other.manifest));
    const install = manifest && !isCovered && (await commands(files));
    if (install) projects.push({ name: prefix + manifest, manifest, folder, locked: false, isInstalledIn, ...install });
  }
  return projects;
}

/** Those with a lock file come first, and of each kind those nearest the root. */
export async function findProjects(paths: string[], read: ReadFile): Promise<Project[]> {
  const files = new Set(paths);
  const own = paths
    .filter((path) => foldersOf(path).length <= DEEPEST && !foldersOf(path).some((name) => NOT_THE_PROJECT.test(name)))
    .sort((a, b) => foldersOf(a).length - foldersOf(b).length);
  const projects: Project[] = [];
  const members: string[] = [];
  for (const path of own) {
    const project = !isMember(path, members) && (await lockedProject(path, files, read));
    if (!project) continue;
    projects.push(project);
    members.push(...(await memberGlobs(project, files, read)));
  }
  const folders = own.filter((path) => foldersOf(path).length <= DEEPEST_UNLOCKED).map((path) => posix.dirname(path));
  for (const folder of new Set(folders)) projects.push(...(await unlockedProjects(folder, paths, read, projects)));
  return projects;
}
