import { expect, onTestFinished, test } from "vitest";
import { readJob } from "../../src/config/job.js";
import { connectGitHub } from "../../src/github/client.js";
import { fetchThread } from "../../src/github/fetch-thread.js";
import { serveOnLoopback } from "../support/loopback.js";
import { requestWith } from "../support/values.js";

async function threadFrom(repository) {
  const errors = [{ type: "FORBIDDEN", message: "Resource not accessible by integration" }];
  const server = await serveOnLoopback(() => ({ body: { data: { repository }, errors } }));
  onTestFinished(server.close);
  const job = readJob({ GITHUB_REPOSITORY: "acme/widgets", GITHUB_API_URL: server.url });
  return fetchThread(
    connectGitHub(job, async () => "token"),
    job,
    requestWith(),
  );
}

test("a token that may not read pull requests still gets the issue's thread", async () => {
  const comments = { totalCount: 1, pageInfo: {}, nodes: [{ body: "Me too.", createdAt: "2026", author: null }] };
  const thread = await threadFrom({ item: { comments, linked: { nodes: [null] } }, refs: { nodes: [null] } });
  expect(thread).toMatchObject({ posts: [{ body: "Me too." }], branches: [], linked: [] });
});

test("a thread that cannot be read at all is an error", async () => {
  await expect(threadFrom({ item: null })).rejects.toThrow("Resource not accessible");
});
