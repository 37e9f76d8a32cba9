import type { Anchor, Pull, Side, Thread } from "./records.js";
import type { Repository } from "./repository.js";

// Hunks are read here, not with the action's diff parser, so that a mistake in one cannot hide in the other.
const HUNK_HEADER = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;

type Row = { text: string } & Partial<Record<Side, number>>;

function hunksOf(patch: string) {
  const hunks: Row[][] = [];
  let [left, right] = [0, 0];
  for (const text of patch.split("\n")) {
    const header = HUNK_HEADER.exec(text);
    if (header) {
      [left, right] = [Number(header[1]), Number(header[3])];
      hunks.push([{ text }]);
    } else if (/^[ +-]/.test(text)) {
      hunks
        .at(-1)
        ?.push({ text, LEFT: text[0] === "+" ? undefined : left++, RIGHT: text[0] === "-" ? undefined : right++ });
    }
  }
  return hunks;
}

/** A file's hunks in the pull request as of `commit`, or undefined if it is not one of the changed files. */
function hunksInPull({ git, raw }: Repository, pull: Pull, commit: string, path: string) {
  const range = `${pull.baseSha}...${commit}`;
  const fields = git("diff", "--name-status", "-M", "-z", range).split("\0");
  while (fields.length > 1) {
    const paths = fields.splice(0, fields[0]?.startsWith("R") ? 3 : 2).slice(1);
    if (paths.at(-1) !== path) continue;
    // A change of type is two patches for one path.
    const patches = raw(["diff", "-M", "-U3", range, "--", ...paths]).toString();
    return patches.split("\ndiff --git ").flatMap(hunksOf);
  }
  return undefined;
}

/** The hunk up to the anchor's line, or what GitHub has against the anchor. */
export function placeAnchor(repository: Repository, pull: Pull, commit: string, anchor: Anchor) {
  const { path, line, side = "RIGHT", startLine, startSide = side } = anchor;
  const hunks = hunksInPull(repository, pull, commit, path);
  if (!hunks) return { problem: "Path could not be resolved" };
  const hunk = hunks.find((rows) => rows.some((row) => line !== undefined && row[side] === line));
  if (!hunk) return { problem: "Line could not be resolved" };
  const end = hunk.findIndex((row) => row[side] === line);
  if (startLine !== undefined) {
    const start = hunk.findIndex((row) => row[startSide] === startLine);
    if (start < 0)
      return { problem: "Pull request review thread start line must be part of the same hunk as the line." };
    if (start >= end) return { problem: "Pull request review thread start line must precede the end line." };
  }
  const rows = hunk.slice(0, end + 1);
  return { diffHunk: rows.map((row) => row.text).join("\n") };
}

/** Where a thread's line is at the head now, or null when a later commit changed it. */
export function currentLine({ git }: Repository, pull: Pull, thread: Thread) {
  if (thread.commitId === pull.headSha || thread.side === "LEFT") return thread.line;
  let line = thread.line;
  for (const text of git("diff", "-U0", thread.commitId, pull.headSha, "--", thread.path).split("\n")) {
    const header = HUNK_HEADER.exec(text);
    if (!header) continue;
    const [start, removed, added] = [Number(header[1]), Number(header[2] ?? 1), Number(header[4] ?? 1)];
    if (thread.line >= start && thread.line < start + removed) return null;
    if (thread.line > start) line += added - removed;
  }
  return line;
}
