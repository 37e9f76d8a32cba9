// What belongs in no commit although the repository does not ignore it: environments, caches, stores and huge files.

import { join } from "node:path";
import { describeObjects } from "../git/objects.js";
import { readablePath, type StatusEntry } from "../git/status.js";
import { codeList } from "../lib/markdown.js";
import type { RunContext } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { entryAt } from "../sandbox/paths.js";
import { statInCheckout } from "./preexisting-changes.js";
import { tipOf, withhold } from "./state.js";
import type { Workspace } from "./workspace.js";

/** GitHub refuses a push that holds a larger file. */
const LARGEST_FILE_BYTES = 100 * 2 ** 20;
/** On a full disk, new files must fit in the room that the action kept back, several times over. */
const FULL_DISK_BYTES = 4 * 2 ** 20;
const BLOCK_BYTES = 4096;

/** A folder that holds one of these is a tool's, whatever its name: venv, any cache, CMake, conda, npm, pnpm, Yarn and Go. */
const MARKS = [
  "pyvenv.cfg",
  "CACHEDIR.TAG",
  "CMakeCache.txt",
  "conda-meta/history",
  "_cacache",
  ".package-lock.json",
  ".modules.yaml",
  ".yarn-integrity",
  "trim.txt",
];
const NAMES =
  /(^|\/)(node_modules|bower_components|__pycache__|CMakeFiles|\.(pnpm-store|m2|gradle|tox|nox|terraform|turbo|parcel-cache|(pytest|mypy|ruff)_cache)|\.yarn\/(cache|unplugged)|vendor\/bundle|pkg\/(mod|sumdb))\/$/;
/** pnpm's store has no mark but its layout. */
const PNPM_STORE = /^(.+\/)v\d+\/files\/[\da-f]{2}\/[\da-f]{100,}/;
/** A test's made-up project may look like any of them. */
const FIXTURE = /(^|\/)(_*fixtures?_*|testdata)\/(?!.*__pycache__\/$)/;

interface NewFile {
  path: string;
  bytes: number;
  /** It is in no earlier commit. */
  added: boolean;
}

/** Each path to leave out, with the folder or file to name for it. Nothing is named for a tracked file. */
type Bulk = Map<string, string | undefined>;

const foldersOf = (path: string) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1));

/** A folder that one of `commits` has is the repository's own choice, and stays. */
export async function findBulk({ sandboxGit, run }: Workspace, files: NewFile[], commits: string[]): Promise<Bulk> {
  const added = files.flatMap(({ path, added }) => (added ? path : []));
  const folders = new Set(added.flatMap(foldersOf));
  const listed = new Set(added);
  const stores = new Set(added.map((path) => PNPM_STORE.exec(path)?.[1]));
  const exists = (path: string) =>
    listed.has(path) || folders.has(`${path}/`) || statInCheckout(run.job.workspace, path);
  // Go's mark has too common a name to count alone.
  const isMarked = (folder: string) =>
    MARKS.some((mark) => exists(folder + mark) && (mark !== "trim.txt" || exists(`${folder}ff`)));
  const suspects = [...folders].filter(
    (folder) =>
      !FIXTURE.test(folder) && !folder.includes("\n") && (NAMES.test(folder) || stores.has(folder) || isMarked(folder)),
  );
  const places = suspects.flatMap((folder) => commits.map((commit) => `${commit}:${readablePath(folder)}`));
  const found = await describeObjects(sandboxGit, places);
  const isNew = (index: number) => commits.every((_, at) => !found[index * commits.length + at]);
  const tools = new Set(suspects.filter((_, index) => isNew(index)));

  const bulk: Bulk = new Map();
  for (const { path, bytes, added } of files) {
    const folder = added && foldersOf(path).find((candidate) => tools.has(candidate));
    if (folder || bytes > LARGEST_FILE_BYTES) bulk.set(path, folder || (added ? path : undefined));
  }
  return bulk;
}

export async function findBulkInWorktree(workspace: Workspace, entries: StatusEntry[]): Promise<Bulk> {
  const { sandboxGit, run } = workspace;
  const files = entries.map(({ path, committed }) => ({
    path,
    added: !committed,
    bytes: statInCheckout(run.job.workspace, path)?.size ?? 0,
  }));
  // Only a pointer is committed for a file in LFS.
  for (const file of files.filter(({ bytes }) => bytes > LARGEST_FILE_BYTES && !run.journal.run.diskFull)) {
    if ((await sandboxGit(["check-attr", "filter", "--", readablePath(file.path)])).endsWith(": lfs")) file.bytes = 0;
  }
  const bulk = await findBulk(workspace, files, [tipOf(run), run.plan.trusted]);
  if (!run.journal.run.diskFull) return bulk;
  const wanted = files.filter(({ path, added }) => added && !bulk.has(path));
  for (const path of beyondRoom(run.job.workspace, wanted)) bulk.set(path, path);
  return bulk;
}

/** The files that do not fit on a full disk. What filled it is in the heaviest folder, and was written last. */
function beyondRoom(checkout: string, files: NewFile[]): string[] {
  const weights = new Map<string | undefined, number>();
  const ranked = files.map(({ path, bytes }) => {
    const [folder] = foldersOf(path);
    weights.set(folder, (weights.get(folder) ?? 0) + bytes);
    return { path, folder, bytes: Math.max(bytes, BLOCK_BYTES), written: statInCheckout(checkout, path)?.ctimeMs ?? 0 };
  });
  ranked.sort((a, b) => (weights.get(a.folder) ?? 0) - (weights.get(b.folder) ?? 0) || a.written - b.written);
  let room = FULL_DISK_BYTES;
  return ranked.flatMap(({ path, bytes }) => {
    if (bytes > room) return path;
    room -= bytes;
    return [];
  });
}

const MOST_NAMED = 21;

export function recordBulk({ journal, job }: RunContext, bulk: Bulk): void {
  if (bulk.size === 0 && !journal.workspace.bulk) return;
  // The agent may have deleted what an earlier commit left out.
  const earlier = (journal.workspace.bulk ?? []).filter((name) => entryAt(join(job.workspace, name)));
  const names = [...bulk.values()].flatMap((name) => (name ? readablePath(name) : []));
  journal.save("workspace", { bulk: [...new Set([...earlier, ...names])].slice(0, MOST_NAMED) });
  const tracked = [...bulk].flatMap(([path, name]) => (name ? [] : path));
  withhold(journal, tracked, "GitHub takes no file over 100 MB");
}

export function noteBulk(journal: Journal): void {
  const { bulk = [] } = journal.workspace;
  const large = journal.run.diskFull ? "files for which the disk had no room" : "files over GitHub's limit of 100 MB";
  const why = `Environments, caches, package stores and ${large} stay out.`;
  if (bulk.length > 0) journal.note(`**Not committed:** ${codeList(bulk, MOST_NAMED - 1)}. ${why}`);
}
