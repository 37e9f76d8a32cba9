// The current versions of A2A and MCP. The older ones are in test/e2e.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, test } from "vitest";
import { askAgent, fileIn } from "../../src/features/a2a/json-rpc.js";
import { connect } from "../../src/features/mcp/connect.js";
import { listenForTest } from "../support/loopback.js";

const signal = new AbortController().signal;
const serve = async (listener) => `http://127.0.0.1:${await listenForTest(createServer(listener))}`;

test("an A2A 1.0 agent gives a task, a file, or an answer at once", async () => {
  const calls = [];
  const url = await serve(async (request, response) => {
    const { id, method, params } = await json(request);
    calls.push([method, request.headers["a2a-version"], params.configuration]);
    const artifacts = [{ parts: [{ filename: "a.txt", raw: "aGk=" }] }];
    const results = {
      slow: { task: { id: "1", status: { state: "TASK_STATE_WORKING" } } },
      quick: { message: { parts: [{ text: "Now" }] } },
      GetTask: { id: "1", status: { state: "TASK_STATE_COMPLETED" }, artifacts },
    };
    response.end(JSON.stringify({ id, result: results[params.message?.parts[0].text ?? method] }));
  });
  const { artifacts } = await askAgent({ url }, "slow", signal);
  expect(fileIn(artifacts[0].parts[0])).toEqual({ name: "a.txt", fileWithBytes: "aGk=" });
  expect(calls).toEqual([
    ["SendMessage", "1.0", { returnImmediately: true }],
    ["GetTask", "1.0", undefined],
  ]);
  expect((await askAgent({ url }, "quick", signal)).status.message.parts).toEqual([{ text: "Now" }]);
});

function greeter(Server) {
  const server = new Server({ name: "greeter", version: "1" });
  server.registerTool("greet", {}, () => ({ content: [{ type: "text", text: "Hello" }] }));
  return server;
}

async function expectGreeting(server, start?) {
  const { client, tools, close } = await connect({ name: "greeter", ...server }, start, signal);
  expect((await client.callTool({ name: tools[0].name })).content).toEqual([{ type: "text", text: "Hello" }]);
  await close();
}

test("an MCP server that has dropped `initialize` works over HTTP", async () => {
  const handler = createMcpHandler(() => greeter(McpServer), { legacy: "reject" });
  const url = await serve(async (request, response) => {
    const { method, headers } = request;
    const reply = await handler.fetch(new Request(url, { method, headers, body: (await text(request)) || undefined }));
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(await reply.text());
  });
  await expectGreeting({ url, headers: {} });
});

test("a server that refuses the login is quoted", async () => {
  const url = await serve((_, response) => response.writeHead(401).end("Not valid"));
  await expect(connect({ url, headers: {} }, undefined, signal)).rejects.toThrow("Not valid");
});

test("the same works over stdio, whatever else it prints", async () => {
  const program = `import { McpServer } from "@modelcontextprotocol/server";
    import { serveStdio } from "@modelcontextprotocol/server/stdio";
    console.log("Starting\\n{}");
    serveStdio(() => (${greeter})(McpServer), { legacy: "reject" });`;
  await expectGreeting({}, async () => {
    const child = spawn(process.execPath, ["--input-type=module", "-e", program], { env: {} });
    return { stdin: child.stdin, stdout: child.stdout, stderr: child.stderr, exit: once(child, "exit") };
  });
}, 30_000);
