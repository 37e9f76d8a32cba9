import type { Problem } from "./error.js";
import type { Usage } from "./models.js";
import type { RememberedFinding } from "./record.js";

export interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

export type Ending =
  | { kind: "done" }
  | { kind: "turn-limit" | "deadline" | "cancelled" }
  | { kind: "cap"; problem: Problem }
  | { kind: "failed"; problem: Problem; exitCode?: number };

export interface Finding {
  path: string;
  line?: number;
  start_line?: number;
  side: "LEFT" | "RIGHT";
  severity: "critical" | "major" | "minor" | "nit";
  body: string;
  /** The text that the suggestion replaces. */
  original?: string;
  suggestion?: string;
}

/** A finding of an earlier review, under the short id by which the model can call it fixed. */
export interface EarlierFinding extends RememberedFinding {
  id: string;
  threadId?: string;
  resolved: boolean;
}

/** What the agent has done so far. */
export interface AgentRun {
  startedAt?: number;
  durationMs?: number;
  todos: Todo[];
  answer: string;
  toolCalls: number;
  failedToolCalls: number;
  /** The first few failures. */
  failures: { tool: string; message: string }[];
  blocked: { command: string; entry?: string }[];
  usage: Usage;
  findings?: Finding[];
  fixed?: string[];
  structured?: string;
}

export const openTodos = (run: AgentRun) => run.todos.filter((todo) => todo.status !== "completed");
