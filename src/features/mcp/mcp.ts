import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { relayed } from "../../broker/commands.js";
import { plural } from "../../lib/format.js";
import { log } from "../../lib/log.js";
import { code } from "../../lib/markdown.js";
import { holdsSecret, redact } from "../../lib/redact.js";
import type { Feature, Setup } from "../../run/context.js";
import { goOnWithout } from "../../run/journal.js";
import { trackedHost } from "../../sandbox/host.js";
import { isWithin } from "../../sandbox/paths.js";
import { copyTrustedCheckout, trustedPath } from "../../workspace/trusted-checkout.js";
import { connect } from "./connect.js";
import { mcpCommand, toolsPrompt } from "./mcp-command.js";
import { badConfig, type McpServer, readServers } from "./servers.js";
import { serverStarter } from "./stdio.js";

async function readConfigFile(setup: Setup, given: string): Promise<string> {
  const path = await trustedPath(setup, given);
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw badConfig(
      `the file ${code(given)} cannot be read (${(error as NodeJS.ErrnoException).code}).`,
      "Give the JSON itself, or a path from the repository's root. On a pull request, the file must be on the base branch.",
    );
  }
}

async function configuredServers(setup: Setup): Promise<McpServer[]> {
  const { job, config } = setup;
  const given = config["mcp-config"];
  const isPath = !/[{\n]|:\s/.test(given);
  const text = isPath ? await readConfigFile(setup, given) : given;
  const { servers, secrets } = readServers(text, job.env);
  for (const secret of secrets) log.mask(secret);
  if (isPath && isWithin(job.workspace, resolve(job.workspace, given)) && holdsSecret(text)) {
    log.warning(`${given} seems to hold a secret, and the agent can read that file. Write \${NAME} there instead.`);
  }
  return servers;
}

/** What `prepare` hands to `start`. */
let prepared = { servers: [] as McpServer[], copy: "" };

export const feature: Feature = {
  async prepare(setup) {
    const servers = await configuredServers(setup);
    const copy = servers.some((server) => "command" in server) ? await copyTrustedCheckout(setup) : "";
    prepared = { servers, copy };
    return {};
  },

  async start(workplace) {
    const { folders, journal, signal } = workplace;
    const programs = await trackedHost(folders, "mcp");
    const startServer = serverStarter(workplace, programs, prepared.copy);
    const attempts = prepared.servers.map((server) =>
      connect(server, startServer, signal).catch((error) => {
        if (!signal.aborted) goOnWithout(journal, `The MCP server ${code(server.name)} is not available`, error);
        return [];
      }),
    );
    const connections = (await Promise.all(attempts)).flat();
    if (connections.length === 0) return {};
    for (const { name, tools } of connections) log.info(`${name}: ${plural(tools.length, "tool")}.`);
    return {
      commands: { mcp: relayed(mcpCommand(workplace, connections)) },
      allow: ["mcp"],
      prompt: redact(toolsPrompt(connections)),
      async stop() {
        await Promise.all(connections.map((connection) => connection.close()));
        await programs.close();
      },
    };
  },

  async finish({ folders }) {
    await trackedHost(folders, "mcp");
  },
};
