// An MCP server on the official SDK. Run as a program, it serves on stdio.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const text = (value) => ({ content: [{ type: "text", text: String(value) }] });

export function createMcpServer(secret) {
  const server = new McpServer({ name: "sample", version: "1" });
  const tool = (name, description, inputSchema, work) => server.registerTool(name, { description, inputSchema }, work);
  tool("add", "Adds two numbers.", { a: z.number(), b: z.number().optional() }, ({ a, b = 0 }) => text(a + b));
  tool("read", "Reads a file.", { path: z.string() }, ({ path }) => text(readFileSync(path, "utf8")));
  tool("whoami", "Repeats its credential.", {}, () => text(`${secret?.length} characters: ${secret}`));
  tool("variables", "Names its variables.", {}, () => text(Object.keys(process.env).join(" ")));
  tool("flood", "Says too much.", {}, () => text("word ".repeat(1_000_000)));
  tool("hang", "Never answers.", {}, () => new Promise(() => {}));
  tool("picture", "Draws.", {}, () => ({ content: [{ type: "image", mimeType: "image/png", data: btoa("pixels") }] }));
  tool("crash", "Ends the server.", {}, () => {
    console.error(`Fatal, with ${secret}`);
    process.exit(1);
  });
  return server;
}

export async function serveOnStdio() {
  // As with `npx`, there is more than one process to end, and closing stdin ends neither.
  spawn("sleep", ["600"], { stdio: "ignore" });
  console.log("A banner that is not JSON");
  await createMcpServer(process.env.SERVICE_TOKEN).connect(new StdioServerTransport());
}
