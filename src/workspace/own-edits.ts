// The agent's edit of a file that an earlier step had changed, without that step's lines. `git merge-file` would give
// up when the two changes merely touch, as when both add to the end of the file.

import { buffer } from "node:stream/consumers";
import type { Env } from "../config/job.js";
import { hunksIn } from "../git/diff.js";
import { type Git, gitOutput } from "../git/git.js";
import { readObjects } from "../git/objects.js";
import { pathList, readablePath } from "../git/status.js";
import { linesWithEnds } from "../lib/format.js";
import type { Workspace } from "./workspace.js";

export const BARE_DIFF = [
  "diff",
  "--no-ext-diff",
  "--no-textconv",
  "--no-color",
  "--text",
  "--unified=0",
  "--inter-hunk-context=0",
];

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

/** A file that an earlier step changed. `found` and `now` are its blobs before and after the agent's work. */
export interface SharedFile {
  path: string;
  mode: string;
  found: string;
  now: string;
}

/** The diff of each pair of blobs, from one git command: each side becomes a tree whose names are numbers. */
async function diffsOf(git: Git, from: string[], to: string[]): Promise<string[]> {
  const listing = (blobs: string[]) => blobs.map((blob, index) => `100644 blob ${blob}\t${index}\n`).join("");
  const trees = await git(["mktree", "--batch"], { input: `${listing(from)}\n${listing(to)}` });
  const output = await gitOutput(git, [...BARE_DIFF, "--no-renames", "--no-prefix", ...trees.split("\n")], []);
  const diffs: string[] = [];
  for (const diff of output.toString("latin1").split(/(?<=\n)(?=diff --git )/))
    diffs[Number(diff.split(" ", 3)[2])] = diff;
  return diffs;
}

async function storeBlobs(git: Git, texts: string[]): Promise<string[]> {
  const stream = texts.map(
    (text, index) => `blob\nmark :${index + 1}\ndata ${text.length}\n${text}\nget-mark :${index + 1}\n`,
  );
  return (await git(["fast-import", "--quiet"], { input: Buffer.from(stream.join(""), "latin1") })).split("\n");
}

/** Stages the agent's lines of each file, with a fixed number of commands. Returns the files that lack some of them. */
export async function stageOwnEdits(
  { sandboxGit: git, run }: Workspace,
  files: SharedFile[],
  env?: Env,
): Promise<string[]> {
  if (files.length === 0) return [];
  const listed = await gitOutput(
    git,
    ["cat-file", "--batch-check=%(objectname)"],
    files.map(({ path }) => `${run.plan.start}:${readablePath(path)}`),
  );
  const committed = listed.toString().split("\n", files.length);
  const found = files.map((file) => file.found);
  const [toCommitted, toNow] = await Promise.all([
    diffsOf(git, found, committed),
    diffsOf(
      git,
      found,
      files.map(({ now }) => now),
    ),
  ]);
  const edited = files.flatMap((file, at) => (toNow[at] ? { ...file, at } : []));
  const merged: { at: number; text: string }[] = [];
  const partial: string[] = [];
  const contents: string[] = [];
  for await (const content of readObjects(
    git,
    edited.map((file) => file.found),
    2 ** 20,
  ))
    contents.push((await buffer(content)).toString("latin1"));
  for (const [index, { at, path }] of edited.entries()) {
    const texts = [contents[index] ?? "", toCommitted[at] ?? "", toNow[at] ?? ""] as const;
    const result = texts.some((text) => text.includes("\0")) ? undefined : withoutStepsLines(...texts);
    if (result) merged.push({ at, text: result.text });
    if (!result?.whole) partial.push(path);
  }
  const stored =
    merged.length > 0
      ? await storeBlobs(
          git,
          merged.map(({ text }) => text),
        )
      : [];
  const blobs = new Map(merged.map(({ at }, index) => [at, stored[index]]));
  const entries = files.map(({ mode, path }, at) => `${mode} ${blobs.get(at) ?? committed[at]}\t${path}`);
  await git(["update-index", "-z", "--index-info"], { env, input: pathList(entries) });
  return partial;
}
