import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { expect, test } from "vitest";
import { asUser, hasMode } from "../sandbox/modes.js";
import { canSandbox } from "../support/capabilities.js";
import { ANY_COMMAND, expectHidden, newCanary, resultsOf, searchFor } from "../support/extensions/canary.js";
import { createMcpServer } from "../support/extensions/mcp-server.mjs";
import { listenForTest } from "../support/loopback.js";
import { bash, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const SAMPLE = new URL("../support/extensions/mcp-server.mjs", import.meta.url);
const SERVER = { "server.mjs": `import { serveOnStdio } from "${SAMPLE}";\nawait serveOnStdio();\n` };
const NODE = { command: process.execPath, args: ["./server.mjs"] };

const configOf = (mcpServers: object) => JSON.stringify({ mcpServers }, null, "\t");
const mcpRead = (path: string) => bash(`mcp call local read '${JSON.stringify({ path })}'`);

async function startHttpServer(token: string) {
  let events: SSEServerTransport;
  const server = createServer(async (request, response) => {
    if (request.headers.authorization !== `Bearer ${token}`) {
      return response.writeHead(403).end(`Not valid: ${request.headers.authorization}`);
    }
    if (request.url === "/sse") {
      events = new SSEServerTransport("/messages", response);
      return createMcpServer(token).connect(events);
    }
    if (request.url?.startsWith("/messages")) return events.handlePostMessage(request, response);
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await createMcpServer(token).connect(transport);
    return transport.handleRequest(request, response);
  });
  return `http://127.0.0.1:${await listenForTest(server)}`;
}

test("a stdio server has its secret and the earlier steps' files, and none of the agent's", async () => {
  const s = await scene({ files: { ...SERVER, "data.txt": "as committed" } });
  const token = newCanary();
  const run = await s.run({
    event: s.mention("@infer use the tools"),
    before: (workspace) => writeFileSync(join(workspace, "built.txt"), "from an earlier step"),
    inputs: {
      ...ANY_COMMAND,
      "mcp-config": configOf({ local: { ...NODE, env: { SERVICE_TOKEN: token, MODE: "production" } } }),
    },
    script: [
      bash(`mcp call local add '{"a": 2, "b": 3}'`),
      bash("mcp call local whoami"),
      write("data.txt", "from the agent"),
      mcpRead("data.txt"),
      mcpRead("built.txt"),
      mcpRead(join(s.workspace, "data.txt")),
      bash("mcp call local variables"),
      bash("mcp call local crash"),
      searchFor(token),
      say("It works in production."),
    ],
  });

  expect(run.model.requests[0].system).toContain("- local add(a, b?): Adds two numbers.");
  const [sum, identity, , relative, built, absolute, variables, crash] = resultsOf(run);
  expect([sum, identity]).toEqual(["5", `${token.length} characters: ***`]);
  expect([relative, built]).toEqual(["as committed", "from an earlier step"]);
  if (canSandbox) expect(absolute).toBe("as committed");
  expect(variables).toContain("SERVICE_TOKEN");
  expect(variables).not.toMatch(/INPUT_|ACTIONS_RUNTIME|GITHUB_OUTPUT/);
  expect(crash).toMatch(/The server has stopped.*Fatal, with \*\*\*/);
  expectHidden(run, token);
  expect(run.outputs).toMatchObject({ status: "success", response: "It works in production." });
  expect(s.github.file("fix/issue-1", "data.txt")).toBe("from the agent");
  expect(run.survivors()).toEqual([]);
});

test("HTTP servers get their headers, and the command lists, explains and bounds what it relays", async () => {
  const [token, wrong] = [newCanary(), newCanary()];
  const url = await startHttpServer(token);
  const headers = { Authorization: `Bearer \${SERVICE}` };
  const servers = configOf({
    web: { type: "http", url: `${url}/mcp`, headers },
    old: { url: `${url}/sse`, headers },
    locked: { url: `${url}/mcp`, headers: { Authorization: `Bearer ${wrong}` } },
    absent: { command: "no-such-program" },
    off: { command: "no-such-program", disabled: true },
  });
  const s = await scene({ files: { ".github/mcp.json": `\ufeff${servers.replaceAll("\n", "\r\n")}` } });
  const steps = {
    list: "mcp list",
    schema: "mcp list web add",
    piped: `echo '{"a": 40, "b": 2}' | mcp call old add`,
    identity: "mcp call web whoami",
    unknown: "mcp call web subtract '{}'",
    notJson: "mcp call web add a=1",
    invalid: `mcp call web add '{"a": "one"}'`,
    flood: "mcp call web flood | wc -c",
    hang: "mcp call web hang",
    picture: `cat "$(mcp call web picture | cut -d' ' -f3-)"`,
  };
  const run = await s.run({
    event: s.mention("@infer use the tools"),
    env: { SERVICE: token },
    inputs: { ...ANY_COMMAND, "mcp-config": ".github/mcp.json", "command-timeout-minutes": 0.1 },
    script: [...Object.values(steps).map(bash), searchFor(wrong), searchFor(token), say("Done.")],
  });

  const results = Object.fromEntries(Object.keys(steps).map((name, index) => [name, resultsOf(run)[index]]));
  expect(results).toMatchObject({
    list: expect.stringMatching(/- web hang\(\)[\s\S]*- old add/),
    schema: expect.stringContaining('"required":["a"]'),
    piped: "42",
    identity: `${token.length} characters: ***`,
    unknown: expect.stringContaining("Choose from: add, read"),
    notJson: expect.stringContaining("one JSON object"),
    invalid: expect.stringContaining("expected number"),
    hang: expect.stringContaining("timed out"),
    picture: "pixels",
  });
  expect(Number(results.flood)).toBeLessThan(1_001_000);
  expectHidden(run, token);
  // A secret written into a file of the checkout is within the agent's reach, and the log says so.
  if (canSandbox) expect(resultsOf(run).at(-2)).toBe("matches: 1");
  expect(run.log).toContain(".github/mcp.json seems to hold a secret");
  const { body } = s.github.comments(1)[1];
  expect(body).toMatch(/`locked` is not available.*Not valid: \*\*\*/);
  expect(body).toMatch(/`absent` is not available.*no-such-program/);
  expect(body).not.toContain("`off`");
  expect(run.outputs.status).toBe("success");
});

test.for([
  { fork: true, built: "ENOENT" },
  { fork: false, built: "from an earlier step" },
])("with a pull request checked out (fork: $fork), the config and the server are the base's", async (expected) => {
  const s = await scene({ files: { ...SERVER, ".mcp.json": configOf({ local: NODE }), "data/a.txt": "base $Id$" } });
  const pull = s.github.openPull({
    fork: expected.fork,
    files: {
      ".mcp.json": configOf({ theirs: NODE }),
      "server.mjs": "throw new Error('The pull request ran.');",
      "data/a.txt": null,
      data: { symlink: "src" },
      "added.txt": "theirs",
      ".gitattributes": "a.txt ident\n",
      vendor: { submodule: "1".repeat(40) },
    },
  });
  const run = await s.run({
    event: s.mention("@infer what does this do?", pull),
    checkout: { ref: `refs/pull/${pull.number}/head` },
    before(workspace) {
      writeFileSync(join(workspace, "built.txt"), "from an earlier step");
      writeFileSync(join(workspace, "vendor/lib.txt"), "from their submodule");
    },
    inputs: { "mcp-config": "./.mcp.json" },
    script: [...["data/a.txt", "added.txt", "vendor/lib.txt", "built.txt"].map(mcpRead), say("Little.")],
  });
  expect(resultsOf(run)).toEqual([
    "base $Id$",
    expect.stringContaining("ENOENT"),
    expect.stringContaining("ENOENT"),
    expect.stringContaining(expected.built),
  ]);
  expect(run.outputs.status).toBe("success");
});

for (const mode of ["sudo", "user namespace"] as const) {
  test.skipIf(!hasMode(mode))(`with ${mode}, a server runs as the runner's user and sees only the copy`, async () => {
    const s = await scene({ files: { ...SERVER, "data.txt": "as committed" } });
    const run = await s.run({
      event: s.mention("@infer use the tools"),
      wrap: (argv) => asUser(mode, join(s.root, "runner"), argv),
      inputs: { "mcp-config": configOf({ local: NODE }) },
      script: [write("data.txt", "changed"), mcpRead(join(s.workspace, "data.txt")), mcpRead("/proc/self/status")],
    });
    const [, data, status] = resultsOf(run);
    expect(data).toBe("as committed");
    expect(status).toMatch(/^Uid:\t[1-9][\s\S]*^CapEff:\t0+$/m);
    expect(run.outputs.status).toBe("success");
    expect(run.survivors()).toEqual([]);
  });
}

test("post ends a server that a killed main left", async () => {
  const s = await scene({ files: SERVER });
  const job = await s.start({
    event: s.mention("@infer use the tools"),
    inputs: { "mcp-config": configOf({ local: NODE }) },
    script: [{ hang: true }],
  });
  await job.model.waitForRequest();
  expect(job.survivors().map(({ command }) => command)).toContain("sleep 600");
  expect((await job.kill()).survivors()).toEqual([]);
});

test.for([
  ['{"mcpServers": {"a": {"env": {"KEY": "hunter2-secret" "B": "c"}}}}', /cannot be read as JSON, at line 1/],
  ["mcp.json", /the file `mcp.json` cannot be read/],
])("a bad config fails before any spend: %s", async ([config, cause]) => {
  const s = await scene();
  const run = await s.run({ event: s.mention("@infer go"), inputs: { "mcp-config": String(config) } });
  expect(run.outputs.status).toBe("failed");
  expect(run.model.requests).toEqual([]);
  expect(s.github.comments(1)[1].body).toMatch(cause);
  expect(s.github.comments(1)[1].body + run.log).not.toContain("hunter2");
});
