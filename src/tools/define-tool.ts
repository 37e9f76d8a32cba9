// From a tool's parameters to what the model is offered, and from what the model sent to checked arguments.
import * as z from "zod/mini";
import { messageOf } from "../lib/errors.js";
import { clip, parseJson } from "../lib/format.js";
import type { Tool, ToolOutcome } from "./toolbox.js";

interface JsonSchema {
  type?: string;
  enum?: string[];
  items?: JsonSchema;
  properties?: Record<string, JsonSchema>;
  required?: string[];
}

interface ToolPlan<Shape extends z.core.$ZodShape> {
  name: string;
  description: string;
  readsOnly: boolean;
  parameters: Shape;
  /** The parameters worth their tokens, each with a hint or none. The others are taken all the same. */
  offered: { [Key in keyof Shape]?: string };
  run(args: z.infer<z.ZodMiniObject<Shape>>, signal: AbortSignal): Promise<ToolOutcome>;
}

/** Half of a surrogate pair is no character, and would be written as another. */
export const textParameter = z.string().check(z.refine((text) => !/\p{Surrogate}/u.test(text), "valid Unicode"));
export const nameParameter = z.string().check(z.regex(/^[^\0]+$/, "a string, not empty and without NUL"));
export const flagParameter = z.optional(z.boolean());
export const countParameter = z.optional(z.int().check(z.minimum(0, "0 or more")));

/** What other agents' tools call a parameter. */
const OTHER_NAMES: Record<string, string[]> = {
  file_path: ["path", "file", "filename"],
  path: ["file_path", "directory"],
  content: ["contents", "file_text"],
  old_string: ["old_str", "old_text"],
  new_string: ["new_str", "new_text"],
  command: ["cmd"],
  detached: ["run_in_background"],
  pattern: ["query", "regex", "glob"],
  glob: ["include"],
  head_limit: ["limit"],
  max_depth: ["depth"],
  "-i": ["ignore_case", "case_insensitive"],
  "-C": ["context"],
};

/** These change nothing about what a call does. */
const IDLE_NAMES = ["description", "format", "prompt"];

const sameName = (a: string) => (b: string) =>
  a.replace(/[-_]/g, "").toLowerCase() === b.replace(/[-_]/g, "").toLowerCase();

/** Puts right what can mean only one thing. Names that mean nothing here are added to `unknown`. */
function understood(given: unknown, schema: JsonSchema, unknown: string[]): unknown {
  const { type, items, properties = {}, required = [] } = schema;
  if (type === "string") return typeof given === "number" ? String(given) : given;
  const value =
    typeof given === "string" ? (parseJson(type === "boolean" ? given.toLowerCase() : given) ?? given) : given;
  if (typeof value !== "object" || !value) return value;
  if (items) return [value].flat().map((item) => understood(item, items, unknown));

  const names = Object.keys(properties);
  const free = names.filter((name) => !(name in value));
  const entries = Object.entries(value).flatMap(([key, item]) => {
    const name = names.includes(key) ? key : free.find((one) => [one, ...(OTHER_NAMES[one] ?? [])].some(sameName(key)));
    // Some models fill in every parameter, with null or nothing where they have no use for it.
    if (item === null || (item === "" && !required.includes(name ?? ""))) return [];
    if (!name && !IDLE_NAMES.includes(key)) unknown.push(key);
    return name ? [[name, understood(item, properties[name] ?? {}, unknown)]] : [];
  });
  return Object.fromEntries(entries);
}

function expected(issue: z.core.$ZodIssue): string {
  if (issue.code === "invalid_value") return `one of ${issue.values.join(", ")}`;
  if (issue.code !== "invalid_type") return issue.message;
  return /^[aeiou]/.test(issue.expected) ? `an ${issue.expected}` : `a ${issue.expected}`;
}

const bare = ({ type, enum: choices, items, properties, required }: JsonSchema): JsonSchema => ({
  type,
  enum: choices,
  items: items && bare(items),
  properties: properties && Object.fromEntries(Object.entries(properties).map(([key, one]) => [key, bare(one)])),
  required,
});

export function defineTool<Shape extends z.core.$ZodShape>(plan: ToolPlan<Shape>): Tool {
  const { name, description, readsOnly } = plan;
  const checker = z.object(plan.parameters);
  const schema: JsonSchema = JSON.parse(JSON.stringify(bare(z.toJSONSchema(checker) as JsonSchema)));
  const offered = Object.entries(plan.offered).map(([key, hint]) => [
    key,
    { ...schema.properties?.[key], ...(hint && { description: hint }) },
  ]);
  const needed = schema.required?.map((key) => `"${key}"`).join(", ");
  const usage = `${name} takes a JSON object${needed ? ` with a ${needed}` : ""}.`;

  async function attempt(given: Record<string, unknown>, signal: AbortSignal): Promise<ToolOutcome> {
    if (signal.aborted) throw new Error("The run ended first.");
    const unknown: string[] = [];
    const { data, error } = checker.safeParse(understood(given, schema, unknown));
    const [issue] = error?.issues ?? [];
    if (issue) throw new Error(`${usage} ${issue.path.join(".") || "It"} must be ${expected(issue)}.`);
    const strange = unknown.length > 0 && `${name} has no parameter ${clip(unknown.join(", "), 100)}`;
    // Ignoring `append` or `cwd`, say, would do harm.
    if (strange && !readsOnly) throw new Error(`${strange}, so nothing was done.`);
    const outcome = await plan.run(data as z.infer<typeof checker>, signal);
    return strange ? { ...outcome, text: `${outcome.text}\n[${strange}.]` } : outcome;
  }

  return {
    definition: {
      type: "function",
      function: { name, description, parameters: { ...schema, properties: Object.fromEntries(offered) } },
    },
    readsOnly,
    run: (given, signal) =>
      attempt(given, signal).catch((error) => ({ text: `Error: ${messageOf(error)}`, failed: true })),
  };
}
