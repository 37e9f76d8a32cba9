import { expect, onTestFinished, test } from "vitest";
import { readJob } from "../../src/config/job.js";
import { connectGitHub } from "../../src/github/client.js";
import { serveOnLoopback } from "../support/loopback.js";

const OK = { body: { id: 1 } };

/** A client of a server that gives these replies in turn. */
async function clientOf(...replies) {
  const arrivals: number[] = [];
  const server = await serveOnLoopback(() => replies[arrivals.push(Date.now()) - 1]);
  onTestFinished(server.close);
  return { arrivals, github: connectGitHub(readJob({ GITHUB_API_URL: server.url }), async () => "made-up") };
}

const limited = (status, headers) => ({ status, headers, body: { message: "API rate limit exceeded" } });

test("no request comes before the time that a rate limit names", async () => {
  const reset = Math.ceil(Date.now() / 1000) + 2;
  const spent = limited(403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": String(reset) });
  const { github, arrivals } = await clientOf(limited(429, { "retry-after": "1" }), spent, OK);
  expect((await github.request("GET /thing")).data).toEqual({ id: 1 });
  // Timers and the clock round differently.
  expect(arrivals[1] - arrivals[0]).toBeGreaterThan(990);
  expect(arrivals[2]).toBeGreaterThan(reset * 1000 - 10);
});

test.for([
  ["a wait of an hour", limited(429, { "retry-after": "3600" })],
  ["a plain refusal", { status: 403, body: { message: "Resource not accessible by integration" } }],
])("%s is not tried again", async ([, reply]) => {
  const { github, arrivals } = await clientOf(reply, OK);
  await expect(github.request("GET /thing")).rejects.toThrow(reply.body.message);
  expect(arrivals).toHaveLength(1);
});

test.for([
  ["a server error", { status: 502, body: {} }],
  ["half a reply", { headers: { "content-type": "application/json" }, body: '{"id' }],
])("after %s a write is repeated only if it did not take effect", async ([, reply]) => {
  const { github, arrivals } = await clientOf(reply, reply, OK);
  const post = async (find) => (await github.request("POST /things", { request: { find } })).data;
  expect(await post(async () => ({ id: 2 }))).toEqual({ id: 2 });
  expect(arrivals).toHaveLength(1);
  expect(await post(async () => undefined)).toEqual({ id: 1 });
});

test("GraphQL's own failure is tried again, and a fault in the query is not", async () => {
  const failure = (message) => ({ body: { errors: [{ message }] } });
  const replies = [failure("Something went wrong while executing your query."), failure("No such field")];
  const { github, arrivals } = await clientOf(...replies);
  await expect(github.graphql("{ thing }")).rejects.toThrow("No such field");
  expect(arrivals).toHaveLength(2);
});
