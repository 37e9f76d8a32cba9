import { expect, test } from "vitest";
import { readJob } from "../../src/config/job.js";
import { connectGitHub } from "../../src/github/client.js";
import { fetchFailedChecks } from "../../src/github/failed-checks.js";
import { fetchThread } from "../../src/github/fetch-thread.js";
import { renderRecord } from "../../src/github/record.js";
import { scene } from "../support/scene.js";

const BOT = { author: "github-actions[bot]" };

async function connect() {
  const { github } = await scene();
  const job = readJob({
    GITHUB_REPOSITORY: "acme/widgets",
    GITHUB_API_URL: github.apiUrl,
    GITHUB_GRAPHQL_URL: github.graphqlUrl,
  });
  const client = connectGitHub(job, async () => github.token);
  const threadOf = (item, kind = "mention") =>
    fetchThread(client, job, { kind, subject: item && { number: item.number, isPull: "head" in item } } as never);
  return { github, job, client, threadOf };
}

test("an issue's thread has its branches and their pull requests", async () => {
  const { github, threadOf } = await connect();
  const issue = github.openIssue();
  github.comment(issue, "From someone who has left", { author: null });
  github.merge(github.openPull({ head: "fix/issue-1" }));
  const open = github.openPull({ head: "fix/issue-1-2", body: "Resolves #1", files: { "a.txt": "a\n" } });
  github.commit("fix/issue-10", { "b.txt": "b\n" });

  expect(await threadOf(issue)).toMatchObject({
    defaultBranch: "main",
    defaultTip: github.sha("main"),
    posts: [{ author: "ghost", own: false }],
    branches: [
      { name: "fix/issue-1", pulls: [{ open: false }] },
      { name: "fix/issue-1-2", sha: open.headSha, pulls: [{ number: open.number, open: true }] },
    ],
    linked: expect.arrayContaining([{ number: open.number, title: open.title }]),
  });
  expect((await threadOf(undefined)).defaultBranch).toBe("main");
  expect([...github.unmodelled]).toEqual([]);
});

test("a pull request's thread has its protection, reviews, shared comment and failing checks", async () => {
  const { github, job, client, threadOf } = await connect();
  const pull = github.openPull({ labels: ["safe"] });
  github.settings.protectedBranches.push("feature");
  const record = renderRecord({ key: "k", run: "1", attempt: "1", outcome: "success", shared: true });
  github.comment(pull, record, BOT);
  github.comment(pull, record, { author: "outsider" });
  for (let n = 0; n < 120; n++) github.comment(pull, `Comment ${n}`);
  github.reviewComment(pull, { path: "src/greet.js", line: 1, body: "Why?" });
  github.failCheck("test", "##[group]Run npm test\nexpected 5\n##[error]exit 1\n");
  github.failCheck("coverage", "down 3%", { kind: "app" });
  github.failCheck("deploy", "no room", { kind: "status" });
  github.failCheck("lint", "", { conclusion: "SUCCESS" });

  const thread = await threadOf(pull, "automatic");
  expect(thread).toMatchObject({
    pull: { headProtected: true, headSha: pull.headSha, baseTip: github.sha("main"), fork: undefined },
    labels: ["safe"],
    reviewThreads: [{ path: "src/greet.js", line: 1, resolved: false, posts: [{ body: "Why?" }] }],
    unfetched: 0,
  });
  expect(thread.posts.filter((post) => post.record)).toMatchObject([{ author: "github-actions", own: true }]);
  expect((await threadOf(pull)).unfetched).toBe(22);
  expect(await fetchFailedChecks(client, job, pull.number)).toEqual([
    { name: expect.stringMatching(/^test \[job \d+\]$/), summary: expect.stringContaining("expected 5") },
    { name: "coverage", summary: "down 3%" },
    { name: "deploy", summary: "no room" },
  ]);
  const fork = await threadOf(github.openPull({ fork: "deleted" }));
  expect(fork.pull?.fork).toBe("a deleted fork");
  expect([...github.unmodelled]).toEqual([]);
});

test("a review's summary is still there after many replies, each of which is a review too", async () => {
  const { github, threadOf } = await connect();
  const pull = github.openPull();
  github.review(pull, { body: "Keep the old name working." });
  const replyTo = github.reviewComment(pull, { path: "src/greet.js", line: 1, body: "Why?" });
  for (let n = 0; n < 40; n++) github.reviewComment(pull, { replyTo, body: `Reply ${n}` });
  expect((await threadOf(pull)).posts).toMatchObject([{ body: "Keep the old name working." }]);
});

test("a check that has passed in a later run of its workflow is not failing", async () => {
  const { github, job, client } = await connect();
  const pull = github.openPull();
  github.failCheck("title", "Error: no type", { workflow: "Title" });
  github.failCheck("title", "", { workflow: "Title", run: 2, conclusion: "SUCCESS" });
  github.failCheck("build", "Error: no such name", { run: 3 });
  github.failCheck("build", "", { run: 4, workflow: "Docs", conclusion: "SUCCESS" });
  github.failCheck("build", "", { run: 5, conclusion: "SKIPPED" });
  expect(await fetchFailedChecks(client, job, pull.number)).toEqual([
    { name: expect.stringMatching(/^build \[job \d+\]$/), summary: "Error: no such name" },
  ]);
});

test("a failure is found behind more than a page of checks that passed", async () => {
  const { github, job, client } = await connect();
  const pull = github.openPull();
  github.failCheck("lint", "Error: unused name");
  for (let n = 0; n < 250; n++) github.failCheck(`test (${n})`, "", { conclusion: "SUCCESS" });
  expect(await fetchFailedChecks(client, job, pull.number)).toMatchObject([{ summary: "Error: unused name" }]);
});

test("a missing log is put down to a permission only when that is the cause", async () => {
  const { github, job, client } = await connect();
  const pull = github.openPull();
  github.failCheck("test", "Error: expected 5");
  github.fault({ match: /\/logs$/, status: 410 });
  expect(await fetchFailedChecks(client, job, pull.number)).toMatchObject([{ summary: "(The log is not available.)" }]);
  Object.assign(github.settings, { private: true, canReadActions: false });
  expect(await fetchFailedChecks(client, job, pull.number)).toMatchObject([
    { summary: "(The log needs the actions: read permission.)" },
  ]);
});
