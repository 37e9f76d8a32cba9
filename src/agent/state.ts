import type { Usage } from "../models/chat.js";
import type { Finding } from "../review/finding.js";
import type { Journal } from "../run/journal.js";
import type { Outcome } from "./outcome.js";

export interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

/** What the agent has done so far. */
export interface AgentState {
  startedAt?: number;
  durationMs?: number;
  todos: Todo[];
  answer: string;
  /** What the model's outcome blocks said. Empty if it wrote none. */
  outcome: Outcome;
  toolCalls: number;
  failedToolCalls: number;
  /** The first few failures. */
  failures: { tool: string; command?: string; message: string }[];
  blocked: { command: string; entry?: string }[];
  /** The first few hundred calls, each with its path or its command's first line. */
  steps?: { tool: string; subject: string; failed?: boolean }[];
  usage: Usage;
  findings?: Finding[];
  fixed?: string[];
  /** The answer's words may hold findings that no block lists. */
  unlisted?: boolean;
  structured?: string;
}

const MOST_LISTED = 20;

/** Remembers a refused command for the result, with the `bash-allow-append` entry that would allow it. */
export function noteBlocked({ blocked }: AgentState, command: string, entry?: string): void {
  if (blocked.length < MOST_LISTED && !blocked.some((earlier) => earlier.command === command)) {
    blocked.push({ command, entry });
  }
}

export const recordUsage = (journal: Journal, usage: Usage) => journal.save("agent", { usage });

export const recordTodos = (journal: Journal, todos: Todo[]) => journal.save("agent", { todos });
