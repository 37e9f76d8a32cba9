import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Feature, Setup } from "../../edges/feature.js";
import { log } from "../../edges/log.js";
import { within } from "../../edges/sandbox/paths.js";
import { goOnWithout } from "../../edges/setback.js";
import { trackedHost } from "../../edges/tracked.js";
import { copyTrustedCheckout, trustedPath } from "../../edges/trusted-checkout.js";
import { plural } from "../../text/format.js";
import { code } from "../../text/markdown.js";
import { holdsSecret, redact } from "../../text/redact.js";
import { relayed } from "../relayed.js";
import { mcpCommand, toolsPrompt } from "./command.js";
import { badConfig, readServers, type Server } from "./config.js";
import { connect } from "./connect.js";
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

async function configuredServers(setup: Setup): Promise<Server[]> {
  const { job, config } = setup;
  const given = config["mcp-config"];
  const isPath = !/[{\n]|:\s/.test(given);
  const text = isPath ? await readConfigFile(setup, given) : given;
  const { servers, secrets } = readServers(text, job.env);
  for (const secret of secrets) log.mask(secret);
  if (isPath && within(job.workspace, resolve(job.workspace, given)) && holdsSecret(text)) {
    log.warning(`${given} seems to hold a secret, and the agent can read that file. Write \${NAME} there instead.`);
  }
  return servers;
}

/** What `prepare` hands to `start`. */
let prepared = { servers: [] as Server[], copy: "" };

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
