// A stdio server has secrets of its own, so it runs outside the sandbox, on a private copy of the checkout.

import { mkdtempSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import {
  Client,
  ProtocolError,
  ReadBuffer,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  serializeMessage,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import type { Session } from "../../agent/session.js";
import type { Env } from "../../config/job.js";
import { untilAborted } from "../../lib/async.js";
import { messageOf } from "../../lib/errors.js";
import { BothEnds, clipStart, duration } from "../../lib/format.js";
import { httpFetch } from "../../lib/http.js";
import { redact } from "../../lib/redact.js";
import { hostProgramsFile } from "../../sandbox/folders.js";
import { type Mode, possibleModes } from "../../sandbox/holder.js";
import { bareHost, NO_SETTINGS, runSystemProgram, systemProgram } from "../../sandbox/host.js";
import { isWithin } from "../../sandbox/paths.js";
import type { RunningProgram } from "../../sandbox/process.js";
import { tracked } from "../../sandbox/process-tree.js";
import { shellQuote } from "../../sandbox/shell.js";
import type { HttpServer, McpServer, StdioServer } from "./servers.js";

/** The server keeps the runner's groups, as many servers are `docker run`. */
function backToUser({ name }: Mode): string[] {
  if (name !== "sudo") return ["--inh-caps=-all"];
  return [`--reuid=${process.getuid?.()}`, `--regid=${process.getgid?.()}`, `--groups=${process.getgroups?.()}`];
}

/**
 * What goes before a command so that it finds the copy at the workspace's path too. An editable install, a virtual
 * environment or an absolute link would otherwise lead it back to the agent's files.
 */
async function coverWorkspace(copy: string, workspace: string): Promise<string[]> {
  const cover = [systemProgram("sh"), "-c", '"$0" --bind "$1" "$2" && shift 2 && exec "$@"', systemProgram("mount")];
  let refusal = "";
  for (const mode of possibleModes()) {
    const prefix = [
      ...[...mode.elevate, systemProgram("unshare"), ...mode.unshare, "--mount"],
      ...[...cover, copy, workspace, systemProgram("setpriv"), ...backToUser(mode)],
    ];
    const { exitCode, stderr } = await runSystemProgram([...prefix, systemProgram("true")]);
    if (exitCode === 0) return prefix;
    refusal = stderr;
  }
  throw new Error(`It cannot be kept apart from the agent's files: ${refusal}`);
}

/** The agent's variables, without those that lead to the run's own files, and with the proxy's login. */
function baseEnv({ run: { job, folders }, workspace: { spawnOptions } }: Session): Env {
  const ordinary = Object.entries(spawnOptions.env).filter(([, value]) => !isWithin(folders.root, value));
  const proxies = Object.entries(job.env).filter(([name]) => /^\w+_proxy$/i.test(name));
  const path = (spawnOptions.env.PATH ?? "").split(delimiter).filter((entry) => entry !== folders.bin);
  return { ...Object.fromEntries([...ordinary, ...proxies]), PATH: path.join(delimiter) };
}

type StartServer = (server: StdioServer) => Promise<RunningProgram>;

export function serverStarter(session: Session, copy: string): StartServer {
  const { job, config, folders } = session.run;
  // `docker run -v` and the like resolve a path where the cover does not reach.
  const moved = (text: string) =>
    text.split(job.workspace).reduce((head, rest) => head + (/^[\w.-]/.test(rest) ? job.workspace : copy) + rest);
  let prefix: Promise<string[]> | undefined;

  return async ({ command, args, env, cwd = "." }) => {
    // Through a file, so that neither sudo's log nor the process list shows a secret.
    const script = join(mkdtempSync(join(folders.private, "server-")), "start");
    const exports = Object.entries({ ...baseEnv(session), ...env })
      .filter(([name]) => /^[A-Za-z_]\w*$/.test(name))
      .map(([name, value]) => `export ${name}=${shellQuote(moved(value))}`);
    const lines = [
      `rm -rf -- ${shellQuote(dirname(script))}`,
      ...exports,
      `cd ${shellQuote(moved(resolve(job.workspace, cwd)))} || exit`,
      `exec ${[command, ...args].map(moved).map(shellQuote).join(" ")}`,
    ];
    writeFileSync(script, lines.join("\n"), { mode: 0o600 });
    if (config.sandbox) prefix ??= coverWorkspace(copy, job.workspace);
    const shell = [systemProgram("env"), "-i", systemProgram("sh"), script];
    return tracked(bareHost, hostProgramsFile(folders)).launch([...((await prefix) ?? []), ...shell], NO_SETTINGS);
  };
}

/** Enough for `npx` or `docker run` to download the server first. */
const START_MS = 120_000;
const GOODBYE_MS = 1000;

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
  // The SDK's own transport insists on spawning the process itself.
  const lines = new ReadBuffer();
  function read(chunk?: Buffer): void {
    for (;;) {
      try {
        if (chunk) lines.append(chunk);
        const message = lines.readMessage();
        if (!message) return;
        transport.onmessage?.(message);
      } catch (error) {
        // A line that is no message is skipped.
        transport.onerror?.(error as Error);
      }
      chunk = undefined;
    }
  }
  const transport: Transport = {
    start: async () => void stdout.on("data", read),
    send: async (message) => void stdin.write(serializeMessage(message)),
    close: async () => transport.onclose?.(),
  };
  void exit.then(() => transport.close());
  return {
    transport,
    leave: () => Promise.all([stdin.end(), exit]),
    complaint: () => clipStart(redact(printed.toString()).trim(), 1500),
  };
}

/**
 * A server is asked which protocol it speaks only once it has refused `initialize`, which newer ones have dropped. Some
 * older ones exit when their first request is anything else.
 */
export async function connect(
  server: McpServer,
  startServer: StartServer,
  ending: AbortSignal,
  negotiates = false,
): Promise<McpConnection> {
  const { transport, leave, complaint } = "url" in server ? overHttp(server) : await overStdio(startServer(server));
  const client = new Client(
    { name: "infer-action", version: "1" },
    { versionNegotiation: { mode: negotiates ? "auto" : "legacy" } },
  );
  async function close(): Promise<void> {
    await untilAborted(leave(), AbortSignal.timeout(GOODBYE_MS)).catch(() => {});
    await client.close();
  }
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error(`It was not ready in ${duration(START_MS)}.`)), START_MS);
  const signal = AbortSignal.any([ending, late.signal]);
  try {
    const listing = client
      .connect(transport, { timeout: START_MS })
      .then(() => client.listTools(undefined, { signal: late.signal }));
    return { name: server.name, client, tools: (await untilAborted(listing, signal)).tools, complaint, close };
  } catch (error) {
    await close();
    const isRefused = error instanceof ProtocolError || Object(error).status === 400;
    if (isRefused && !negotiates) return await connect(server, startServer, ending, true);
    const { cause } = Object(error);
    throw new Error(complaint?.() || [error, cause].filter(Boolean).map(messageOf).join(": "));
  } finally {
    clearTimeout(timer);
  }
}
