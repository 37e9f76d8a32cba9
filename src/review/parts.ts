// A diff that is too long for one conversation, in parts: related files together, and source before docs.

import { posix } from "node:path";
import type { FileDiff } from "../git/diff.js";
import { clip, firstThatFit, linesWithin, plural } from "../lib/format.js";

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
export function readingKey(path: string): string {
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
