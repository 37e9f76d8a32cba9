import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import { untilAborted } from "../../lib/async.js";
import { messageOf } from "../../lib/errors.js";
import { BothEnds, clipStart, duration } from "../../lib/format.js";
import { httpFetch } from "../../lib/http.js";
import { redact } from "../../lib/redact.js";
import type { HttpServer, McpServer } from "./servers.js";
import type { StartServer } from "./stdio.js";

/** Enough for `npx` or `docker run` to download the server first. */
const START_MS = 120_000;
const GOODBYE_MS = 1000;
const MOST_PAGES = 50;

export interface McpConnection {
  name: string;
  client: Client;
  tools: Tool[];
  complaint?(): string;
  close(): Promise<void>;
}

interface Channel {
  transport: Transport;
  /** Lets the server end in its own way. */
  leave(): Promise<unknown>;
  /** What the server printed beside the protocol. */
  complaint?(): string;
}

function overHttp({ url, headers, sse }: HttpServer): Channel {
  const options = { requestInit: { headers }, fetch: httpFetch };
  if (sse) return { transport: new SSEClientTransport(new URL(url), options), leave: async () => {} };
  const transport = new StreamableHTTPClientTransport(new URL(url), options);
  return { transport, leave: () => transport.terminateSession() };
}

async function overStdio(starting: ReturnType<StartServer>): Promise<Channel> {
  const { stdin, stdout, stderr, exit } = await starting;
  const printed = new BothEnds(20_000);
  stderr.setEncoding("utf8").on("data", (text) => printed.add(text));
  // The framing is the same in both directions, and the SDK's client side insists on spawning the process itself.
  const transport = new StdioServerTransport(stdout, stdin);
  void exit.then(() => transport.close());
  return {
    transport,
    leave: () => Promise.all([stdin.end(), exit]),
    complaint: () => clipStart(redact(printed.toString()).trim(), 1500),
  };
}

async function listTools(client: Client, signal: AbortSignal): Promise<Tool[]> {
  const tools: Tool[] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const page = await client.listTools({ cursor }, { signal });
    tools.push(...page.tools);
    cursor = page.nextCursor;
    if (!cursor) break;
  }
  return tools;
}

export async function connect(
  server: McpServer,
  startServer: StartServer,
  ending: AbortSignal,
): Promise<McpConnection> {
  const { transport, leave, complaint } = "url" in server ? overHttp(server) : await overStdio(startServer(server));
  const client = new Client({ name: "infer-action", version: "1" });
  async function close(): Promise<void> {
    await untilAborted(leave(), AbortSignal.timeout(GOODBYE_MS)).catch(() => {});
    await client.close();
  }
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error(`It was not ready in ${duration(START_MS)}.`)), START_MS);
  const signal = AbortSignal.any([ending, late.signal]);
  try {
    const listing = client.connect(transport, { timeout: START_MS }).then(() => listTools(client, late.signal));

    return { name: server.name, client, tools: await untilAborted(listing, signal), complaint, close };
  } catch (error) {
    await close();
    const { cause } = Object(error);
    throw new Error(complaint?.() || [error, cause].filter(Boolean).map(messageOf).join(": "));
  } finally {
    clearTimeout(timer);
  }
}
