// Reading objects, and the files of a commit. The work tree is not touched, so there is no swap that could be committed.

import { cpSync, existsSync, mkdtempSync, readdirSync, readlinkSync, realpathSync, rmSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Env } from "../config/job.js";
import type { Folders } from "../sandbox/folders.js";
import { entryAt, isWithin } from "../sandbox/paths.js";
import type { Git, GitOptions } from "./git.js";
import { pathList, readablePath } from "./status.js";

/** What git knows of each object that it has, by id or as `commit:path`. */
export async function describeObjects(git: Git, names: string[]) {
  if (names.length === 0) return [];
  const lines = await git.lines(["cat-file", "--batch-check"], { input: `${names.join("\n")}\n` });
  return lines.map((line) => {
    const [, id, type, size] = /^(\w+) (\w+) (\d+)$/.exec(line) ?? [];
    return id ? { id, type, size: Number(size) } : undefined;
  });
}

/**
 * Yields objects of any size from one git process, in pieces of at most `most` bytes. Read one to its end before
 * asking for the next. One that git lacks has no `type`. Links in `commit:path` are followed within the repository.
 */
export async function* readObjects(git: Git, names: string[], most: number) {
  if (names.length === 0) return;
  const running = await git.start(["cat-file", "--batch", "--buffer", "--follow-symlinks"]);
  running.stdin.end(`${names.join("\n")}\n`);
  running.stderr.resume();
  const output: AsyncIterator<Buffer> = running.stdout[Symbol.asyncIterator]();
  let unread: Buffer = Buffer.alloc(0);

  async function fill(bytes: number): Promise<void> {
    const parts = [unread];
    for (let length = unread.length; length < bytes; length += parts.at(-1)?.length ?? 0) {
      const { done, value } = await output.next();
      if (done) throw new Error("git cat-file ended early.");
      parts.push(value);
    }
    if (parts.length > 1) unread = Buffer.concat(parts);
  }
  async function take(bytes: number): Promise<Buffer> {
    await fill(bytes);
    const taken = unread.subarray(0, bytes);
    unread = unread.subarray(bytes);
    return taken;
  }
  async function* content(size?: number): AsyncGenerator<Buffer> {
    if (size === undefined) return;
    for (let left = size; left > 0; left -= most) yield take(Math.min(left, most));
    await take("\n".length);
  }

  try {
    for (const name of names) {
      while (!unread.includes("\n")) await fill(unread.length + 1);
      const [, type, size] = /^(?:\w+ )?(\w+) (\d+)\n$/.exec(String(await take(unread.indexOf("\n") + 1))) ?? [];
      yield { name, type, content: content(size ? Number(size) : undefined) };
    }
  } finally {
    await output.return?.();
    await running.exit;
  }
}

/** The whole content of those of the objects that are files. */
export async function readBlobs(git: Git, names: string[]): Promise<Map<string, Buffer>> {
  const blobs = new Map<string, Buffer>();
  for await (const { name, type, content } of readObjects(git, names, 2 ** 20)) {
    const bytes = await buffer(content);
    if (type === "blob") blobs.set(name, bytes);
  }
  return blobs;
}

/** The text of each of these files that the commit has. */
export async function readTexts(git: Git, commit: string, paths: string[]): Promise<Map<string, string>> {
  const names = paths.flatMap((path) => (/[\r\n]/.test(path) ? [] : `${commit}:${path}`));
  const blobs = [...(await readBlobs(git, names))];
  return new Map(blobs.map(([name, bytes]) => [name.slice(commit.length + 1), new TextDecoder().decode(bytes)]));
}

interface TreeEntry {
  mode: string;
  id: string;
  path: string;
  /** As latin1 of its bytes. */
  rawPath: string;
}

const LINK = "120000";
const MOST_LINK_HOPS = 8;

/** The commit's files at or under these paths, with its links and submodules. */
export async function listTree(git: Git, commit: string, paths: string[] = [], options = ["-r"]): Promise<TreeEntry[]> {
  const listing = (await git.bytes(["ls-tree", ...options, "-z", commit, "--", ...paths])).toString("latin1");
  const entries = [...listing.matchAll(/(\d+) \w+ (\w+)\t([^\0]+)\0/g)];
  return entries.map(([, mode = "", id = "", rawPath = ""]) => ({ mode, id, rawPath, path: readablePath(rawPath) }));
}

/** The names directly in these folders of the commit, where "" is the top. A folder's name ends with a slash. */
export async function listFolders(git: Git, commit: string, folders: string[]): Promise<string[]> {
  const paths = folders.map((folder) => `./${folder}`);
  return (await listTree(git, commit, paths, [])).map(({ mode, path }) => (/^1[02]/.test(mode) ? path : `${path}/`));
}

/** Puts entries straight into the index. One with the mode 0 is removed. */
export async function indexEntries(git: Git, entries: Omit<TreeEntry, "path">[], options?: GitOptions): Promise<void> {
  const input = pathList(entries.map(({ mode, id, rawPath }) => `${mode} ${id}\t${rawPath}`));
  await git(["update-index", "-z", "--index-info"], { ...options, input });
}

/** The commit's entries, by raw path. */
export const treeEntries = async (git: Git, commit: string) =>
  new Map((await listTree(git, commit)).map((entry) => [entry.rawPath, entry]));

/** Puts the paths in the index as `commit` has them. `git reset` would take time by the square of their number. */
export async function resetPaths(git: Git, commit: string, rawPaths: string[], env?: Env): Promise<void> {
  if (rawPaths.length === 0) return;
  const [inCommit, id] = await Promise.all([treeEntries(git, commit), git(["rev-parse", commit])]);
  const entries = rawPaths.map((rawPath) => inCommit.get(rawPath) ?? { mode: "0", id, rawPath });
  await indexEntries(git, entries, { env });
}

/** Writes the entries into `folder`. git refuses a path that leads out of it, or through a link. */
export async function writeEntries(git: Git, entries: TreeEntry[], folder: string): Promise<void> {
  const options = { cwd: folder, env: { GIT_WORK_TREE: folder, GIT_INDEX_FILE: `${folder}.index` } };
  await indexEntries(git, entries, options);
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
