// Inputs whose checks need a library, which is loaded only when the input is set.

import { resolve } from "node:path";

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

/** Only what is under the runner's workspace is kept from the host's programs. */
async function checkFolder(folder: string, workspace = process.cwd()): Promise<void> {
  if (!`${resolve(workspace, folder)}/`.startsWith(`${resolve(workspace)}/`))
    throw new Error("Use a folder inside the workspace.");
}

export const loadSchema = async (text: string) => (await import("./output-schema.js")).compileSchema(text);

/** One line for each bad input. */
export async function deepFaults(config: Config, env: Env): Promise<string[]> {
  const checks: Record<string, Promise<unknown> | ""> = {
    "bash-allow-append": checkPatterns(config["bash-allow-append"]),
    INFER_TOOLS_BASH_ALLOW_APPEND: checkPatterns(patterns(env.INFER_TOOLS_BASH_ALLOW_APPEND ?? "")),
    "working-directory": checkFolder(config["working-directory"], env.GITHUB_WORKSPACE),
    "reminders-config": config["reminders-config"] && checkReminders(config["reminders-config"]),
    "output-schema": config["output-schema"] && loadSchema(config["output-schema"]),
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
