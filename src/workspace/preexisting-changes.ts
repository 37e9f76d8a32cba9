// What was in the work tree before the agent came. It is not the agent's work, and may be a credential.
import { lstatSync } from "node:fs";
import type { Env } from "../config/job.js";
import { GITHUB_DIFF, hunksIn } from "../git/diff.js";
import type { Git } from "../git/git.js";
import { describeObjects, indexEntries, readBlobs } from "../git/objects.js";
import { hashFiles, isHashable, readablePath, readStatus, type StatusEntry } from "../git/status.js";
import { linesWithEnds } from "../lib/format.js";
import { codeList } from "../lib/markdown.js";
import type { Workspace } from "./workspace.js";

export interface PreexistingChanges {
  /** When it was recorded, by the clock of the files. */
  since: number;
  /** Untracked and ignored files, and ignored folders with a trailing slash. */
  foreign: string[];
  /** A folder that the agent's tools fill. It counts as foreign, and nobody is told of that. */
  scratch: string;
  /** Tracked files that were changed, each with a blob of its content unless it is no regular file. */
  changed: [path: string, blob?: string][];
}

export function statInCheckout(workspace: string, path: string) {
  try {
    return lstatSync(Buffer.concat([Buffer.from(`${workspace}/`), Buffer.from(path, "latin1")]));
  } catch {
    return undefined;
  }
}

export const changedSince = (workspace: string, path: string, time: number) =>
  (statInCheckout(workspace, path)?.ctimeMs ?? 0) > time;

export async function recordPreexistingChanges(
  { run, sandboxGit }: Workspace,
  entries: StatusEntry[],
  scratch: string,
) {
  const { workspace } = run.job;
  const tracked = entries.filter((entry) => entry.committed).map((entry) => entry.path);
  const files = tracked.filter((path) => statInCheckout(workspace, path)?.isFile() && isHashable(path));
  const blobs = await hashFiles(sandboxGit, files, "-w");
  const blobOf = new Map(files.map((path, index) => [path, blobs[index]]));
  return {
    since: Date.now(),
    scratch,
    foreign: [scratch, ...entries.filter((entry) => !entry.committed).map((entry) => entry.path)],
    changed: tracked.map((path) => [path, blobOf.get(path)]),
  } satisfies PreexistingChanges;
}

/** Steps that run between a killed main and post may leave files too, and change tracked ones. */
export async function addLaterStepsFiles({ run, sandboxGit }: Workspace, found: PreexistingChanges, from: number) {
  const { workspace } = run.job;
  const { entries } = await readStatus(sandboxGit);
  const later = entries.filter(({ path }) => changedSince(workspace, path, from - 1));
  found.foreign = [...found.foreign, ...later.flatMap(({ path, committed }) => (committed ? [] : path))];
  // Nothing tells their lines from the agent's, and theirs may hold a credential.
  const tracked = new Set(later.flatMap(({ path, committed }) => (committed ? path : [])));
  found.changed = found.changed.filter(([path]) => !tracked.has(path)).concat([...tracked].map((path) => [path]));
  const names = codeList([...tracked].map(readablePath));
  if (tracked.size > 0) run.journal.note(`Not committed, because a later step changed them: ${names}.`);
}

/** Tells whether a path is one of them. A file that git tracks is not foreign, even in an ignored folder. */
export function preexistingTest(preexisting: Pick<PreexistingChanges, "foreign" | "changed">) {
  const foreign = new Set(preexisting.foreign);
  const changed = new Set(preexisting.changed.map(([path]) => path));
  return (path: string, committed: boolean) =>
    changed.has(path) ||
    (!committed &&
      (foreign.has(path) || [...path.matchAll(/\//g)].some(({ index }) => foreign.has(path.slice(0, index + 1)))));
}

// The agent's edit of a file that an earlier step had changed, without that step's lines. `git merge-file` would give
// up when the two changes merely touch, as when both add to the end of the file.

export const BARE_DIFF = [...GITHUB_DIFF, "--text", "--unified=0", "--inter-hunk-context=0"];

/** Puts `lines` in place of those from `from` up to, but without, `to`. */
interface Replacement {
  from: number;
  to: number;
  lines: string[];
}

function hunksOf(diff: string): Replacement[] {
  return hunksIn(diff).map(({ oldStart, lines }) => {
    const removed = lines.filter(({ kind }) => kind === "-").length;
    // A hunk that only adds has the number of the line before it.
    const from = oldStart - (removed === 0 ? 0 : 1);
    const added = lines.filter(({ kind }) => kind === "+").map(({ text, ending }) => text + ending);
    return { from, to: from + removed, lines: added };
  });
}

/** Two insertions at one place have no order, so they collide too. */
const collide = (a: Replacement, b: Replacement) =>
  (a.from < b.to && b.from < a.to) || (a.to === b.from && b.to === a.from);

/** Applies both diffs to the file as the agent found it. An edit that meets the step's lines is left out. */
export function withoutStepsLines(found: string, toCommitted: string, toNow: string): { text: string; whole: boolean } {
  const lines = linesWithEnds(found);
  const undoing = hunksOf(toCommitted);
  const undoings = new Set(undoing.map((hunk) => JSON.stringify(hunk)));
  const edits = hunksOf(toNow);
  const own = edits.filter((hunk) => !undoings.has(JSON.stringify(hunk)));
  const numbers = ({ from, to }: Replacement) => Array.from({ length: to - from }, (_, index) => from + index);
  const steps = new Set(undoing.flatMap(numbers));
  // A line of the step's that the agent has moved is still the step's.
  const taken = new Set(edits.flatMap(numbers).flatMap((at) => (steps.has(at) ? lines[at]?.trim() : [])));
  const kept = own.filter(
    (hunk) =>
      !undoing.some((other) => collide(hunk, other)) &&
      !hunk.lines.some((line) => /\w/.test(line) && taken.has(line.trim())),
  );

  const parts: string[][] = [];
  let end = 0;
  for (const hunk of [...undoing, ...kept].sort((a, b) => a.from - b.from || a.to - b.to)) {
    parts.push(lines.slice(end, hunk.from), hunk.lines);
    end = hunk.to;
  }
  const result = [...parts.flat(), ...lines.slice(end)];
  const text = result
    .map((line, index) => (line.endsWith("\n") || index === result.length - 1 ? line : `${line}\n`))
    .join("");
  return { text, whole: kept.length === own.length };
}

/** A file that an earlier step changed, with its blobs before and after the agent's work. Only a regular file has `now`. */
interface SharedFile {
  path: string;
  found: string;
  now?: { mode: string; id: string };
}

/** The diff of each pair of blobs, from one git command: each side becomes a tree whose names are numbers. */
async function diffsOf(git: Git, from: string[], to: string[]): Promise<string[]> {
  const listing = (blobs: string[]) => blobs.map((blob, index) => `100644 blob ${blob}\t${index}\n`).join("");
  const trees = await git.lines(["mktree", "--batch"], { input: `${listing(from)}\n${listing(to)}` });
  const output = await git.bytes([...BARE_DIFF, "--no-renames", "--no-prefix", ...trees]);
  const diffs: string[] = [];
  for (const diff of output.toString("latin1").split(/(?<=\n)(?=diff --git )/))
    diffs[Number(diff.split(" ", 3)[2])] = diff;
  return diffs;
}

async function storeBlobs(git: Git, files: { text: string }[]): Promise<string[]> {
  const stream = files.map(
    ({ text }, index) => `blob\nmark :${index + 1}\ndata ${text.length}\n${text}\nget-mark :${index + 1}\n`,
  );
  return git.lines(["fast-import", "--quiet"], { input: Buffer.from(stream.join(""), "latin1") });
}

/** Stages the agent's lines of each file, with a fixed number of commands. Returns the files that lack some of them. */
export async function stageOwnEdits({ sandboxGit: git, run }: Workspace, shared: SharedFile[], env?: Env) {
  const partial = shared.flatMap(({ path, now }) => (now ? [] : path));
  const files = shared.flatMap(({ path, found, now }) => (now ? { rawPath: path, found, ...now } : []));
  if (files.length === 0) return partial;
  const atStart = files.map(({ rawPath }) => `${run.plan.start}:${readablePath(rawPath)}`);
  const committed = (await describeObjects(git, atStart)).map((object) => object?.id ?? "");
  const [found, now] = [files.map(({ found }) => found), files.map(({ id }) => id)];
  const [toCommitted, toNow] = await Promise.all([diffsOf(git, found, committed), diffsOf(git, found, now)]);
  const edited = found.filter((_, at) => toNow[at]);
  const contents = await readBlobs(git, edited);

  const merged = files.flatMap(({ rawPath, found }, at) => {
    if (!toNow[at]) return [];
    const texts = [contents.get(found)?.toString("latin1") ?? "", toCommitted[at] ?? "", toNow[at]] as const;
    const result = texts.some((text) => text.includes("\0")) ? undefined : withoutStepsLines(...texts);
    if (!result?.whole) partial.push(rawPath);
    return result ? { at, text: result.text } : [];
  });
  const stored = await storeBlobs(git, merged);
  const blobs = new Map(merged.map(({ at }, index) => [at, stored[index]]));
  const entries = files.map((file, at) => ({ ...file, id: blobs.get(at) ?? committed[at] ?? "" }));
  await indexEntries(git, entries, { env });
  return partial;
}
