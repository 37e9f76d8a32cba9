// The agent's edit of a file that an earlier step had changed, without that step's lines. `git merge-file` would give
// up when the two changes merely touch, as when both add to the end of the file.

import type { Env } from "../config/job.js";
import { GITHUB_DIFF, hunksIn } from "../git/diff.js";
import type { Git } from "../git/git.js";
import { describeObjects, indexEntries, readBlobs } from "../git/objects.js";
import { readablePath } from "../git/status.js";
import { linesWithEnds } from "../lib/format.js";
import type { Journal } from "../run/journal.js";
import { withhold } from "./state.js";
import { maskOf } from "./step-mask.js";
import type { Workspace } from "./workspace.js";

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

const covers = (edit: Replacement, other: Replacement) =>
  other.from < other.to && edit.from <= other.from && other.to <= edit.to;

function applied(lines: string[], hunks: Replacement[]): string {
  const parts: string[][] = [];
  let end = 0;
  for (const hunk of hunks.toSorted((a, b) => a.from - b.from || a.to - b.to)) {
    parts.push(lines.slice(end, hunk.from), hunk.lines);
    end = hunk.to;
  }
  return [...parts.flat(), ...lines.slice(end)]
    .map((line, index, all) => (line.endsWith("\n") || index === all.length - 1 ? line : `${line}\n`))
    .join("");
}

/**
 * Applies both diffs to the file as the agent found it. An edit that meets the step's lines counts only if it replaces
 * them and keeps none of their words. Otherwise `masked` is the text with that edit too, and without those words.
 */
export function withoutStepsLines(
  found: string,
  toCommitted: string,
  toNow: string,
): { text: string; masked?: string } {
  const lines = linesWithEnds(found);
  const undoing = hunksOf(toCommitted);
  const undoings = new Set(undoing.map((hunk) => JSON.stringify(hunk)));
  const edits = hunksOf(toNow);
  const own = edits.filter((hunk) => !undoings.has(JSON.stringify(hunk)));
  const numbers = ({ from, to }: Replacement) => Array.from({ length: to - from }, (_, index) => from + index);
  const steps = new Set(undoing.flatMap(numbers));
  // A line of the step's that the agent has moved is still the step's.
  const taken = new Set(edits.flatMap(numbers).flatMap((at) => (steps.has(at) ? lines[at]?.trim() : [])));
  const mask = maskOf(undoing.map((hunk) => ({ committed: hunk.lines, written: lines.slice(hunk.from, hunk.to) })));
  const isSeparable = (edit: Replacement) =>
    !edit.lines.some((line) => /\w/.test(line) && taken.has(line.trim())) &&
    undoing.every(
      (other) => !collide(edit, other) || (covers(edit, other) && !edit.lines.some((line) => mask(line) !== line)),
    );
  const unmet = (hunks: Replacement[]) => undoing.filter((other) => !hunks.some((edit) => collide(edit, other)));
  const kept = new Set(own.filter(isSeparable));
  const text = applied(lines, [...unmet([...kept]), ...kept]);
  if (kept.size === own.length) return { text };
  const maskedLines = lines.map((line, at) => (steps.has(at) ? mask(line) : line));
  const maskedEdits = own.map((edit) => (kept.has(edit) ? edit : { ...edit, lines: edit.lines.map(mask) }));
  return { text, masked: applied(maskedLines, [...unmet(own), ...maskedEdits]) };
}

/** A file that an earlier step changed, with its blobs before and after the agent's work. Only a regular file has `now`. */
interface SharedFile {
  path: string;
  found: string;
  now?: { mode: string; id: string };
  deleted: boolean;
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

async function storeBlobs(git: Git, texts: string[]): Promise<string[]> {
  const stream = texts.map(
    (text, index) => `blob\nmark :${index + 1}\ndata ${text.length}\n${text}\nget-mark :${index + 1}\n`,
  );
  return git.lines(["fast-import", "--quiet"], { input: Buffer.from(stream.join(""), "latin1") });
}

/** A file that lacks some of the agent's lines. `masked` is its entry with those too, and without the step's words. */
export interface PartlyStaged {
  path: string;
  masked?: { mode: string; id: string };
}

/** Stages the agent's lines of each file, with a fixed number of commands. */
export async function stageOwnEdits({ sandboxGit: git, run }: Workspace, shared: SharedFile[], env?: Env) {
  const partial: PartlyStaged[] = shared.flatMap(({ path, now, deleted }) => (now || deleted ? [] : { path }));
  const gone = shared.flatMap(({ path, found, deleted }) => (deleted ? { rawPath: path, mode: "0", id: found } : []));
  if (gone.length > 0) await indexEntries(git, gone, { env });
  const files = shared.flatMap(({ path, found, now }) => (now ? { rawPath: path, found, ...now } : []));
  if (files.length === 0) return partial;
  const atStart = files.map(({ rawPath }) => `${run.plan.start}:${readablePath(rawPath)}`);
  const committed = (await describeObjects(git, atStart)).map((object) => object?.id ?? "");
  const [found, now] = [files.map(({ found }) => found), files.map(({ id }) => id)];
  const [toCommitted, toNow] = await Promise.all([diffsOf(git, found, committed), diffsOf(git, found, now)]);
  const edited = found.filter((_, at) => toNow[at]);
  const contents = await readBlobs(git, edited);
  const merged = files.map(({ found }, at) => {
    const texts = [contents.get(found)?.toString("latin1") ?? "", toCommitted[at] ?? "", toNow[at] ?? ""] as const;
    return toNow[at] && !texts.some((text) => text.includes("\0")) ? withoutStepsLines(...texts) : undefined;
  });
  const texts = merged.flatMap((result) => Object.values(result ?? {}));
  const ids = await storeBlobs(git, texts);
  const idOf = new Map(texts.map((text, at) => [text, ids[at] ?? ""]));
  const entries = files.map(({ rawPath, mode }, at) => {
    const [own, masked] = [merged[at]?.text, merged[at]?.masked].map((text) =>
      text === undefined ? text : idOf.get(text),
    );
    if (masked) partial.push({ path: rawPath, masked: { mode, id: masked } });
    else if (toNow[at] && !own) partial.push({ path: rawPath });
    return { rawPath, mode, id: own ?? committed[at] ?? "" };
  });
  await indexEntries(git, entries, { env });
  return partial;
}

/** The work then counts as unfinished, and the masked lines become a patch. */
export function withholdEdits(journal: Journal, partial: PartlyStaged[]): void {
  if (partial.length === 0) return;
  const masked = Object.fromEntries(partial.flatMap(({ path, masked }) => (masked ? [[path, masked]] : [])));
  // The work tree is staged first, and is newer than the agent's commits and its stash.
  journal.save("workspace", { maskedEdits: { ...masked, ...journal.workspace.maskedEdits } });
  withhold(
    journal,
    partial.map(({ path }) => path),
    "the changes cannot be told apart from an earlier step's",
  );
}
