import type { ChangedFile } from "../values/work.js";
import type { Git } from "./git.js";

// What GitHub shows, whatever the runner's git config says.
const DIFF = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--find-renames", "--diff-algorithm=myers"];
const AS_PATCH = ["--unified=3", "--inter-hunk-context=0", "--src-prefix=a/", "--dst-prefix=b/"];

export async function changedFiles(git: Git, from: string, to: string): Promise<ChangedFile[]> {
  const listing = await git([...DIFF, "--numstat", "-z", from, to]);
  const number = (text?: string) => (text === "-" ? undefined : Number(text));
  return [...listing.matchAll(/([\d-]+)\t([\d-]+)\t(?:\0([^\0]+)\0)?([^\0]+)\0/g)].map(
    ([, added, removed, oldPath, path = ""]) => ({
      path,
      oldPath,
      added: number(added),
      removed: number(removed),
    }),
  );
}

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

export async function diffOf(git: Git, from: string, to: string, files: ChangedFile[]): Promise<FileDiff[]> {
  if (files.length === 0) return [];
  const paths = files.flatMap(({ path, oldPath }) => (oldPath ? [oldPath, path] : [path]));
  const [patch, { default: parseDiff }] = await Promise.all([
    git([...DIFF, ...AS_PATCH, from, to, "--", ...paths]),
    import("parse-diff"),
  ]);
  return parseDiff(patch).map((file) => ({
    path: (file.deleted ? file.from : file.to) ?? "",
    hunks: file.chunks.map(({ changes }) =>
      changes
        .filter(({ content }) => !content.startsWith("\\"))
        .map((change): DiffLine => {
          const text = change.content.slice(1).replace(/\r$/, "");
          if (change.type === "normal") return { kind: " ", old: change.ln1, new: change.ln2, text };
          return change.type === "add" ? { kind: "+", new: change.ln, text } : { kind: "-", old: change.ln, text };
        }),
    ),
  }));
}
