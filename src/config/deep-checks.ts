// Inputs whose checks need a library, which is loaded only when the input is set.

import { messageOf } from "../lib/errors.js";
import type { Config } from "./config.js";
import type { Env } from "./job.js";
import { patterns } from "./parsers.js";

async function checkPatterns(entries: string[]): Promise<void> {
  for (const entry of entries) {
    await compilePattern(entry).catch((error) => {
      throw new Error(`${JSON.stringify(entry)} is not a Go regular expression (${messageOf(error)}).`);
    });
  }
}

/** The CLI would drop a config that it cannot read, and one without `enabled`, in silence. */
async function checkReminders(text: string): Promise<void> {
  const parsed = (await import("yaml")).parse(text, { logLevel: "error" });
  if (typeof parsed?.enabled !== "boolean") throw new Error("Start it with `enabled: true`, then `reminders:`.");
  const reminders: unknown = parsed.reminders ?? [];
  if (!Array.isArray(reminders) || reminders.some((reminder) => !reminder?.name || !reminder.text)) {
    throw new Error("`reminders` must be a list whose entries each have a `name` and a `text`.");
  }
}

/** One line for each bad input. */
export async function deepFaults(config: Config, env: Env): Promise<string[]> {
  const checks: Record<string, Promise<unknown> | ""> = {
    "bash-allow-append": checkPatterns(config["bash-allow-append"]),
    INFER_TOOLS_BASH_ALLOW_APPEND: checkPatterns(patterns(env.INFER_TOOLS_BASH_ALLOW_APPEND ?? "")),
    "reminders-config": config["reminders-config"] && checkReminders(config["reminders-config"]),
    "output-schema": config["output-schema"] && compileSchema(config["output-schema"]),
  };
  const names = Object.keys(checks);
  return (await Promise.allSettled(Object.values(checks))).flatMap((result, index) =>
    result.status === "rejected" ? `\`${names[index]}\` is not valid. ${messageOf(result.reason).split("\n")[0]}` : [],
  );
}

export interface Pattern {
  source: string;
  /** Whether it matches the whole text. */
  matches(text: string): boolean;
}

/** Go's syntax and its linear time, as the CLI has them. Throws on a bad expression. */
export async function compilePattern(source: string): Promise<Pattern> {
  const { RE2JS } = await import("re2js");
  const compiled = RE2JS.compile(source, RE2JS.DOTALL);
  return { source, matches: (text) => compiled.matches(text) };
}

/** Returns a function that says what is wrong with a value. Throws if the text is no JSON Schema. */
export async function compileSchema(text: string): Promise<(value: unknown) => string | undefined> {
  const [{ Ajv }, { Ajv2020 }, { parse }] = await Promise.all([
    import("ajv"),
    import("ajv/dist/2020.js"),
    import("yaml"),
  ]);
  // YAML reads JSON too, with the comments and trailing commas that people leave in it.
  const { $schema = "", ...schema } = parse(text, { logLevel: "error" });
  if ("0" in schema || Object.keys(schema).length === 0) {
    throw new Error('It must be an object, such as {"type": "object"}.');
  }
  const options = { allErrors: true, strict: false, validateFormats: false };
  const ajv = /draft-0\d/.test($schema) ? new Ajv(options) : new Ajv2020(options);
  const validate = ajv.compile(schema);
  return (value) => (validate(value) ? undefined : ajv.errorsText(validate.errors?.slice(0, 10)));
}
