import type { Answer } from "./script.js";

export const say = (text: string): Answer => ({ text });
export const call = (name: string, args: object | string): Answer => ({ calls: [{ name, args }] });
export const bash = (command: string) => call("Bash", { command });
export const read = (path: string) => call("Read", { file_path: path });
export const write = (path: string, content: string) => call("Write", { file_path: path, content });
export const edit = (path: string, before: string, after: string) =>
  call("Edit", { file_path: path, old_string: before, new_string: after });

export const todos = (...items: [content: string, status: "pending" | "in_progress" | "completed"][]) =>
  call("TodoWrite", { todos: items.map(([content, status], index) => ({ id: `${index + 1}`, content, status })) });

/** One reply that holds every step's text and calls. */
export const together = (...steps: Answer[]): Answer => ({
  ...Object.assign({}, ...steps),
  text: steps.flatMap((step) => step.text ?? []).join("\n"),
  calls: steps.flatMap((step) => step.calls ?? []),
});
