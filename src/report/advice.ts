// What the workflow's owner may want to change. It is in the comment only when it may be why the run fell short.

import type { AgentState } from "../agent/state.js";
import type { Config } from "../config/config.js";
import { count, firstThatFit, paragraphs, plural } from "../lib/format.js";
import { bullets, code, details, plainLine } from "../lib/markdown.js";
import type { Journal } from "../run/journal.js";
import { hasWork } from "../workspace/state.js";
import { blockedCommandsText, blockedHostsText } from "./blocked.js";
import type { Report } from "./report.js";

export const whatWasBlocked = (journal: Journal, config: Config) =>
  paragraphs(blockedCommandsText(journal, config), blockedHostsText(journal, config));

function stepList({ steps = [], toolCalls }: AgentState): string {
  const lines = steps.map(({ tool, subject, failed }) =>
    `${failed ? "✗" : "✓"} ${plainLine(tool, 40)} ${subject && code(subject)}`.trim(),
  );
  const shown = firstThatFit(lines, 40_000, (line) => line.length + 3);
  const more = toolCalls > shown.length ? [`… and ${count(toolCalls - shown.length)} more`] : [];
  return steps.length > 0 ? details(plural(toolCalls, "step"), bullets([...shown, ...more], toolCalls)) : "";
}

/** What the job summary has beyond the comment. */
export function summaryExtras({ journal, status }: Report, config: Config): string {
  const advice = paragraphs(
    status === "success" && whatWasBlocked(journal, config),
    hasWork(journal) && !config["verify-command"] && "Set `verify-command` to have each change tested.",
  );
  return paragraphs(advice && `### For the workflow's owner\n\n${advice}`, stepList(journal.agent));
}
