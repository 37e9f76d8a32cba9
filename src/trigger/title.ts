import type { Config } from "../config/config.js";
import { oneLine } from "../lib/format.js";
import { visibleText } from "../lib/prose.js";
import type { Task } from "./task.js";
import { phrasePattern, withoutModelCommand } from "./words.js";

function firstLine(text: string, config: Config): string {
  const phrase = phrasePattern(config["trigger-phrase"], config["trigger-ignore-case"]);
  const said = withoutModelCommand(visibleText(text).replace(new RegExp(phrase, `g${phrase.flags}`), ""));
  const line =
    said.split("\n").find((candidate) => /[\p{L}\p{N}]/u.test(candidate) && !candidate.startsWith(">")) ?? "";
  return oneLine(line.replace(/^[\s#*,:-]+/, ""), 80).replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
}

/** The request in a few words. */
export const askedFor = (task: Task, config: Config) => firstLine(task.text, config);

/** What the work is called. On an issue the request often says just "fix this". */
export function titleOf(task: Task, config: Config): string {
  const { subject, kind } = task;
  const ofIssue = subject && !subject.isPull && kind !== "direct" && firstLine(subject.title, config);
  return ofIssue || askedFor(task, config) || "Make the requested change";
}
