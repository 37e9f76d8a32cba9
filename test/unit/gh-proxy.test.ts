import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { type GraphQLInputObjectType, getNamedType, parse, validate } from "graphql";
import { expect, onTestFinished, test } from "vitest";
import { readOperation } from "../../src/broker/gh/operation.js";
import { destinationOf, ghProxy } from "../../src/broker/gh/proxy.js";
import { asPosted, MUTATIONS } from "../../src/broker/gh/writes.js";
import { readJob } from "../../src/config/job.js";
import { connectGitHub } from "../../src/github/client.js";
import { isOwnText, parseRecord } from "../../src/github/record.js";
import { addSecret } from "../../src/lib/redact.js";
import { buildAllowList, grantsByName } from "../../src/tools/allow-list.js";
import { githubSchema } from "../support/github/graphql.js";
import { serveOnLoopback } from "../support/loopback.js";

const SEEDED = { seed: 4, numRuns: 500 };
const DOT_COM = readJob({});
const RESIDENT = readJob({ GITHUB_API_URL: "https://api.acme.ghe.com" });
const SERVER = readJob({
  GITHUB_API_URL: "https://git.example:8443/api/v3",
  GITHUB_GRAPHQL_URL: "https://git.example:8443/api/graphql",
});

// Only addresses are worked out here. Nothing is sent.
test.each([
  [DOT_COM, "api.github.com", "/repos/a/b?page=2", "rest https://api.github.com/repos/a/b?page=2"],
  [DOT_COM, "api.github.com", "/graphql?query=x", "graphql https://api.github.com/graphql"],
  [DOT_COM, "api.github.com", "/a/%2e%2e//GraphQL.json", "graphql https://api.github.com/graphql"],
  [DOT_COM, "api.github.com", "//other.example/a", "rest https://api.github.com//other.example/a"],
  [DOT_COM, "uploads.github.com", "/repos/a", "uploads https://uploads.github.com/repos/a"],
  [DOT_COM, "github.com", "/a/b", undefined],
  [DOT_COM, "api.github.com.example", "/user", undefined],
  [DOT_COM, "api.github.com:8080", "/user", undefined],
  [DOT_COM, "api.github.com", "http://other.example/", undefined],
  [RESIDENT, "uploads.acme.ghe.com", "/a", "uploads https://uploads.acme.ghe.com/a"],
  [RESIDENT, "api.github.com", "/user", undefined],
  [SERVER, "git.example", "/api/v3/user", "rest https://git.example:8443/api/v3/user"],
  [SERVER, "git.example:8443", "/api/graphql", "graphql https://git.example:8443/api/graphql"],
  [SERVER, "git.example", "/api/uploads/a", "uploads https://git.example:8443/api/uploads/a"],
  [SERVER, "git.example", "/api/v3/../../settings", undefined],
])("request %# goes where it should", (job, host, target, expected) => {
  const destination = destinationOf(job, host, target);
  expect(destination && `${destination.api} ${destination.url}`).toBe(expected);
});

test("no path leads away from the API", () => {
  const piece = fc.constantFrom("/", "\\", "..", "%2e", "%2f", "@", ":", "?", "#", "api/v3", "other.example", "\t");
  const holds = (pieces) => {
    const url = destinationOf(SERVER, "git.example", `/api/v3/${pieces.join("")}`)?.url.href;
    return url === undefined || url.startsWith("https://git.example:8443/api/");
  };
  fc.assert(fc.property(fc.array(piece), holds), SEEDED);
});

test("each mutation that can pass is sent on in a form that GitHub's schema accepts", async () => {
  const schema = await githubSchema();
  const fields = schema.getMutationType().getFields();
  expect([...MUTATIONS.keys()].filter((name) => !(name in fields))).toEqual([]);
  for (const [name, [subject]] of MUTATIONS) {
    const operation = readOperation({
      query: `mutation { a: ${name}(input: { ${subject}: "1" }) { clientMutationId } }`,
    });
    const { query, variables } = "mutation" in operation && operation.mutation.withInput(operation.mutation.input);
    expect(validate(schema, parse(query))).toEqual([]);
    expect(variables).toEqual({ input: { [subject]: "1" } });
    expect((getNamedType(fields[name].args[0].type) as GraphQLInputObjectType).getFields()).toHaveProperty(subject);
  }
});

test("whatever the agent posts is marked as ours, and holds no other marker", () => {
  const piece = fc.constantFrom(
    "<!-- ",
    "<!--",
    "infer-action:",
    "v1 {} -->",
    "<!-- infer-action:agent -->",
    "\n",
    "```",
    "@infer",
  );
  const holds = (pieces) => {
    const body = asPosted({ body: pieces.join("") }, true, "https://github.com").body as string;
    return isOwnText(body) && !parseRecord(body) && body.split("<!-- infer-action:").length === 2;
  };
  fc.assert(fc.property(fc.array(piece), holds), SEEDED);
});

/** The proxy in front of a server that gives every request the same answer. */
async function proxyTo(answer: object | string, headers = {}) {
  const server = await serveOnLoopback(() => ({ body: answer, headers }));
  const job = readJob({
    GITHUB_REPOSITORY: "acme/widgets",
    GITHUB_SERVER_URL: server.url,
    GITHUB_API_URL: `${server.url}/api/v3`,
    GITHUB_GRAPHQL_URL: `${server.url}/api/graphql`,
  });
  const config = {
    "github-token": "the-real-token",
    "trigger-phrase": "@infer",
    "bash-allow-append": ["gh release", "gh issue"],
  };
  const list = await buildAllowList(
    config as never,
    {},
    { writable: false, fork: false, threadless: false, added: [] },
  );
  const gate = {
    run: {
      ...{ job, config, github: connectGitHub(job, async () => ""), token: async () => config["github-token"] },
      ...{ plan: { route: "none", base: "main", branch: "b" }, journal: { delivery: {} } },
    },
    onBlocked() {},
    grantsByName: (command, word) => grantsByName(list, command, word),
  };
  const proxy = createServer(ghProxy(gate as never)).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(async () => {
    proxy.close();
    await server.close();
  });
  async function send(method, path, body = "", headers = {}) {
    const { port } = proxy.address() as AddressInfo;
    const sent = request({
      host: "127.0.0.1",
      port,
      method,
      path,
      agent: false,
      headers: { host: "127.0.0.1", ...headers },
    });
    const [response] = await once(sent.end(body), "response");
    return text(response);
  }
  return { send, requests: server.requests };
}

test("a read goes out with the token and no header that changes it, and comes back without a clone token", async () => {
  const { send, requests } = await proxyTo({ name: "widgets", temp_clone_token: "CLONE" });
  const reply = await send("GET", "/api/v3/repos/acme/widgets", "", {
    "x-http-method-override": "DELETE",
    cookie: "a",
  });
  expect(JSON.parse(reply)).toEqual({ name: "widgets", temp_clone_token: "" });
  expect(requests[0].headers.authorization).toBe("Bearer the-real-token");
  expect(Object.keys(requests[0].headers).join()).not.toMatch(/override|cookie/);
});

test("the clone token is withheld from JSONP too", async () => {
  const headers = { "content-type": "application/javascript; charset=utf-8" };
  const { send } = await proxyTo('/**/f({"data": {"temp_clone_token": "CLONE"}})', headers);
  expect(await send("GET", "/api/v3/repos/acme/widgets?callback=f")).toBe('/**/f({"data": {"temp_clone_token": ""}})');
});

test("a release's file goes up byte for byte, unless it holds a secret", async () => {
  const { send, requests } = await proxyTo({ id: 1 });
  const path = "/api/uploads/repos/acme/widgets/releases/1/assets?name=a.bin";
  const bytes = Buffer.from([0, 255, 10, 13]);
  addSecret("a-made-up-secret");
  await send("POST", path, bytes as never);
  expect(await send("POST", path, "key=a-made-up-secret")).toContain("holds one of the run's secrets");
  expect(requests.map(({ url, body }) => [url.pathname + url.search, body])).toEqual([[path, bytes]]);
});

test("a mutation on another repository's issue is refused", async () => {
  const { send, requests } = await proxyTo({ data: { node: { repository: { nameWithOwner: "acme/widgets-2" } } } });
  const query = 'mutation { addComment(input: { subjectId: "I_1", body: "a" }) { clientMutationId } }';
  expect(await send("POST", "/api/graphql", JSON.stringify({ query }))).toContain("only to the repository");
  expect(requests.filter(({ body }) => body.includes("mutation"))).toEqual([]);
});
