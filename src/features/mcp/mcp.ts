import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { AgentExtras, Session } from "../../agent/session.js";
import { relayed } from "../../broker/commands.js";
import type { Thread } from "../../github/thread.js";
import { plural } from "../../lib/format.js";
import { log } from "../../lib/log.js";
import { code } from "../../lib/markdown.js";
import { holdsSecret, redact } from "../../lib/redact.js";
import type { PlannedRun } from "../../run/context.js";
import { isWithin } from "../../sandbox/paths.js";
import { copyTrustedCheckout, trustedPath } from "../../workspace/trusted-checkout.js";
import type { Feature } from "../features.js";
import { connect } from "./connect.js";
import { mcpCommand, toolsPrompt } from "./mcp-command.js";
import { badConfig, type McpServer, readServers } from "./servers.js";
import { serverStarter } from "./stdio.js";

function readConfigFile(path: string, given: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw badConfig(
      `the file ${code(given)} cannot be read (${(error as NodeJS.ErrnoException).code}).`,
      "Give the JSON itself, or a path from the repository's root. On a pull request, the file must be on the base branch.",
    );
  }
}

async function configuredServers(run: PlannedRun, thread: Thread): Promise<McpServer[]> {
  const { job, config } = run;
  const given = config["mcp-config"];
  const isPath = !/[{\n]|:\s/.test(given);
  const text = isPath ? readConfigFile(await trustedPath(run, thread, given), given) : given;
  const { servers, secrets } = readServers(text, job.env);
  for (const secret of secrets) log.mask(secret);
  if (isPath && isWithin(job.workspace, resolve(job.workspace, given)) && holdsSecret(text)) {
    log.warning(`${given} seems to hold a secret, and the agent can read that file. Write \${NAME} there instead.`);
  }
  return servers;
}

async function connectServers(session: Session, servers: McpServer[], copy: string): Promise<AgentExtras> {
  const { journal, signal } = session.run;
  const startServer = serverStarter(session, copy);
  const attempts = servers.map((server) =>
    connect(server, startServer, signal).catch((error) => {
      if (!signal.aborted) journal.noteFailure(`The MCP server ${code(server.name)} is not available`, error);
      return [];
    }),
  );
  const connections = (await Promise.all(attempts)).flat();
  if (connections.length === 0) return {};
  for (const { name, tools } of connections) log.info(`${name}: ${plural(tools.length, "tool")}.`);
  return {
    commands: { mcp: relayed(mcpCommand(session, connections)) },
    allow: ["mcp"],
    prompt: redact(toolsPrompt(connections)),
    stop: async () => void (await Promise.all(connections.map((connection) => connection.close()))),
  };
}

export async function prepareMcp(run: PlannedRun, thread: Thread): Promise<Feature> {
  const servers = await configuredServers(run, thread);
  const copy = servers.some((server) => "command" in server) ? await copyTrustedCheckout(run, thread) : "";
  return { start: (session) => connectServers(session, servers, copy) };
}
