// The bundled agent's tools. Each returns the part of the CLI's `data` that the action reads, or throws.

import type { Todo } from "../../agent/state.js";
import type { Env } from "../../config/job.js";
import { messageOf } from "../../lib/errors.js";
import { argumentsOf, type ChatTool, type ToolCall } from "../../models/chat.js";
import { runProgram, spawnGroup } from "../../sandbox/process.js";
import { deletePath, editFile, grep, type Replacement, readFile, tree, writeFile } from "./file-tools.js";

export interface ToolSession {
  env: Env;
  todos: Todo[];
  hasRead: boolean;
}

interface Tool {
  /** A name that ends in `?` is optional. */
  parameters: Record<string, object>;
  run(args: never, session: ToolSession): object | Promise<object>;
}

const [string, integer, boolean] = [{ type: "string" }, { type: "integer" }, { type: "boolean" }];
const off = { ...boolean, default: false };
const choice = (...values: string[]) => ({ ...string, enum: values });
const listOf = (parameters: Tool["parameters"]) => ({ type: "array", items: schemaOf(parameters) });
const replacement = { old_string: string, new_string: string, "replace_all?": off };

function schemaOf(parameters: Tool["parameters"]) {
  return {
    type: "object",
    properties: Object.fromEntries(Object.entries(parameters).map(([name, type]) => [name.replace("?", ""), type])),
    required: Object.keys(parameters).filter((name) => !name.endsWith("?")),
  };
}

async function bash({ command }: { command: string }, { env }: ToolSession) {
  const place = { cwd: process.cwd(), env };
  const { code, stdout, stderr } = await runProgram({ launch: spawnGroup }, ["bash", "-c", command], {
    ...place,
    timeoutMs: 2 ** 31 - 1,
  });
  const output = (stdout + stderr).replace(/[^\n]$/, "$&\n");
  if (code !== 0) throw new Error(`exit status ${code}: ${output.trim() || `exit status ${code}`}`);
  return { command, output, exit_code: code };
}

function todoWrite({ todos }: { todos: Todo[] }, session: ToolSession) {
  if (todos.filter(({ status }) => status === "in_progress").length > 1) {
    throw new Error("At most one todo may be in_progress.");
  }
  session.todos = todos;
  return { todos };
}

async function webFetch({ url }: { url: string }) {
  const response = await (await import("../../lib/http.js")).httpFetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return { content: await response.text() };
}

const TOOLS: Record<string, Tool> = {
  Bash: { parameters: { command: string }, run: bash },
  Delete: { parameters: { path: string, "recursive?": off }, run: deletePath },
  Edit: {
    parameters: { file_path: string, ...replacement },
    run: (args: Replacement & { file_path: string }, { hasRead }) => ({
      replaced_count: editFile(args.file_path, [args], hasRead),
    }),
  },
  Grep: {
    parameters: {
      pattern: string,
      "path?": string,
      "glob?": string,
      "output_mode?": { ...choice("content", "files_with_matches", "count"), default: "files_with_matches" },
      "-i?": boolean,
      "head_limit?": { type: "number" },
    },
    run: grep,
  },
  MultiEdit: {
    parameters: { file_path: string, edits: listOf(replacement) },
    run({ file_path, edits }: { file_path: string; edits: Replacement[] }, { hasRead }) {
      editFile(file_path, edits, hasRead);
      return { file_path };
    },
  },
  Read: {
    parameters: { file_path: string, "offset?": integer, "limit?": integer },
    run(args: Parameters<typeof readFile>[0], session) {
      const data = readFile(args);
      session.hasRead = true;
      return data;
    },
  },
  TodoWrite: {
    parameters: { todos: listOf({ content: string, status: choice("pending", "in_progress", "completed") }) },
    run: todoWrite,
  },
  Tree: {
    parameters: { "path?": { ...string, default: "." }, "max_depth?": { ...integer, default: 3 }, "show_hidden?": off },
    run: tree,
  },
  WebFetch: { parameters: { url: string, "download?": off }, run: webFetch },
  Write: { parameters: { file_path: string, content: string }, run: writeFile },
};

function enabledTools(env: Env): [string, Tool][] {
  // MultiEdit has no switch of its own.
  const switchOf = (name: string) =>
    name
      .replace("Multi", "")
      .replace(/\B[A-Z]/g, "_$&")
      .toUpperCase();
  return Object.entries(TOOLS).filter(([name]) => env[`INFER_TOOLS_${switchOf(name)}_ENABLED`] !== "false");
}

export const offeredTools = (env: Env): ChatTool[] =>
  enabledTools(env).map(([name, { parameters }]) => ({
    type: "function",
    function: { name, parameters: schemaOf(parameters) },
  }));

export async function runTool(call: ToolCall, session: ToolSession) {
  const startedAt = performance.now();
  const { name } = call.function;
  const args = argumentsOf(call);
  const result = (outcome: { data?: object; error: string }) => ({
    tool_name: name,
    tool_call_id: call.id,
    arguments: args,
    success: Boolean(outcome.data),
    // With no command to find on its allow-list, the CLI asks for an approval.
    rejected: name === "Bash" && !args.command,
    duration: Math.round((performance.now() - startedAt) * 1e6),
    ...outcome,
  });
  try {
    const tool = new Map(enabledTools(session.env)).get(name);
    if (!tool) throw new Error(`There is no ${name} tool.`);
    const missing = schemaOf(tool.parameters).required.find((key) => args[key] === undefined);
    if (missing) throw new Error(`${missing} is required.`);
    return result({ data: await tool.run(args as never, session), error: "" });
  } catch (error) {
    return result({ error: messageOf(error) });
  }
}
