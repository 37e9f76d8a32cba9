// The bundled agent's file tools. They keep the CLI's limits, such as cut lines, so that tests meet those too.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";

const MOST_LINES = 2000;
const LINE_BYTES = 2000;

function allowed(path: string): string {
  const absolute = resolve(path);
  if (absolute.includes("/.git/")) throw new Error(`${absolute} is protected.`);
  return absolute;
}

function existing(path: string): string {
  if (!existsSync(allowed(path))) throw new Error(`NOT_FOUND: ${resolve(path)}`);
  return path;
}

const linesOf = (text: string) => text.replace(/\r?\n$/, "").split(/\r?\n/);

export function readFile(args: { file_path: string; offset?: number; limit?: number }) {
  const text = readFileSync(existing(args.file_path), "utf8");
  const { offset = 1, limit = MOST_LINES } = args;
  if (!text) return { content: "The file exists but is empty.", start_line: 1 };
  const lines = linesOf(text)
    .slice(offset - 1, offset - 1 + limit)
    .map((line, index) => `${String(offset + index).padStart(6)}\t${Buffer.from(line).subarray(0, LINE_BYTES)}`);
  const end_line = lines.length > 0 ? offset + lines.length - 1 : undefined;
  return { content: lines.join("\n"), start_line: offset, end_line };
}

export function writeFile(args: { file_path: string; content: string }) {
  const file_path = allowed(args.file_path);
  if (!args.content) throw new Error("The content cannot be empty.");
  mkdirSync(dirname(file_path), { recursive: true });
  writeFileSync(file_path, args.content);
  return { file_path };
}

export interface Replacement {
  old_string: string;
  new_string: string;
  replace_all?: boolean;
}

/** Makes all of the edits or none. Returns how many places changed. */
export function editFile(path: string, edits: Replacement[], hasRead: boolean): number {
  if (!hasRead) throw new Error("Use the Read tool before you edit.");
  let text = readFileSync(existing(path), "utf8");
  let places = 0;
  for (const edit of edits) {
    const parts = text.split(edit.old_string);
    if (parts.length === 1) throw new Error(`old_string not found in ${path}.`);
    if (parts.length > 2 && !edit.replace_all) throw new Error(`old_string is not unique in ${path}.`);
    text = parts.join(edit.new_string);
    places += parts.length - 1;
  }
  writeFileSync(path, text);
  return places;
}

export function deletePath({ path, recursive = false }: { path: string; recursive?: boolean }) {
  const isFolder = statSync(existing(path)).isDirectory();
  rmSync(path, { recursive });
  return { deleted_files: isFolder ? [] : [path], deleted_dirs: isFolder ? [path] : [] };
}

/** Folders first. */
const entriesOf = (folder: string, hidden = false) =>
  readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => ![".git", "node_modules"].includes(name) && (hidden || !name.startsWith(".")))
    .sort((a, b) => Number(b.isDirectory()) - Number(a.isDirectory()));

const filesUnder = (folder: string): string[] =>
  entriesOf(folder).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    return entry.isDirectory() ? filesUnder(path) : entry.isFile() ? [path] : [];
  });

interface Search {
  pattern: string;
  path?: string;
  glob?: string;
  output_mode?: string;
  "-i"?: boolean;
  head_limit?: number;
}

export async function grep({ pattern, path = ".", glob = "*", output_mode, head_limit, ...flags }: Search) {
  const { default: picomatch } = await import("picomatch");
  const wanted = picomatch(`**/${glob}`, { dot: true });
  const expression = new RegExp(pattern, flags["-i"] ? "i" : "");
  const found = (statSync(existing(path)).isDirectory() ? filesUnder(path) : [path])
    .filter((file) => wanted(resolve(file)))
    .flatMap((file) => linesOf(readFileSync(file, "utf8")).map((text, index) => ({ file, line: index + 1, text })))
    .filter(({ text }) => expression.test(text));
  const files = [...new Set(found.map(({ file }) => file))];
  const counts = files.map((file) => ({ file, count: found.filter((match) => match.file === file).length }));
  const [key, all] =
    output_mode === "content" ? ["matches", found] : output_mode === "count" ? ["counts", counts] : ["files", files];
  const kept = all.slice(0, head_limit);
  return { [key]: kept.length > 0 ? kept : undefined, truncated: kept.length < all.length };
}

export function tree({ path = ".", max_depth = 3, show_hidden = false }) {
  let [folders, files] = [0, 0];
  const draw = (folder: string, indent: string, depth: number): string[] =>
    entriesOf(folder, show_hidden).flatMap((entry, index, all) => {
      const [branch, stem] = index === all.length - 1 ? ["└── ", "    "] : ["├── ", "│   "];
      if (entry.isDirectory()) folders++;
      else files++;
      const opened = entry.isDirectory() && depth < max_depth;
      return [
        indent + branch + entry.name,
        ...(opened ? draw(`${folder}/${entry.name}`, indent + stem, depth + 1) : []),
      ];
    });
  const lines = draw(existing(path), "", 1);
  return { output: [path, ...lines, "", `${folders} directories, ${files} files`, ""].join("\n") };
}
