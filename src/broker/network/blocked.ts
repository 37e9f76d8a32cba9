// What the model and the maintainer learn of the connections that the wall stopped.

import { clip } from "../../lib/format.js";
import type { RunContext } from "../../run/context.js";
import type { Journal } from "../../run/journal.js";
import type { CommandResult } from "../../sandbox/shell.js";
import type { BlockedHost } from "./rules.js";

export interface NetworkState {
  /** The first few, for the result. */
  blockedHosts: BlockedHost[];
  /** Those that the model has not heard of since they were last tried. */
  untold: string[];
}

const MOST_HOSTS = 10;

/** How programs that use no proxy say that there is no route or no resolver. */
const NO_NETWORK =
  /network is unreachable|ENETUNREACH|EAI_AGAIN|failure in name resolution|could not resolve host|UnknownHostException/i;

const NOBODY_LISTENS = /connection refused|ECONNREFUSED|failed to connect to (localhost|127\.)/i;
/** Further up, such a line is more likely from a test that passed. */
const CAUSE_WITHIN = 2000;
const OWN_LOCALHOST =
  "[The sandbox has its own localhost. A server that you did not start is reached only if the workflow's `network-allow` has `localhost:PORT`.]";

export const blockedNotice = (hosts: string[]) =>
  `The sandbox blocked the connection to ${clip(hosts.join(", "), 120)}: the workflow's \`network-allow\` does not allow it.`;

export function noteBlockedHost(journal: Journal, blocked: BlockedHost): void {
  const { blockedHosts, untold } = journal.broker;
  if (untold.length < MOST_HOSTS && !untold.includes(blocked.host)) untold.push(blocked.host);
  if (blockedHosts.length === MOST_HOSTS || blockedHosts.some(({ host }) => host === blocked.host)) return;
  journal.save("broker", { blockedHosts: [...blockedHosts, blocked] });
}

/** Many programs swallow the proxy's reply, and the model would try one mirror after another. */
export function explainWall({ code, output }: CommandResult, { journal, config }: RunContext): CommandResult {
  const hosts = journal.broker.untold.splice(0);
  const unreachable = code !== 0 && config.walled && NO_NETWORK.test(output);
  if (hosts.length === 0 && !unreachable) {
    const refused = code !== 0 && config.walled && NOBODY_LISTENS.test(output.slice(-CAUSE_WITHIN));
    return { code, output: refused ? `${output.trimEnd()}\n${OWN_LOCALHOST}` : output };
  }
  const cause = hosts.length > 0 ? blockedNotice(hosts) : "The sandbox has no route and no DNS.";
  return {
    code,
    output: `${output.trimEnd()}\n[${cause} Trying again will not help. If you need it, say so in your answer.]`,
  };
}
