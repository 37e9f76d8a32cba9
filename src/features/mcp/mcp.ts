// The `mcp` command. The CLI never contacts MCP servers in headless mode, and a command costs the model no schemas
// until it asks for one.

import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { CallToolResult, ContentBlock, Tool } from "@modelcontextprotocol/client";
import type { AgentExtras, Session } from "../../agent/session.js";
import { commandDeadlineMs, relayed } from "../../broker/commands.js";
import type { Thread } from "../../github/thread.js";
import { messageOf } from "../../lib/errors.js";
import { linesWithin, oneLine, plural } from "../../lib/format.js";
import { log } from "../../lib/log.js";
import { code } from "../../lib/markdown.js";
import { holdsSecret, redact } from "../../lib/redact.js";
import type { PlannedRun } from "../../run/context.js";
import { isWithin } from "../../sandbox/paths.js";
import type { CommandResult } from "../../sandbox/shell.js";
import { copyTrustedCheckout, trustedPath } from "../../workspace/checkout.js";
import type { Feature } from "../features.js";
import { connect, type McpConnection, serverStarter } from "./connect.js";
import { badConfig, type McpServer, readServers } from "./servers.js";

const PROMPT_CHARACTERS = 6000;

const USAGE = `\`mcp call SERVER TOOL '{"argument": "value"}'\` calls a tool of an MCP server. \`mcp list [SERVER [TOOL]]\` lists the tools, or shows one's full description and schema.`;

function summaries({ name: server, tools }: McpConnection): string[] {
  return tools.map(({ name, description = "", inputSchema: { properties = {}, required = [] } }) => {
    const parameters = Object.keys(properties).map((key) => (required.includes(key) ? key : `${key}?`));
    return oneLine(`- ${server} ${name}(${parameters.join(", ")}): ${oneLine(description, 160)}`, 400);
  });
}

/** Each server gets an equal share, so that one with many tools does not hide the others. */
function toolsPrompt(connections: McpConnection[]): string {
  const share = PROMPT_CHARACTERS / connections.length;
  return [USAGE, ...connections.map((connection) => linesWithin(summaries(connection), share))].join("\n");
}

function pick<T extends { name: string }>(kind: string, choices: T[], name: string): T {
  const found = choices.find((choice) => choice.name === name);
  if (found) return found;
  throw new Error(`There is no ${kind} "${name}". Choose from: ${choices.map((choice) => choice.name).join(", ")}`);
}

function argumentsIn(json: string): Record<string, unknown> {
  try {
    const parsed = JSON.parse(json.trim() || "{}");
    if (parsed?.constructor === Object) return parsed;
    throw new Error("it is not an object");
  } catch (error) {
    throw new Error(`Give the arguments as one JSON object in single quotes, or on stdin: ${messageOf(error)}`);
  }
}

function textOfBlock(block: ContentBlock, folder: string): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `${block.name}: ${block.uri}`;
  const content = block.type === "resource" ? block.resource : { ...block, blob: block.data };
  if ("text" in content) return content.text;
  const extension = /\/([a-z0-9]+)/.exec(content.mimeType ?? "")?.[1] ?? "bin";
  const path = join(mkdtempSync(join(folder, "mcp-")), `result.${extension}`);
  writeFileSync(path, Buffer.from(content.blob, "base64"));
  return `Saved to ${path}`;
}

async function call(session: Session, { client, complaint }: McpConnection, { name }: Tool, json: string) {
  const options = { timeout: commandDeadlineMs(session.run.config) };
  const result = (await client.callTool({ name, arguments: argumentsIn(json) }, options).catch((error) => {
    throw client.transport
      ? error
      : new Error(`The server has stopped, or sent more than 10 MiB. ${complaint?.() ?? ""}`);
  })) as CallToolResult;
  const texts = result.content.map((block) => textOfBlock(block, session.run.folders.shared));
  return { code: result.isError ? 1 : 0, output: texts.join("\n") || JSON.stringify(result.structuredContent ?? {}) };
}

function mcpCommand(session: Session, connections: McpConnection[]) {
  return async ([verb, serverName, toolName, ...rest]: string[], input: string): Promise<CommandResult> => {
    const server = serverName ? pick("server", connections, serverName) : undefined;
    const tool = server && toolName ? pick("tool", server.tools, toolName) : undefined;
    if (verb === "call" && server && tool && rest.length <= 1) {
      return call(session, server, tool, rest[0] && rest[0] !== "-" ? rest[0] : input);
    }
    if (verb !== "list") return { code: 2, output: USAGE };
    if (tool) return { code: 0, output: `${tool.description ?? ""}\n${JSON.stringify(tool.inputSchema)}` };
    const lines = (server ? [server] : connections).flatMap(summaries);
    return { code: 0, output: [...lines, server?.client.getInstructions() ?? ""].join("\n") };
  };
}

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
