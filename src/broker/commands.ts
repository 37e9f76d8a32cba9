// Programs on the agent's PATH whose work the action does: `bash` for the CLI, and those that features add.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../config/config.js";
import { messageOf } from "../lib/errors.js";
import { clipMiddle } from "../lib/format.js";
import { redact } from "../lib/redact.js";
import type { CommandResult } from "../sandbox/shell.js";
import { type Broker, type BrokerAddress, readBody } from "./server.js";

const PATH = "/command/";

/** Plain bash, which starts in a millisecond and needs no other program but `cat`. It sends stdin, then the arguments. */
const script = (name: string, { url, token }: BrokerAddress) => String.raw`#!/bin/bash
LC_ALL=C input=
[ -t 0 ] || IFS= read -r -d '' input
size=0
for field in "$input" "$@"; do size=$((size + ${"$"}{#field} + 1)); done
exec 3<>/dev/tcp/127.0.0.1/${new URL(url).port} || exit 127
printf 'POST ${PATH}${name} HTTP/1.0\r\nAuthorization: Bearer ${token}\r\nContent-Length: %d\r\n\r\n' "$size" >&3
printf '%s\0' "$input" "$@" >&3
code=127
while IFS=$': \r' read -r header value _ <&3 && [ -n "$header" ]; do [ "$header" = exit-code ] && code=$value; done
cat <&3
exit "$code"
`;

/** Writes each command's script into `folder`, and has the broker answer it. */
export function serveCommands(folder: string, commands: Record<string, AgentCommand>, broker: Broker): void {
  mkdirSync(folder, { recursive: true });
  for (const [name, command] of Object.entries(commands)) {
    writeFileSync(join(folder, name), script(name, broker), { mode: 0o755 });
    broker.routes[PATH + name] = async (request, response) => {
      const [input = "", ...args] = (await readBody(request)).toString().split("\0").slice(0, -1);
      const { code, output } = await command(args, input).catch((error) => ({ code: 1, output: messageOf(error) }));
      response.writeHead(200, { "exit-code": code }).end(output);
    };
  }
}

/** A program on the agent's PATH whose work the action does. */
export type AgentCommand = (args: string[], input: string) => Promise<CommandResult>;

// What the commands that relay another service's answer (`mcp`, `a2a`) have in common.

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
