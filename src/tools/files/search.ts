// Grep and Glob.
import { clip, plural } from "../../lib/format.js";
import { shownPath, type ToolScope } from "./reach.js";
import { NOTE_CHARACTERS } from "./read.js";
import { searchUnder, selectFiles } from "./ripgrep.js";

const DEFAULT_LINES = 300;
const LINE_BYTES = 1000;

interface Listing {
  path?: string;
  head_limit?: number;
  offset?: number;
  no_ignore?: boolean;
}

/** Keeps one page of lines that arrive one by one, and counts the rest. A limit of 0 is none. */
function pageOf({ head_limit: limit = DEFAULT_LINES, offset = 0 }: Listing, scope: ToolScope) {
  const lines: string[] = [];
  let room = scope.room - NOTE_CHARACTERS * 2;
  let total = 0;
  return {
    add(line: () => string) {
      if (total++ < offset || room < 0 || (limit > 0 && lines.length >= limit)) return;
      const text = lines.length > 0 ? line() : clip(line(), room - 1);
      room -= text.length + 1;
      if (room >= 0) lines.push(text);
    },
    text(whenEmpty: string, complaint: string): string {
      const next = offset + lines.length;
      const notes = [
        total > next && `[${plural(total - next, "more line")}. Narrow the search, or pass offset ${next}.]`,
        complaint && `[Not all was searched: ${clip(complaint, NOTE_CHARACTERS)}]`,
      ];
      const none = total > 0 ? `There are only ${plural(total, "line")}.` : whenEmpty;
      return [lines.join("\n") || none, ...notes.filter(Boolean)].join("\n");
    },
  };
}

export interface GrepRequest extends Listing {
  pattern: string;
  glob?: string;
  type?: string;
  output_mode?: "content" | "files_with_matches" | "count";
  "-A"?: number;
  "-B"?: number;
  "-C"?: number;
  "-n"?: boolean;
  "-i"?: boolean;
  "-o"?: boolean;
  "-w"?: boolean;
  "-F"?: boolean;
  "-v"?: boolean;
  multiline?: boolean;
  encoding?: string;
}

const MODE_OPTIONS = {
  content: ["--line-number", `--max-columns=${LINE_BYTES}`, "--max-columns-preview"],
  files_with_matches: ["--count", "--max-count=1"],
  count: ["--count"],
};

function grepOptions(request: GrepRequest): string[] {
  const { pattern, type, multiline, encoding, no_ignore } = request;
  return [
    ...(["-i", "-o", "-w", "-F", "-v"] as const).filter((flag) => request[flag]),
    ...(["-C", "-A", "-B"] as const).flatMap((flag) => (request[flag] ? `${flag}${request[flag]}` : [])),
    ...(type ? [`--type=${type}`] : []),
    ...(encoding ? [`--encoding=${encoding}`] : []),
    ...(multiline ? ["--multiline", "--multiline-dotall"] : []),
    ...(no_ignore ? ["--no-ignore"] : []),
    // So that `$` matches before CRLF, and `\n` matches it, as Read hides the CR.
    "--crlf",
    `--regexp=${multiline && !request["-F"] ? pattern.replace(/\\.|\n|\[(?:\\.|[^\]\\])*\]/gs, withCr) : pattern}`,
  ];
}

const withCr = (token: string) => (token === "\\n" || token === "\n" ? "(?:\\r?\\n)" : token);

export async function grepFiles(request: GrepRequest, scope: ToolScope): Promise<string> {
  const mode = request.output_mode ?? "content";
  const { root, includes } = selectFiles(request.path ?? ".", request.glob ?? "", scope);
  const page = pageOf(request, scope);
  let current = { file: "", isWanted: false };
  let found = false;
  let gap = false;

  function take(line: string): void {
    if (line.trimEnd() === "--") {
      gap = found;
      return;
    }
    // A note, such as that a binary file matches, has a colon after the name.
    const end = line.includes("\0") ? line.indexOf("\0") : line.lastIndexOf(": ");
    const file = line.slice(0, end);
    if (file !== current.file) current = { file, isWanted: includes(file) };
    if (!current.isWanted) return;
    if (gap) page.add(() => "--");
    [found, gap] = [true, false];
    page.add(() => {
      const rest = line.slice(end + 1).replace(/\r$/, "");
      return shownPath(file, scope) + (mode === "files_with_matches" ? "" : (/^\d+-/.test(rest) ? "-" : ":") + rest);
    });
  }

  const complaint = await searchUnder(root, ["--with-filename", ...MODE_OPTIONS[mode], ...grepOptions(request)], take);
  // Other complaints start with a path, and the search goes on after them.
  if (!found && /^rg: [^/]/.test(complaint)) throw new Error(complaint.slice("rg: ".length));
  const text = page.text("No matches.", complaint);
  const isCut = /\[\.\.\. (omitted end|\d+ more match)/.test(text);
  return isCut ? `${text}\n[Read shows a long line whole, and "-o": true only what matches.]` : text;
}

export async function globFiles(request: Listing & { pattern: string }, scope: ToolScope): Promise<string> {
  const { root, includes } = selectFiles(request.path ?? ".", request.pattern, scope);
  const page = pageOf(request, scope);
  const complaint = await searchUnder(root, ["--files", ...(request.no_ignore ? ["--no-ignore"] : [])], (file) => {
    if (includes(file)) page.add(() => shownPath(file, scope));
  });
  const advice = request.no_ignore ? "" : " For files that git ignores, set no_ignore.";
  return page.text(`No matches.${advice}`, complaint);
}
