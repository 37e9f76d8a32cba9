// Reading files out of a commit. The work tree is not touched, so there is no swap that could be committed.

import { cpSync, existsSync, mkdtempSync, readdirSync, readlinkSync, realpathSync, rmSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import type { Folders } from "../sandbox/folders.js";
import { entryAt, isWithin } from "../sandbox/paths.js";
import type { Git } from "./git.js";

interface TreeEntry {
  mode: string;
  path: string;
  /** As `git ls-tree -z` printed it. */
  line: string;
}

const LINK = "120000";
const MOST_LINK_HOPS = 8;

/** The commit's files at or under these paths, with its links and submodules. */
export async function listTree(git: Git, commit: string, paths: string[] = []): Promise<TreeEntry[]> {
  const listing = await git(["ls-tree", "-r", "-z", commit, "--", ...paths]);
  return [...listing.matchAll(/(\d+) \w+ \w+\t([^\0]+)\0/g)].map(([line, mode = "", path = ""]) => ({
    mode,
    path,
    line,
  }));
}

/** The names directly in these folders of the commit, where "" is the top. A folder's name ends with a slash. */
export async function listFolders(git: Git, commit: string, folders: string[]): Promise<string[]> {
  const listing = await git(["ls-tree", "-z", commit, "--", ...folders.map((folder) => `./${folder}`)]);
  return [...listing.matchAll(/\d+ (\w+) \w+\t([^\0]+)\0/g)].map(
    ([, type, path]) => path + (type === "blob" ? "" : "/"),
  );
}

/** The text of each of these files that the commit has. Links are followed as long as they stay in the repository. */
export async function readTexts(git: Git, commit: string, paths: string[]): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  const asked = paths.filter((path) => !/[\r\n]/.test(path));
  if (asked.length === 0) return texts;
  const input = asked.map((path) => `${commit}:${path}\n`).join("");
  const { bytes } = await git.attempt(["cat-file", "--batch", "--follow-symlinks"], { input });
  let at = 0;
  for (const path of asked) {
    const start = bytes.indexOf("\n", at) + 1;
    const [, type, size] = /^(?:\w+ )?(\w+) (\d+)\n$/.exec(bytes.toString("utf8", at, start)) ?? [];
    at = size ? start + Number(size) + 1 : start;
    if (type === "blob") texts.set(path, new TextDecoder().decode(bytes.subarray(start, at - 1)));
  }
  return texts;
}

/** Writes the entries into `folder`. git refuses a path that leads out of it, or through a link. */
export async function writeEntries(git: Git, entries: TreeEntry[], folder: string): Promise<void> {
  const options = { cwd: folder, env: { GIT_WORK_TREE: folder, GIT_INDEX_FILE: `${folder}.index` } };
  await git(["update-index", "-z", "--index-info"], { ...options, input: entries.map(({ line }) => line).join("") });
  await git(["checkout-index", "--all", "--force"], options);
  rmSync(options.env.GIT_INDEX_FILE, { force: true });
}

/**
 * Copies files and folders of the commit to where `places` says, as `[path, destination]`. Links are followed as long
 * as they stay in the repository, since skills and instructions are often kept in one place for several tools.
 */
export async function copyFromCommit(git: Git, commit: string, places: [string, string][], folders: Folders) {
  const copy = mkdtempSync(join(folders.private, "base-"));
  // A dot folder such as `.agents` is read whole, as it may itself be a link.
  let wanted = places.map(([path]) => path.replace(/\/.*/, (rest) => (path.startsWith(".") ? "" : rest)));
  for (let hop = 0; hop < MOST_LINK_HOPS && wanted.length > 0; hop++) {
    const entries = (await listTree(git, commit, wanted)).filter(({ path }) => !entryAt(join(copy, path)));
    if (entries.length > 0) await writeEntries(git, entries, copy);
    wanted = entries
      .filter(({ mode, path }) => mode === LINK && entryAt(join(copy, path))?.isSymbolicLink())
      .map(({ path }) => relative(copy, resolve(copy, dirname(path), readlinkSync(join(copy, path)))))
      .filter((path) => path && !path.startsWith(".."));
  }

  /** `above` holds the folders on the way here, as a link may lead back to one of them. */
  function copyOut(from: string, to: string, above: string[]): void {
    const real = existsSync(from) && realpathSync(from);
    if (!real || !isWithin(copy, real) || above.some((folder) => isWithin(real, folder))) return;
    if (statSync(real).isFile()) cpSync(real, to);
    else for (const name of readdirSync(real)) copyOut(join(real, name), join(to, name), [...above, real]);
  }
  for (const [path, destination] of places) copyOut(join(copy, path), destination, []);
}
