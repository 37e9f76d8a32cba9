// The tools that the CLI runs: how they are offered to the model, and what it is told of their results.

import { resolve } from "node:path";
import { ActionError } from "../lib/errors.js";
import { parseJson } from "../lib/format.js";
import type { ChatTool } from "../models/chat.js";
import type { ToolOutcome } from "../tools/toolbox.js";
import type { CliResult } from "./cli-output.js";

type Arguments = Record<string, unknown>;
type Schema = { properties?: Record<string, object>; required?: string[] };

/** Each tool's description, and the parameters worth their tokens. */
const OFFERED: Record<string, [description: string, parameters: Record<string, string>]> = {
  TodoWrite: ["Set the whole plan, which people see live. At most one todo is in_progress.", { todos: "" }],
  ImageGeneration: ["Generate a PNG, only if asked for one.", { prompt: "", quality: "", size: "" }],
  ImageEdit: ["Change an image file as a prompt says.", { image: "", prompt: "" }],
  ImageVariation: ["Make a variation of an image file.", { image: "" }],
  ImageDecode: ["Have a vision model describe an image file.", { image: "", prompt: "A question about it" }],
};

const NOISE = ["description", "$schema", "additionalProperties", "minLength", "minItems", "minimum", "maximum", "id"];

/** The CLI's own definitions are ten times as long, and describe approvals and options that do not exist here. */
export function slimDefinition(tool: ChatTool): ChatTool {
  const { name, parameters } = tool.function;
  const [description, kept] = OFFERED[name] ?? [];
  if (!kept) return tool;
  const quiet = JSON.stringify(parameters, (key, value) => (NOISE.includes(key) ? undefined : value));
  const { properties = {}, required }: Schema = JSON.parse(quiet);
  const described = Object.entries(kept)
    .filter(([key]) => key in properties)
    .map(([key, hint]) => [key, { ...properties[key], ...(hint && { description: hint }) }]);
  const schema = { type: "object", properties: Object.fromEntries(described), required };
  return { type: "function", function: { name, description, parameters: schema } };
}

function statusOfTodo(given: unknown): unknown {
  const word = String(given ?? "pending")
    .toLowerCase()
    .replace(/[^a-z]/g, "");
  if (/^(completed?|done|finished)$/.test(word)) return "completed";
  if (/^(inprogress|active|doing|started)$/.test(word)) return "in_progress";
  return /^(pending|todo|open|notstarted)$/.test(word) ? "pending" : given;
}

export function argumentsForCli(name: string, args: Arguments, checkout: string): Arguments {
  // The model gives paths from the checkout, and the CLI runs elsewhere.
  const { image } = args;
  if (typeof image === "string" && !/^https?:\/\//.test(image)) return { ...args, image: resolve(checkout, image) };
  if (name !== "TodoWrite" || !Array.isArray(args.todos)) return args;
  // The CLI refuses a whole plan for a numeric id, another word for a status, or a second todo in progress.
  const todos = args.todos.map((todo) => ({
    content: typeof todo === "string" ? todo : (todo?.content ?? todo?.title ?? todo?.task ?? todo?.text),
    status: statusOfTodo(todo?.status),
  }));
  for (const todo of todos.filter(({ status }) => status === "in_progress").slice(1)) todo.status = "pending";
  return { todos };
}

export function outcomeOfCli(name: string, { failed, rejected, content }: CliResult): ToolOutcome {
  if (rejected) {
    throw new ActionError(
      `The CLI blocked its ${name} tool, as it wants an approval.`,
      "Use the default `version`, and remove any `INFER_TOOLS_*_REQUIRE_APPROVAL` setting that is true.",
    );
  }
  if (failed) return { failed, text: `Error: ${content}` };
  // The model has just written the plan, so it need not pay for a copy.
  if (name === "TodoWrite") return { failed, text: "Noted." };
  const { data } = Object(parseJson(content));
  const text =
    name === "Memory" ? (data?.content ?? data?.message ?? `Saved ${data?.name}.`) : JSON.stringify(data ?? "Done.");
  return { failed, text: String(text) };
}
