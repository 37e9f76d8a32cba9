// What the workflow's owner may want to change. It is in the comment only when it may be why the run fell short.

import type { AgentState } from "../agent/state.js";
import type { Config } from "../config/config.js";
import { writeDestination } from "../config/parsers.js";
import { count, firstThatFit, paragraphs, plural } from "../lib/format.js";
import { bullets, code, codeList, details, fenced, plainLine } from "../lib/markdown.js";
import type { Journal } from "../run/journal.js";
import { isDevelopmentCommand } from "../tools/allow-list.js";
import { hasWork } from "../workspace/state.js";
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

// What was blocked, and only such advice as would have let it through.

/** No input widens the list on a fork's pull request. */
const allowable = ({ agent, run }: Journal) => (run.plan?.fork ? [] : agent.blocked.filter(({ entry }) => entry));

export const canUnblock = (journal: Journal) =>
  allowable(journal).length > 0 || journal.broker.blockedHosts.some(({ entry }) => entry);

function commandAdvice(journal: Journal, config: Config): string {
  if (journal.run.plan?.fork) return " On a fork's pull request the agent only reads.";
  const helped = allowable(journal);
  if (helped.length === 0) return "";
  return config["allow-commands"] === undefined && helped.some(({ command }) => isDevelopmentCommand(command))
    ? " Set `allow-commands: true` for the usual development tools, or add an entry to `bash-allow-append`:"
    : " To allow one, add its entry to `bash-allow-append`:";
}

function blockedCommandsText(journal: Journal, config: Config): string {
  const { blocked } = journal.agent;
  if (blocked.length === 0) return "";
  const helped = allowable(journal);
  const lines = blocked.map((each) =>
    [code(each.command, 200), ...(each.entry && helped.includes(each) ? [code(each.entry, 100)] : [])].join(" needs "),
  );
  return paragraphs(
    `**${plural(blocked.length, "command")} blocked.**${commandAdvice(journal, config)}`,
    bullets(lines, 10),
  );
}

/** The model chose these names, and it can send the checkout to whatever it reaches. */
function blockedHostsText({ broker: { blockedHosts } }: Journal, config: Config): string {
  if (blockedHosts.length === 0) return "";
  const hosts = blockedHosts.map(({ host }) => host);
  const wanted = blockedHosts.flatMap(({ entry }) => entry ?? []);
  const entries = new Set([...config["network-allow"].map(writeDestination), ...wanted]);
  return paragraphs(
    `**The sandbox blocked connections to** ${codeList(hosts, hosts.length)}.`,
    wanted.length > 0 &&
      "To install dependencies, use `setup-command`, which has the network. For anything else, this line allows them. Keep only the hosts that you would trust with the checkout.",
    wanted.length > 0 && fenced(`network-allow: ${JSON.stringify([...entries].join(", "))}`, "yaml"),
  );
}
