import { posix } from "node:path";
import { type ChangedFile, changedFiles, diffOf, type FileDiff } from "../git/diff.js";
import type { Git } from "../git/git.js";
import { isAncestor } from "../git/remote.js";
import { clip } from "../lib/format.js";

/** A pull request's change, as the model is shown it. */
export interface PullDiff {
  mergeBase: string;
  /** The merge base, or the commit that was last reviewed. */
  from: string;
  head: string;
  files: ChangedFile[];
  text: string;
  /** Lock files, generated files and binaries. */
  skipped: string[];
  /** Files that did not fit the budget. */
  unshown: string[];
}

/** In characters. A change request needs less of the diff than a review, and can read the rest. */
export const DIFF_BUDGET = { review: 200_000, change: 40_000 };

const LOCK_FILE =
  /^(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.(work\.)?sum|packages\.lock\.json|Package\.resolved)$|\.lock(b|file|\.hcl)?$/;
const GENERATED =
  /\.(min\.(js|css)|(js|css)\.map|snap|pb\.go|g\.dart|generated\.\w+)$|_pb2(_grpc)?\.pyi?$|(^|\/)(dist|node_modules|vendor|__generated__)\//;

/** By the base's `.gitattributes`, so that a pull request cannot hide its own files from the review. */
async function generatedAttributes(git: Git, trusted: string, files: ChangedFile[], index: string) {
  const env = { GIT_INDEX_FILE: index };
  await git(["read-tree", trusted], { env });
  const input = files.map((file) => `${file.path}\0`).join("");
  const listing = await git(["check-attr", "--cached", "--stdin", "-z", "linguist-generated"], { env, input });
  const stated = [...listing.matchAll(/([^\0]+)\0[^\0]+\0([^\0]+)\0/g)].filter(
    ([, , value]) => value !== "unspecified",
  );
  return new Map(stated.map(([, path, value]) => [path, value === "set" || value === "true"]));
}

function numbered({ path, hunks }: FileDiff): string {
  const lines = hunks.map((hunk) =>
    hunk.map((line) => `${line.new ?? line.old} ${line.kind}${clip(line.text, 1000)}`).join("\n"),
  );
  return `### ${path}\n${lines.join("\n…\n")}`;
}

interface DiffRange {
  mergeBase: string;
  head: string;
  trusted: string;
  /** Only what changed since this commit is wanted. */
  reviewed?: string;
}

async function startOf(git: Git, { mergeBase, head, reviewed }: DiffRange, inPull: Set<string>): Promise<string> {
  // After a force-push the reviewed commit is no ancestor, and everything is new.
  if (!reviewed || reviewed === head || !(await isAncestor(git, reviewed, head))) return mergeBase;
  const earlierBase = (await git.attempt(["merge-base", reviewed, mergeBase])).stdout.trim();
  if (!earlierBase) return mergeBase;
  // What a merge from the base brought into these files would pass for the author's work.
  const merged = earlierBase === mergeBase ? [] : await changedFiles(git, earlierBase, mergeBase);
  return merged.some(({ path }) => inPull.has(path)) ? mergeBase : reviewed;
}

/** The diff with line numbers, without lock files and generated files, fitted to a budget. */
export async function pullDiff(git: Git, range: DiffRange, budget: number, index: string): Promise<PullDiff> {
  const { mergeBase, head } = range;
  const all = await changedFiles(git, mergeBase, head);
  const inPull = new Set(all.map((file) => file.path));
  const from = await startOf(git, range, inPull);
  const files =
    from === mergeBase ? all : (await changedFiles(git, from, head)).filter((file) => inPull.has(file.path));
  const attributes = await generatedAttributes(git, range.trusted, files, index);

  const skipped: string[] = [];
  const unshown: string[] = [];
  const candidates: ChangedFile[] = [];
  // A line takes at least a few characters, so this bounds what git is asked for.
  let lines = budget / 10;
  for (const file of files) {
    const { path, added, removed = 0 } = file;
    if (
      added === undefined ||
      (attributes.get(path) ?? (LOCK_FILE.test(posix.basename(path)) || GENERATED.test(path)))
    ) {
      skipped.push(path);
    } else if (added + removed + 10 > lines) unshown.push(path);
    else {
      lines -= added + removed + 10;
      candidates.push(file);
    }
  }

  const shown: string[] = [];
  let left = budget;
  for (const file of await diffOf(git, from, head, candidates)) {
    const text = numbered(file);
    if (text.length > left) unshown.push(file.path);
    else {
      left -= text.length;
      shown.push(text);
    }
  }
  return { mergeBase, from, head, files, text: shown.join("\n\n"), skipped, unshown };
}
