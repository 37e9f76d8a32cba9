// The `mcp` command. The CLI never contacts MCP servers in headless mode, and a command costs the model no schemas
// until it asks for one.

import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { CallToolResult, ContentBlock, Tool } from "@modelcontextprotocol/sdk/types.js";
import type { Session } from "../../agent/session.js";
import { commandDeadlineMs } from "../../broker/commands.js";
import { messageOf } from "../../lib/errors.js";
import { linesWithin, oneLine } from "../../lib/format.js";
import type { CommandResult } from "../../sandbox/shell.js";
import type { McpConnection } from "./connect.js";

const PROMPT_CHARACTERS = 6000;

const USAGE = `\`mcp call SERVER TOOL '{"argument": "value"}'\` calls a tool of an MCP server. \`mcp list [SERVER [TOOL]]\` lists the tools, or shows one's full description and schema.`;

function summaries({ name: server, tools }: McpConnection): string[] {
  return tools.map(({ name, description = "", inputSchema: { properties = {}, required = [] } }) => {
    const parameters = Object.keys(properties).map((key) => (required.includes(key) ? key : `${key}?`));
    return oneLine(`- ${server} ${name}(${parameters.join(", ")}): ${oneLine(description, 160)}`, 400);
  });
}

/** Each server gets an equal share, so that one with many tools does not hide the others. */
export function toolsPrompt(connections: McpConnection[]): string {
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
  const result = (await client.callTool({ name, arguments: argumentsIn(json) }, undefined, options).catch((error) => {
    throw client.transport
      ? error
      : new Error(`The server has stopped, or sent more than 10 MiB. ${complaint?.() ?? ""}`);
  })) as CallToolResult;
  const texts = result.content.map((block) => textOfBlock(block, session.run.folders.shared));
  return { code: result.isError ? 1 : 0, output: texts.join("\n") || JSON.stringify(result.structuredContent ?? {}) };
}

export function mcpCommand(session: Session, connections: McpConnection[]) {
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
