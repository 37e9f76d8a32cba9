import type { Change } from "parse-diff";
import type { Git } from "./git.js";

export interface ChangedFile {
  path: string;
  oldPath?: string;
  /** Both are absent for a binary file. */
  added?: number;
  removed?: number;
}

// What GitHub shows, whatever the runner's git config says.
const DIFF = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--find-renames", "--diff-algorithm=myers"];
const AS_PATCH = ["--unified=3", "--inter-hunk-context=0", "--submodule=short"];

function filesIn(numstat: string): ChangedFile[] {
  const number = (text?: string) => (text === "-" ? undefined : Number(text));
  return [...numstat.matchAll(/([\d-]+)\t([\d-]+)\t(?:\0([^\0]+)\0)?([^\0]+)\0/g)].map(
    ([, added, removed, oldPath, path = ""]) => ({ path, oldPath, added: number(added), removed: number(removed) }),
  );
}

export const changedFiles = async (git: Git, from: string, to: string) =>
  filesIn(await git([...DIFF, "--numstat", "-z", from, to]));

export interface DiffLine {
  kind: "+" | "-" | " ";
  old?: number;
  new?: number;
  text: string;
}

export interface FileDiff {
  path: string;
  hunks: DiffLine[][];
}

function toDiffLine(change: Change): DiffLine {
  const text = change.content.slice(1).replace(/\r$/, "");
  if (change.type === "normal") return { kind: " ", old: change.ln1, new: change.ln2, text };
  return change.type === "add" ? { kind: "+", new: change.ln, text } : { kind: "-", old: change.ln, text };
}

export async function diffOf(git: Git, from: string, to: string, files: ChangedFile[]): Promise<FileDiff[]> {
  if (files.length === 0) return [];
  const paths = files.flatMap(({ path, oldPath }) => (oldPath ? [oldPath, path] : [path]));
  const [output, { default: parseDiff }] = await Promise.all([
    git([...DIFF, ...AS_PATCH, "--numstat", "-z", from, to, "--", ...paths]),
    import("parse-diff"),
  ]);
  // Names come from the listing, as a patch quotes the odd ones. A change of type is two patches under one header.
  const listingEnd = output.indexOf("\0\0") + 1;
  const patches = new Map<string, string>();
  for (const patch of output.slice(listingEnd + 1).split(/\n(?=diff --git )/)) {
    const [header = ""] = patch.split("\n", 1);
    patches.set(header, `${patches.get(header) ?? ""}${patch}\n`);
  }
  const inOrder = [...patches.values()];
  return filesIn(output.slice(0, listingEnd)).map(({ path }, index) => ({
    path,
    hunks: parseDiff(inOrder[index])
      .flatMap((file) => file.chunks)
      .map(({ changes }) => changes.filter(({ content }) => !content.startsWith("\\")).map(toDiffLine)),
  }));
}
