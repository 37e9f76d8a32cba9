// Reading what the CLI prints. It comes from inside the sandbox, so neither its size nor its shape is trusted.
import type { Todo } from "../agent/state.js";
import { clip, parseJson } from "../lib/format.js";
import { redact } from "../lib/redact.js";

const NEWLINE = 10;
/** A longer line is dropped. */
const LONGEST_LINE = 32 * 1024 * 1024;
const MOST_TODOS = 200;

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

export interface CliResult {
  failed: boolean;
  /** The CLI refused the call for want of an approval. */
  rejected: boolean;
  /** The failure's text, or JSON with the raw `data`. */
  content: string;
}

export interface CliListener {
  onTodos(todos: Todo[]): void;
  onResult(id: string, result: CliResult): void;
  onError(message: string): void;
  /** Gets each line that is neither a reply nor a result. */
  onOther(line: string): void;
}

const textIn = (value: unknown) => (typeof value === "string" ? value : "");

export function readCliLine(text: string, listener: CliListener): void {
  const line = Object(parseJson(text));
  if (!line.role) listener.onOther(text);
  if (line.type === "notification" && Array.isArray(line.todos)) {
    const todos: Todo[] = line.todos.filter(Boolean).slice(0, MOST_TODOS);
    listener.onTodos(todos.map(({ content, status }) => ({ content: clip(redact(textIn(content)), 300), status })));
  }
  if (line.type === "agent_error") listener.onError(textIn(line.message));
  if (line.role === "tool") {
    const rejected = Boolean(line.tool_execution?.rejected);
    listener.onResult(textIn(line.tool_call_id), {
      rejected,
      failed: Boolean(line.failed),
      content: textIn(line.content),
    });
  }
}
