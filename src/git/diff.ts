import type { Change } from "parse-diff";
import parseDiff from "parse-diff";
import type { Git } from "./git.js";

export interface ChangedFile {
  path: string;
  oldPath?: string;
  /** Both are absent for a binary file. */
  added?: number;
  removed?: number;
}

// What GitHub shows, whatever the runner's git config says.
export const GITHUB_DIFF = [
  "diff",
  "--no-ext-diff",
  "--no-textconv",
  "--no-color",
  "--find-renames",
  "--diff-algorithm=myers",
];
const AS_PATCH = ["--unified=3", "--inter-hunk-context=0", "--submodule=short"];

function filesIn(numstat: string): ChangedFile[] {
  const number = (text?: string) => (text === "-" ? undefined : Number(text));
  return [...numstat.matchAll(/([\d-]+)\t([\d-]+)\t(?:\0([^\0]+)\0)?([^\0]+)\0/g)].map(
    ([, added, removed, oldPath, path = ""]) => ({ path, oldPath, added: number(added), removed: number(removed) }),
  );
}

export const changedFiles = async (git: Git, from: string, to: string) =>
  filesIn(await git([...GITHUB_DIFF, "--numstat", "-z", from, to]));

export interface DiffLine {
  kind: "+" | "-" | " ";
  old?: number;
  new?: number;
  text: string;
  /** Empty for a last line that has none. */
  ending: string;
}

export interface FileDiff {
  path: string;
  hunks: DiffLine[][];
}

const isNoNewlineMark = (change?: Change) => change?.content.startsWith("\\");

function toDiffLine(change: Change, next?: Change): DiffLine {
  const text = change.content.slice(1).replace(/\r$/, "");
  const line = { text, ending: change.content.slice(1 + text.length) + (isNoNewlineMark(next) ? "" : "\n") };
  if (change.type === "normal") return { ...line, kind: " ", old: change.ln1, new: change.ln2 };
  return change.type === "add" ? { ...line, kind: "+", new: change.ln } : { ...line, kind: "-", old: change.ln };
}

export const hunksIn = (patch: string) =>
  parseDiff(patch)
    .flatMap((file) => file.chunks)
    .map(({ oldStart, changes }) => ({
      oldStart,
      lines: changes.flatMap((change, at) => (isNoNewlineMark(change) ? [] : toDiffLine(change, changes[at + 1]))),
    }));

export async function diffOf(git: Git, from: string, to: string, files: ChangedFile[]): Promise<FileDiff[]> {
  if (files.length === 0) return [];
  const paths = files.flatMap(({ path, oldPath }) => (oldPath ? [oldPath, path] : [path]));
  const output = await git([...GITHUB_DIFF, ...AS_PATCH, "--numstat", "-z", from, to, "--", ...paths]);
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
    hunks: hunksIn(inOrder[index] ?? "").map(({ lines }) => lines),
  }));
}

/** What git knows about a pull request besides its diff. */
export interface PullHistory {
  /** The latest, oldest first, each as its short id, author and subject. */
  commits: string[];
  /** The files in which it conflicts with its base. */
  conflicts: string[];
}

const MOST_COMMITS = 20;

/** Merges two commits without a work tree. There is no `tree` if git cannot tell. */
export async function trialMerge(git: Git, one: string, other: string) {
  const { stdout } = await git.attempt([
    "merge-tree",
    "--write-tree",
    "--name-only",
    "--no-messages",
    "-z",
    one,
    other,
  ]);
  const [tree, ...conflicts] = stdout.split("\0").filter(Boolean);
  return { tree, conflicts };
}

/** GitHub works conflicts out lazily and does not say where they are, so git is asked. */
export async function readPullHistory(git: Git, mergeBase: string, head: string, base?: string): Promise<PullHistory> {
  const [commits, merge] = await Promise.all([
    git.lines([
      "log",
      "--first-parent",
      "--reverse",
      `-${MOST_COMMITS}`,
      "--format=%h %an: %s",
      `${mergeBase}..${head}`,
    ]),
    base && base !== mergeBase ? trialMerge(git, base, head) : undefined,
  ]);
  return { commits, conflicts: merge?.conflicts ?? [] };
}
