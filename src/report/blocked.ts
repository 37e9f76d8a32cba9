// What was blocked, and only such advice as would have let it through.

import type { Config } from "../config/config.js";
import { writeDestination } from "../config/network.js";
import { paragraphs, plural } from "../lib/format.js";
import { bullets, code, codeList, fenced } from "../lib/markdown.js";
import type { Journal } from "../run/journal.js";
import { isDevelopmentCommand } from "../tools/allow-list.js";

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

export function blockedCommandsText(journal: Journal, config: Config): string {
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
export function blockedHostsText({ broker: { blockedHosts } }: Journal, config: Config): string {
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
