import { posix } from "node:path";
import { type ChangedFile, changedFiles, diffOf, type FileDiff } from "../git/diff.js";
import type { Git } from "../git/git.js";
import { isAncestor } from "../git/remote.js";
import { clip, firstThatFit, linesWithin, plural } from "../lib/format.js";

/** A pull request's change, as the model is shown it. */
export interface PullDiff {
  mergeBase: string;
  /** The merge base, or the commit that was last reviewed. */
  from: string;
  head: string;
  /** The diff leaves out what an earlier review read before it stopped. */
  resumed: boolean;
  files: ChangedFile[];
  parts: DiffPart[];
  /** Lock files, generated files, binaries, and what `review-ignore` names. */
  skipped: string[];
  /** Files that are not whole in the parts, in reading order. */
  unshown: string[];
}

/** A change request needs less of the diff than a review, and can read the rest. */
export const DIFF_LIMITS = {
  review: { characters: 200_000, parts: 50 },
  change: { characters: 40_000, parts: 1 },
};
/** Nobody wrote that many by hand. */
const MOST_LINES_OF_A_FILE = 50_000;
const FILES_AT_ONCE = 250;

const LOCK_FILE =
  /^(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.(work\.)?sum|packages\.lock\.json|Package\.resolved)$|\.lock(b|file|\.hcl)?$/;
const GENERATED =
  /\.(min\.(js|css)|(js|css)\.map|snap|pb\.go|g\.dart|generated\.\w+)$|_pb2(_grpc)?\.pyi?$|(^|\/)(node_modules|__generated__)\//;
/** Among a project's own sources, these words name its subjects, such as a shop's vendors. */
const BUILT_OR_COPIED = /^(?:(?!(?:src|app)\/)[^/]+\/)*?(dist|vendor)\//;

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

interface DiffRange {
  mergeBase: string;
  head: string;
  trusted: string;
  /** Only what changed since this commit is wanted. */
  reviewed?: string;
  /** That review stopped at this file, so it and those after it are wanted whole. */
  unread?: string;
  isIgnored(path: string): boolean;
}

/** The files that the author has changed since the last review. Nothing if all must be read again. */
async function changedSince(git: Git, reviewed: string, { mergeBase, head, unread }: DiffRange, all: ChangedFile[]) {
  if (reviewed === head) return unread ? [] : undefined;
  // After a force-push the reviewed commit is no ancestor, and everything is new.
  const earlierBase = (await isAncestor(git, reviewed, head)) && (await git.ask(["merge-base", reviewed, mergeBase]));
  if (!earlierBase) return undefined;
  const fromBase = earlierBase === mergeBase ? [] : await changedFiles(git, earlierBase, mergeBase);
  const merged = new Set(fromBase.map(({ path }) => path));
  // What a merge from the base brought into these files would pass for the author's work.
  if (all.some(({ path }) => merged.has(path))) return undefined;
  // A file that has left the pull request counts too, as taking it out may fix a finding.
  return (await changedFiles(git, reviewed, head)).filter(({ path }) => !merged.has(path));
}

/** The files to read, and the commit to compare them with. */
async function selectFiles(git: Git, range: DiffRange) {
  const { mergeBase, head, reviewed, unread } = range;
  const all = await changedFiles(git, mergeBase, head);
  const news = reviewed && (await changedSince(git, reviewed, range, all));
  if (!news) return { from: mergeBase, files: all, resumed: false };
  if (!unread) return { from: reviewed, files: news, resumed: false };
  const changed = new Set(news.map(({ path }) => path));
  const files = all.filter(({ path }) => changed.has(path) || readingKey(path) >= readingKey(unread));
  return { from: mergeBase, files, resumed: true };
}

/** The diff with line numbers, without lock files and generated files, in as many parts as `limits` allows. */
export async function pullDiff(
  git: Git,
  range: DiffRange,
  limits: typeof DIFF_LIMITS.review,
  index: string,
): Promise<PullDiff> {
  const { mergeBase, head, isIgnored } = range;
  const { from, files, resumed } = await selectFiles(git, range);
  const attributes = await generatedAttributes(git, range.trusted, files, index);
  const isSkipped = ({ path, added, removed = 0 }: ChangedFile) =>
    added === undefined ||
    added + removed > MOST_LINES_OF_A_FILE ||
    isIgnored(path) ||
    (attributes.get(path) ??
      (LOCK_FILE.test(posix.basename(path)) || GENERATED.test(path) || BUILT_OR_COPIED.test(path)));

  const waiting = inReadingOrder(files.filter((file) => !isSkipped(file)));
  const parts: DiffPart[] = [];
  while (waiting.length > 0 && parts.length <= limits.parts) {
    const lines = ({ added = 0, removed = 0 }: ChangedFile) => added + removed;
    const batch = waiting.splice(0, firstThatFit(waiting.slice(0, FILES_AT_ONCE), MOST_LINES_OF_A_FILE, lines).length);
    for (const file of inReadingOrder(await diffOf(git, from, head, batch))) addToParts(parts, file, limits.characters);
  }
  const beyond = parts.splice(limits.parts).flatMap(({ paths }) => paths);
  const unshown = [...new Set([...beyond, ...waiting.map(({ path }) => path)])];
  const skipped = files.filter(isSkipped).map(({ path }) => path);
  return { mergeBase, from, head, resumed, files, parts, skipped, unshown };
}

// A diff that is too long for one conversation, in parts: related files together, and source before docs.

export interface DiffPart {
  text: string;
  paths: string[];
}

const DOCS = /\.(mdx?|rst|adoc|txt|po|svg)$|(^|\/)(docs?|documentation|examples?)\//i;
const NOT_DOCS = /(^|\/)(CMakeLists|requirements[^/]*)\.txt$/;
/** Folders that part tests from source, and say nothing of a file's subject. */
const LAYOUT_FOLDER = /(?<=^|\/)(src|lib|main|tests?|__tests__|specs?|unit|include)\//g;
const TEST_AFFIX = /^test_|[._-](test|spec)s?$|(?<=[a-z])(Test|Spec)s?$/g;

/** Files are read in the order of this key. It depends on the path alone, so a later review can go on from a path. */
function readingKey(path: string): string {
  const { dir, name } = posix.parse(path);
  const isDocs = DOCS.test(path) && !NOT_DOCS.test(path);
  return [Number(isDocs), (dir && `${dir}/`).replace(LAYOUT_FOLDER, ""), name.replace(TEST_AFFIX, ""), path].join("\0");
}

export function inReadingOrder<T extends { path: string }>(files: T[]): T[] {
  const keyed = files.map((file) => ({ file, key: readingKey(file.path) }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ file }) => file);
}

function numberedLines({ hunks }: FileDiff): string[] {
  return hunks.flatMap((hunk, index) => [
    ...(index > 0 ? ["…"] : []),
    ...hunk.map((line) => `${line.new ?? line.old} ${line.kind}${clip(line.text, 1000)}`),
  ]);
}

/** Adds a file to the last part, or to a new one. Only a file that no part could hold is split. */
export function addToParts(parts: DiffPart[], file: FileDiff, budget: number): void {
  const lines = numberedLines(file);
  let heading = `### ${file.path}`;
  do {
    const room = budget - heading.length;
    // A line has at least four characters, which bounds the copy.
    const fitting = firstThatFit(lines.slice(0, room / 4), room, (line) => line.length + 1);
    const text = [heading, ...lines.splice(0, Math.max(1, fitting.length))].join("\n");
    const last = parts.at(-1);
    if (last && last.text.length + text.length + 2 <= budget) {
      last.text += `\n\n${text}`;
      last.paths.push(file.path);
    } else parts.push({ text, paths: [file.path] });
    heading = `### ${file.path} (continued)`;
  } while (lines.length > 0);
}

/** Every part has this list, so past `most` characters it has only the folders, and tokens grow no faster than the diff. */
export function filesByFolder(paths: string[], most: number): string {
  const folders = new Map<string, string[]>();
  for (const { dir, base } of paths.map((path) => posix.parse(path))) {
    if (!folders.get(dir)?.push(base)) folders.set(dir, [base]);
  }
  const listed = (show: (names: string[]) => string) =>
    [...folders].map(([folder, names]) => `${folder || "."}/: ${show(names)}`);
  const whole = listed((names) => names.join(" ")).join("\n");
  return whole.length <= most
    ? whole
    : linesWithin(
        listed((names) => plural(names.length, "file")),
        most,
      );
}
