// The secrets that pushing a commit would publish: in any commit of the push, in messages, names and contents.

import { createReadStream } from "node:fs";
import { type FoundSecret, secretsIn, secretsInText, WINDOW_BYTES } from "../lib/secret-scan.js";
import { type Git, revisionsOf } from "./git.js";
import { readObjects } from "./objects.js";
import { readablePath } from "./status.js";

export interface Leak {
  commit: string;
  /** As latin1 of its bytes. Absent if the secret is in the commit's message or author. */
  path?: string;
  kind: string;
  known: boolean;
}

export interface LeakRules {
  /** Commits that the remote has, with all their history. */
  pushed: string[];
  /** A token that is anywhere in these commits is not new. */
  trees?: string[];
  /** Such a file may hold made-up tokens and keys. */
  isFixture?(path: string): boolean;
  /** The file with an LFS object's content, if that would be uploaded. */
  lfsFile?(id: string): Promise<string | undefined>;
}

interface Change {
  path: string;
  /** Absent for a folder, a submodule and a deletion. */
  blob?: string;
  status: "added" | "changed" | "deleted";
  oldBlobs: string[];
}

export const IN_NAME = " in its name";

/** git's search slows with each pattern. Tokens past this many count as new. */
const MOST_SEARCHED = 200;
const SEARCH_MS = 30_000;

/** A merge lists only the files that differ from all of its parents. */
export async function changesByCommit(git: Git, commit: string, pushed: string[]): Promise<Map<string, Change[]>> {
  const listing = ["--format=%H", "--raw", "-c", "-t", "-z", "--root", "--no-abbrev", "--no-renames"];
  const plain = ["--no-show-signature", "--no-color", "--ignore-submodules=none"];
  const output = await git.bytes(["log", ...listing, ...plain, "--stdin"], revisionsOf(commit, pushed));
  const fields = output.toString("latin1").split("\0");
  const commits = new Map<string, Change[]>();
  let changes: Change[] = [];
  for (let at = 0; at < fields.length; at++) {
    const field = fields[at]?.trim() ?? "";
    if (field.startsWith(":")) {
      // A mode for each parent and for the result, then their ids in the same order, then the status.
      const words = field.replace(/^:+/, "").split(" ");
      const sides = (words.length - 1) / 2;
      const blobs = words.slice(0, sides).map((mode, side) => (/^1[02]/.test(mode) ? words[sides + side] : undefined));
      const absent = words.slice(0, sides).map((mode) => Number(mode) === 0);
      const status = absent.pop() ? "deleted" : absent.every(Boolean) ? "added" : "changed";
      const blob = blobs.pop();
      changes.push({ path: fields[++at] ?? "", blob, status, oldBlobs: blobs.filter((old) => old !== undefined) });
    } else if (field) {
      changes = [];
      commits.set(field, changes);
    }
  }
  return commits;
}

const LFS_POINTER = /(?<=oid sha256:)[\da-f]{64}/g;

/** Passes content on, and collects the LFS ids in it. */
async function* notingPointers(content: AsyncIterable<Buffer>, ids: Set<string>): AsyncGenerator<Buffer> {
  let tail = "";
  for await (const piece of content) {
    const text = tail + piece.toString("latin1");
    for (const id of text.match(LFS_POINTER) ?? []) ids.add(id);
    tail = text.slice(-100);
    yield piece;
  }
}

/** The secrets in each object. Some rules go by the file's name. */
async function scanObjects(git: Git, objects: { id: string; path?: string }[], { lfsFile }: LeakRules) {
  const found: FoundSecret[][] = [];
  const ids = objects.map(({ id }) => id);
  for await (const { name, type, content } of readObjects(git, ids, WINDOW_BYTES)) {
    if (!type) throw new Error(`git lacks the object ${name}.`);
    const path = objects[found.length]?.path ?? "message";
    const pointers = new Set<string>();
    const secrets = [await secretsIn(notingPointers(content, pointers), path)];
    for (const id of pointers) {
      const file = await lfsFile?.(id);
      if (file) secrets.push(await secretsIn(createReadStream(file, { highWaterMark: WINDOW_BYTES }), path));
    }
    found.push(secrets.flat());
  }
  return found;
}

async function piecesInTrees(git: Git, trees: string[], secrets: FoundSecret[]): Promise<Set<string>> {
  const pieces = secrets.flatMap(({ known, pieces }) => (known ? [] : pieces));
  if (trees.length === 0 || pieces.length === 0) return new Set();
  const input = [...new Set(pieces)].slice(0, MOST_SEARCHED).join("\n");
  const search = ["grep", "--fixed-strings", "--only-matching", "--text", "-h", "-f", "-"];
  const plain = ["--no-color", "--no-line-number", "--no-column"];
  const { stdout } = await git.attempt([...search, ...plain, ...trees, "--"], { input, timeoutMs: SEARCH_MS });
  return new Set(stdout.split("\n"));
}

/** Leaves out what the commit's own files held before, so that editing or moving a file with an old key passes. */
async function addedBy(git: Git, changes: Change[], suspects: Suspect[], rules: LeakRules): Promise<Suspect[]> {
  const before = changes.flatMap(({ path, oldBlobs }) => oldBlobs.map((id) => ({ id, path })));
  const found = (await scanObjects(git, before, rules)).flat();
  const had = new Set(found.flatMap(({ pieces }) => pieces));
  return suspects
    .map((one) => ({ ...one, pieces: one.pieces.filter((piece) => !had.has(piece)) }))
    .filter(({ pieces }) => pieces.length > 0);
}

type Suspect = Leak & FoundSecret;

/** One leak for each file or message that holds any. `git` must be the host's, as the agent can make its own lie. */
export async function findLeaks(git: Git, tip: string, rules: LeakRules): Promise<Leak[]> {
  const commits = await changesByCommit(git, tip, rules.pushed);
  const stored = [...commits].flatMap(([commit, changes]) => [
    { commit, id: commit, path: undefined },
    ...changes.flatMap(({ blob, path }) => (blob ? { commit, id: blob, path } : [])),
  ]);
  const contents = await scanObjects(git, stored, rules);
  const suspects = new Map([...commits.keys()].map((commit) => [commit, [] as Suspect[]]));
  for (const [index, { commit, path }] of stored.entries()) {
    const excused = path !== undefined && rules.isFixture?.(readablePath(path));
    for (const secret of contents[index] ?? [])
      if (secret.known || !excused) suspects.get(commit)?.push({ ...secret, commit, path });
  }
  const added: Suspect[][] = [];
  for (const [commit, changes] of commits) {
    const own = suspects.get(commit) ?? [];
    added.push(await inNames(commit, changes), own.length > 0 ? await addedBy(git, changes, own, rules) : []);
  }
  const old = await piecesInTrees(git, rules.trees ?? [], added.flat());
  const leaks = new Map<string, Leak>();
  for (const { commit, path, kind, known, pieces } of added.flat()) {
    const place = path ?? `\0${commit}`;
    if (!leaks.has(place) && (known || !pieces.every((piece) => old.has(piece))))
      leaks.set(place, { commit, path, kind, known });
  }
  return [...leaks.values()];
}

async function inNames(commit: string, changes: Change[]): Promise<Suspect[]> {
  const named = changes.filter(({ status }) => status === "added").map(({ path }) => path);
  const scan = (paths: string[]) => secretsInText(readablePath(paths.join("\n")), "names");
  if ((await scan(named)).length === 0) return [];
  const found = [];
  for (const path of named)
    for (const secret of await scan([path])) found.push({ ...secret, kind: secret.kind + IN_NAME, commit, path });
  return found;
}
