// Write, Edit, MultiEdit and Delete.

import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import picomatch from "picomatch";
import { messageOf } from "../../lib/errors.js";
import { clip, linesWithin } from "../../lib/format.js";
import { entryAt, isWithin } from "../../sandbox/paths.js";
import { createFile, readBytes, replaceBytes } from "./bytes.js";
import { isNotebook, notebookSpelling } from "./documents.js";
import { decodeFile, encodeFile } from "./encoding.js";
import { endingsIn, lineEndsOf, offsetsIn, withHiddenParts, withoutHiddenParts } from "./hidden-parts.js";
import { pathToDelete, pathToRead, pathToWrite, type ToolScope } from "./reach.js";

export interface TextEdit {
  old_string: string;
  new_string: string;
  replace_all?: boolean;
}

const LISTED_PLACES = 10;

/** Read shows a notebook as cells, so a model may take that for the file's text. */
function keepNotebook(path: string, before: string, after: string): void {
  if (isNotebook(path, before) && !isNotebook(path, after)) {
    throw new Error("The notebook would no longer be valid JSON, so nothing was changed. Edit the text of one cell.");
  }
}

export function writeText({ file_path, content }: { file_path: string; content: string }, scope: ToolScope): string {
  const path = pathToWrite(file_path, scope);
  const before = entryAt(path) && readBytes(path);
  const file = before && decodeFile(before);
  if (!before) createFile(path, Buffer.from(content));
  else if (!file) replaceBytes(path, before, Buffer.from(content));
  else {
    const wanted = file.bom.length > 0 ? content.replace(/^\ufeff/, "") : content;
    const text = withHiddenParts(file.text, wanted, lineEndsOf(file.text), endingsIn(file.text)(file.text.length));
    keepNotebook(path, file.text, text);
    replaceBytes(path, before, encodeFile({ ...file, text }));
  }
  const isKept = isWithin(scope.checkout, path) || isWithin(scope.agent, path);
  return isKept ? "Written." : "Written, outside the checkout.";
}

function placesOf(text: string, wanted: string, step: number): number[] {
  const places = [];
  for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + step)) places.push(at);
  return places;
}

function missed(visible: string, { old_string, new_string }: TextEdit): Error {
  const nearest = nearestLines(visible, old_string);
  const isDone = new_string.trim().length > 20 && visible.includes(new_string);
  const unindented = (text: string) => text.replace(/^[ \t]+/gm, "");
  const how = unindented(visible).includes(unindented(old_string)) ? " differs only in its indentation" : "";
  const advice = nearest ? `The nearest match${how}:\n${nearest}` : "Nothing in the file is like it.";
  return new Error(`old_string was not found${isDone ? ", and new_string is there already" : ""}. ${advice}`);
}

function ambiguous(visible: string, places: number[]): Error {
  const lines = places.slice(0, LISTED_PLACES).map((at) => placesOf(visible.slice(0, at), "\n", 1).length + 1);
  const where = `${[...new Set(lines)].join(", ")}${places.length > LISTED_PLACES ? ", …" : ""}`;
  return new Error(`old_string is in ${places.length} places (line ${where}). Add text around it, or set replace_all.`);
}

const respelt = (edit: TextEdit, spell: (text: string) => string): TextEdit => ({
  ...edit,
  old_string: spell(edit.old_string),
  new_string: spell(edit.new_string),
});

/** The text after one edit, and how many places changed. */
function applied(text: string, given: TextEdit, inNotebook: boolean): [string, number] {
  const visible = withoutHiddenParts(text);
  // Text that is copied from a diff has the carriage returns that Read hides.
  const plain = given.old_string.includes("\r\n") ? respelt(given, (one) => one.replaceAll("\r\n", "\n")) : given;
  const inCell = inNotebook && respelt(plain, notebookSpelling(visible));
  const edit = inCell && visible.includes(inCell.old_string) ? inCell : plain;
  const { old_string, new_string, replace_all } = edit;
  if (old_string === new_string) throw new Error("old_string and new_string are the same, line endings aside.");
  if (!old_string && text) throw new Error("old_string is empty, and the file is not. Name the text to replace.");
  if (!old_string) return [new_string, 1];

  const places = placesOf(visible, old_string, replace_all ? old_string.length : 1);
  if (places.length === 0) throw missed(visible, edit);
  if (places.length > 1 && !replace_all) throw ambiguous(visible, places);

  const [offsetOf, endingAt, ends] = [offsetsIn(text), endingsIn(text), lineEndsOf(text)];
  let result = "";
  let done = 0;
  for (const place of places) {
    const [start, end] = [offsetOf(place), offsetOf(place + old_string.length)];
    const ending = endingAt(end - 1);
    result += text.slice(done, start) + withHiddenParts(text.slice(start, end), new_string, ends, ending);
    done = end;
  }
  return [result + text.slice(done), places.length];
}

/** Makes all of the edits or none. An empty first `old_string` makes a new file. */
export function editText({ file_path, edits }: { file_path: string; edits: TextEdit[] }, scope: ToolScope): string {
  const path = pathToWrite(file_path, scope);
  const before = entryAt(path) || edits[0]?.old_string ? readBytes(path) : undefined;
  const file = decodeFile(before ?? Buffer.alloc(0));
  if (!file) throw new Error("The file is binary.");

  const inNotebook = isNotebook(path, file.text);
  let { text } = file;
  let places = 0;
  for (const [index, edit] of edits.entries()) {
    try {
      [text, places] = applied(text, edit, inNotebook);
    } catch (error) {
      if (edits.length === 1) throw error;
      throw new Error(`Edit ${index + 1} of ${edits.length} failed, so none was made. ${messageOf(error)}`);
    }
  }
  keepNotebook(path, file.text, text);
  const after = encodeFile({ ...file, text });
  if (before) replaceBytes(path, before, after);
  else createFile(path, after);
  return edits.length === 1 && places > 1 ? `Edited in ${places} places.` : "Edited.";
}

/** A name that exists stands for itself. Otherwise its last part may hold wildcards, as in a shell. */
function namedBy(given: string, scope: ToolScope): string[] {
  if (entryAt(pathToDelete(given, scope))) return [given];
  const folder = /[*?]/.test(basename(given)) && pathToRead(dirname(given), scope);
  if (!folder || !entryAt(folder)) return [];
  const matches = picomatch(basename(given), { nonegate: true });
  return readdirSync(folder).flatMap((name) => (matches(name) ? join(dirname(given), name) : []));
}

export function deletePaths(args: { path: string; recursive?: boolean; force?: boolean }, scope: ToolScope): string {
  const names = namedBy(args.path, scope);
  if (names.length === 0 && !args.force) throw new Error(`${args.path} does not exist.`);
  const paths = names.map((name) => {
    const path = pathToDelete(name, scope);
    if (!args.recursive && entryAt(path)?.isDirectory() && readdirSync(path).length > 0) {
      throw new Error(`${name} is a folder, so nothing was deleted. Set recursive to delete all that is in it.`);
    }
    return path;
  });
  for (const path of paths) rmSync(path, { recursive: true });
  return `Deleted: ${linesWithin(names, 2000).replaceAll("\n", ", ") || "nothing"}`;
}

/** Saves under a new folder in the scratch folder, and returns the path. */
export function saveInScratch(name: string, bytes: Buffer, scope: ToolScope): string {
  const path = join(mkdtempSync(join(pathToWrite(scope.scratch, scope), "fetched-")), name);
  createFile(path, bytes);
  return path;
}

const MOST_CHARACTERS = 3000;
const LINE_CHARACTERS = 400;
/** The share of the wanted text that a place must have to be worth showing. */
const LEAST_LIKENESS = 0.4;

/** Calls `visit` with each run of three characters, white space aside. */
function eachTrigram(line: string, visit: (trigram: string) => void): void {
  const text = ` ${line.replace(/\s+/g, "")} `;
  for (let at = 0; at + 3 <= text.length; at++) visit(text.slice(at, at + 3));
}

/** The numbered lines of `text` that are most like `wanted`. One pass, with a window of as many lines as it has. */
export function nearestLines(text: string, wanted: string): string | undefined {
  const wantedLines = wanted.trim().split("\n");
  const lacking = new Map<string, number>();
  let total = 0;
  for (const line of wantedLines) {
    eachTrigram(line, (trigram) => {
      lacking.set(trigram, (lacking.get(trigram) ?? 0) + 1);
      total++;
    });
  }

  let found = 0;
  let size = 0;
  const move = (line: string, by: 1 | -1) =>
    eachTrigram(line, (trigram) => {
      size += by;
      const before = lacking.get(trigram);
      if (before === undefined) return;
      lacking.set(trigram, before - by);
      found += Math.max(before, 0) - Math.max(before - by, 0);
    });

  const lines = text.split("\n");
  let best = { score: total * LEAST_LIKENESS, end: 0 };
  for (const [index, line] of lines.entries()) {
    move(line, 1);
    move(lines[index - wantedLines.length] ?? "", -1);
    // Of two places that have as much of it, the one that starts alike wins, and then the one with less besides.
    const startsAlike = lines[index + 1 - wantedLines.length]?.trim() === wantedLines[0]?.trim();
    const score = found + (Number(startsAlike) + found / (size + 1)) / 2;
    if (score > best.score) best = { score, end: index + 1 };
  }
  if (best.end === 0) return undefined;

  const start = Math.max(0, best.end - wantedLines.length);
  const shown = lines.slice(start, best.end).map((line, at) => `${start + at + 1}\t${clip(line, LINE_CHARACTERS)}`);
  return linesWithin(shown, MOST_CHARACTERS);
}
