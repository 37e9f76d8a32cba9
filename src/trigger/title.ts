import type { Config } from "../config/config.js";
import { oneLine } from "../lib/format.js";
import { visibleText } from "../lib/prose.js";
import type { Task } from "./task.js";

function firstLine(text: string, config: Config): string {
  const said = visibleText(text)
    .replaceAll(config["trigger-phrase"], "")
    .replace(/\/model\s+\S+/, "");
  const line =
    said.split("\n").find((candidate) => /[\p{L}\p{N}]/u.test(candidate) && !candidate.startsWith(">")) ?? "";
  return oneLine(line.replace(/^[\s#*,:-]+/, ""), 80).replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
}

/** The request in a few words. */
export const askedFor = (request: Task, config: Config) => firstLine(request.text, config);

/** What the work is called. On an issue the request often says just "fix this". */
export function titleOf(request: Task, config: Config): string {
  const { subject, kind } = request;
  const ofIssue = subject && !subject.isPull && kind !== "direct" && firstLine(subject.title, config);
  return ofIssue || askedFor(request, config) || "Make the requested change";
}
