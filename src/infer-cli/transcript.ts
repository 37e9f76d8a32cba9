import { appendFileSync } from "node:fs";
import type { Readable } from "node:stream";
import type { Todo } from "../agent/state.js";
import { clip } from "../lib/format.js";
import { log } from "../lib/log.js";
import { redact } from "../lib/redact.js";
import type { ToolResult } from "./tool-results.js";

const NEWLINE = 10;
/** A longer line is dropped. */
const LONGEST_LINE = 32 * 1024 * 1024;
const MOST_TODOS = 200;
const MIRRORED_CHARACTERS = 20_000;

/** Splits bytes, not text, so that a character which arrives in two chunks stays whole. */
export function lineSplitter(onLine: (line: string) => void, longest = LONGEST_LINE): (chunk: Buffer) => void {
  let pieces: Buffer[] = [];
  let size = 0;
  return (chunk) => {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(NEWLINE, start);
      const piece = chunk.subarray(start, end < 0 ? undefined : end);
      size += piece.length;
      if (size <= longest) pieces.push(piece);
      if (end < 0) return;
      if (size <= longest) onLine(Buffer.concat(pieces).toString());
      [pieces, size, start] = [[], 0, end + 1];
    }
  };
}

interface TranscriptLine {
  type?: string;
  role?: string;
  message?: string;
  todos?: Todo[];
  content?: string;
  failed?: boolean;
  tool_call_id?: string;
  tool_execution?: { tool_name?: string; rejected?: boolean };
}

export interface TranscriptListener {
  onTodos(todos: Todo[]): void;
  onResult(id: string, result: ToolResult): void;
  onError(message: string): void;
}

/** The lines come from inside the sandbox, so their shape is not trusted. */
const textIn = (value: unknown) => (typeof value === "string" ? value : "");

export function foldLine(text: string, listener: TranscriptListener): void {
  let line: TranscriptLine | null;
  try {
    line = JSON.parse(text);
  } catch {
    // Not one of the CLI's events.
    return;
  }
  if (line?.type === "notification" && Array.isArray(line.todos)) {
    const todos = line.todos.filter(Boolean).slice(0, MOST_TODOS);
    listener.onTodos(todos.map(({ content, status }) => ({ content: clip(redact(textIn(content)), 300), status })));
  }
  if (line?.type === "agent_error") listener.onError(textIn(line.message));
  if (line?.role === "tool" && line.tool_call_id) {
    const { tool_name: tool, rejected = false } = line.tool_execution ?? {};
    const result = { tool: textIn(tool), rejected, failed: Boolean(line.failed), content: textIn(line.content) };
    listener.onResult(line.tool_call_id, result);
  }
}

/** After an escape such as `\n`, a token would look like the rest of a word. JSON holds no NUL, so one can part them. */
const redactJson = (line: string) => redact(redact(line).replace(/\\[nrt]/g, "$&\0")).replaceAll("\0", "");

/** Writes the CLI's output to a file as it comes, and keeps none of it. */
export function followTranscript(stdout: Readable, file: string, mirror: boolean, listener: TranscriptListener): void {
  const split = lineSplitter((line) => {
    // Workflows upload this file.
    const redacted = redactJson(line);
    appendFileSync(file, `${redacted}\n`, { mode: 0o600 });
    if (mirror) log.info(clip(redacted, MIRRORED_CHARACTERS));
    foldLine(line, listener);
  });
  stdout.on("data", split);
}
