// What the commands that relay another service's answer (`mcp`, `a2a`) have in common.
import type { Config } from "../config/config.js";
import { clipMiddle } from "../text/format.js";
import { redact } from "../text/redact.js";
import type { AgentCommand } from "../values/addition.js";
import { messageOf } from "../values/error.js";

/** More than the model is shown, as the command may be piped into `jq` or a file. */
const MOST_CHARACTERS = 1_000_000;

/** A little under the shell's limit, so that the agent learns what timed out and the service is told to stop. */
export const commandDeadlineMs = (config: Config) => Math.round(config["command-timeout-minutes"] * 60_000 * 0.8);

/** A service may repeat its own credential, in an answer or in an error. */
export const relayed =
  (command: AgentCommand): AgentCommand =>
  async (args, input) => {
    const { code, output } = await command(args, input).catch((error) => ({ code: 1, output: messageOf(error) }));
    return { code, output: `${clipMiddle(redact(output).trimEnd(), MOST_CHARACTERS)}\n` };
  };
