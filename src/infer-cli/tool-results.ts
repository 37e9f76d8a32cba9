// The CLI sends the model a terminal rendering of each result: padded, without tabs, with bare file names. These are
// made from the raw data in its transcript instead.

import { argumentsOf, type ToolCall } from "../models/chat.js";
import { type Shell, shellQuote } from "../sandbox/shell.js";

export interface ToolResult {
  tool: string;
  failed: boolean;
  /** The CLI refused the call for want of an approval. */
  rejected: boolean;
  /** The failure's text, or JSON with the raw `data`. */
  content: string;
}

interface Data {
  content?: string;
  output?: string;
  file_path?: string;
  start_line?: number;
  end_line?: number;
  files?: string[];
  matches?: { file: string; line: number; text: string }[];
  counts?: { file: string; count: number }[];
  truncated?: boolean;
  replaced_count?: number;
  saved_path?: string;
  deleted_files?: string[];
  deleted_dirs?: string[];
  errors?: string[];
  message?: string;
  name?: string;
}

const READ_LINES = 2000;
const READ_LINE_BYTES = 2000;

function grepText({ files = [], matches = [], counts = [], truncated }: Data): string {
  const lines = [
    ...files,
    ...matches.map(({ file, line, text }) => `${file}:${line ? `${line}:` : ""}${text}`),
    ...counts.map(({ file, count }) => `${file}:${count}`),
  ];
  return (
    lines
      .map((line) => line.replace(/^\.\//, ""))
      .join("\n")
      .concat(truncated ? "\n[There are more matches.]" : "") || "No matches."
  );
}

function readText({ content = "", start_line: first = 1, end_line: last = 0 }: Data): string {
  const more = last - first + 1 >= READ_LINES ? `\n[More lines may follow: read on from offset ${last + 1}.]` : "";
  return (content.replace(/(^|\n) +(?=\d+\t)/g, "$1") || "There are no lines at that offset.") + more;
}

const RENDERINGS: Record<string, (data: Data) => string> = {
  Bash: ({ output }) => output?.trimEnd() || "(no output)",
  Read: readText,
  Grep: grepText,
  Tree: ({ output = "" }) => output,
  Write: () => "Written.",
  Edit: ({ replaced_count: count = 1 }) => (count > 1 ? `Edited in ${count} places.` : "Edited."),
  MultiEdit: () => "Edited.",
  Delete: ({ deleted_files: files, deleted_dirs: folders, errors }) =>
    [`Deleted: ${[...(files ?? []), ...(folders ?? [])].join(", ") || "nothing"}`, ...(errors ?? [])].join("\n"),
  TodoWrite: () => "Noted.",
  Memory: ({ content, message, name }) => content ?? message ?? `Saved ${name}.`,
  WebFetch: ({ content = "", saved_path: saved }) => (saved ? `Saved to ${saved}` : content),
};

export function resultText({ tool, failed, content }: ToolResult): string {
  if (failed && content === "local tools are not enabled") return `Error: this run has no ${tool} tool.`;
  // With no output, the CLI says the exit status twice.
  if (failed) return tool === "Bash" ? content.replace(/^(exit status \d+): \1$/, "$1") : `Error: ${content}`;
  const { data } = JSON.parse(content) as { data?: Data };
  return RENDERINGS[tool]?.(data ?? {}) ?? JSON.stringify(data ?? "Done.");
}

/** The CLI's Read silently cuts a line at 2,000 bytes, and fails on one above 64 KiB. */
export const hasCutLines = (text: string, failed: boolean) =>
  failed
    ? text.includes("token too long")
    : text
        .split("\n")
        .some(
          (line) =>
            line.length > READ_LINE_BYTES / 4 && Buffer.byteLength(line.replace(/^\d+\t/, "")) >= READ_LINE_BYTES,
        );

export async function readWholeLines(
  shell: Shell,
  args: { file_path?: unknown; offset?: unknown; limit?: unknown },
): Promise<string> {
  const first = Number(args.offset) || 1;
  const end = first + (Number(args.limit) || READ_LINES);
  const program = `NR >= ${end} { exit } NR >= ${first} { print NR "\\t" $0 }`;
  return (await shell(`LC_ALL=C awk '${program}' < ${shellQuote(String(args.file_path))}`)).output.trimEnd();
}

// Whatever its settings, the CLI's Write refuses empty content, and any path with `..` or `.env` anywhere in it. That
// rules out `__init__.py`, `[...slug]/page.tsx` and `.env.example`, so the action writes such files of the checkout.

const NEEDLESS_REFUSAL = /content cannot be empty|path traversal attempts|path is protected and/;
const OFF_LIMITS = /(^|\/)(\.\.|\.git)(\/|$)/i;
const WRITE = '[[ $file != /* || $file == "$PWD"/* ]] && mkdir -p -- "$(dirname -- "$file")" && cat > "$file"';

export const isRefusedWrite = ({ tool, failed, content }: ToolResult) =>
  tool === "Write" && failed && NEEDLESS_REFUSAL.test(content);

/** The refusal stands for a file outside the checkout, and for git's own. */
export async function writeInstead(call: ToolCall, refused: ToolResult, shell: Shell): Promise<ToolResult> {
  const { file_path: path, content } = argumentsOf(call);
  if (typeof path !== "string" || typeof content !== "string" || OFF_LIMITS.test(path)) return refused;
  const { code } = await shell(`file=${shellQuote(path)}; ${WRITE}`, content).catch(() => ({ code: 1 }));
  return code === 0 ? { ...refused, failed: false, content: "{}" } : refused;
}
