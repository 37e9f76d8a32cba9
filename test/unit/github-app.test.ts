import { createPrivateKey } from "node:crypto";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { readJob } from "../../src/config/job.js";
import { privateKey } from "../../src/config/parsers.js";
import { gitOnHost } from "../../src/git/git.js";
import { connectGitHub } from "../../src/github/client.js";
import { fetchThread } from "../../src/github/fetch-thread.js";
import { botOf, logInToGitHub, minutesAllowed } from "../../src/github/token.js";
import { createFolders } from "../../src/sandbox/folders.js";
import { isActionCommitter } from "../../src/trigger/event.js";
import { installApp } from "../support/github/app.js";
import { startGitHub } from "../support/github/server.js";
import { remove } from "../support/machine.js";
import { configOf } from "../support/model/client.js";

async function standIn(options?) {
  const root = mkdtempSync(join(tmpdir(), "app-"));
  const github = await startGitHub(root);
  writeFileSync(join(root, "state"), "");
  vi.stubEnv("GITHUB_STATE", join(root, "state"));
  onTestFinished(async () => {
    await github.stop();
    remove(root);
    vi.unstubAllEnvs();
    expect(github.violations).toEqual([]);
  });
  const app = installApp(github, options);
  const urls = { GITHUB_SERVER_URL: github.url, GITHUB_API_URL: github.apiUrl, GITHUB_GRAPHQL_URL: github.graphqlUrl };
  const job = readJob({ GITHUB_REPOSITORY: "acme/widgets", ...urls });
  const logIn = (inputs = {}) =>
    logInToGitHub(job, configOf({ "github-token": github.token, ...app.inputs, ...inputs }));
  return { root, github, app, job, logIn };
}

test("the token is for this repository, with what the workflow needs and the App has", async () => {
  const { app, logIn } = await standIn();
  await logIn();
  app.permissions = { metadata: "read", contents: "write", issues: "write", pull_requests: "read" };
  await logIn({ "enable-git-operations": "false" });
  const reads = { metadata: "read", actions: "read", checks: "read", statuses: "read" };
  expect(app.tokens.map(({ asked }) => asked)).toEqual([
    {
      repositories: ["widgets"],
      permissions: { ...reads, contents: "write", issues: "write", pull_requests: "write" },
    },
    {
      repositories: ["widgets"],
      permissions: { metadata: "read", contents: "read", issues: "write", pull_requests: "read" },
    },
  ]);
});

test("the API and git each get a new token when theirs is refused, and all are revoked", async () => {
  const { root, app, job, logIn } = await standIn();
  const { token, revoke, slug } = await logIn();
  mkdirSync(join(root, "temp"));
  const git = gitOnHost(createFolders(join(root, "temp")), job.serverUrl, token, { cwd: root, env: {} });
  app.tokens[0].revoked = true;
  expect((await connectGitHub(job, token).rest.repos.get(job.repo)).status).toBe(200);
  app.tokens[1].revoked = true;
  expect((await git.attempt(["ls-remote", job.repoUrl])).stdout).toContain("refs/heads/main");
  app.installed = false;
  expect(await token(app.tokens[2].token)).toBe(app.tokens[2].token);
  await revoke();
  expect([slug, ...app.tokens.map(({ revoked }) => revoked)]).toEqual(["infer-bot", true, true, true]);
});

test("a failed login names what to change, and leaves `github-token` to say so", async () => {
  const { github, app, logIn } = await standIn();
  expect((await logIn({ "github-app-client-id": "other" })).problem.remedy).toContain("`github-app-private-key`");
  app.installed = false;
  const { problem, token } = await logIn();
  expect([problem.remedy, await token()]).toEqual([expect.stringContaining("install the App"), github.token]);
});

test("the key may be saved in any usual way, and the App needs no slug and has no time limit", async () => {
  const { privateKey: pem, inputs } = (await standIn()).app;
  const saved = ["\\n", "\r\n", " ", "\n    "].map((lineEnd) => pem.replaceAll("\n", lineEnd));
  for (const text of [...saved, `"${pem}"`, btoa(pem)]) expect(privateKey(text)).toBe(pem);
  const pkcs8 = createPrivateKey(pem).export({ type: "pkcs8", format: "pem" });
  expect(privateKey(pkcs8)).toBe(pkcs8);
  expect(() => privateKey("a client secret")).toThrow(".pem");
  expect(minutesAllowed(configOf({ ...inputs, "github-app-slug": "infer-bot" }))).toBeUndefined();
  expect(["infer-bot[bot]", "Ada"].map((name) => isActionCommitter(name, configOf(inputs)))).toEqual([true, false]);
});

test("the action knows its own posts by their author, and a person of the same name is not it", async () => {
  const { github, job } = await standIn();
  github.settings.knowsViewer = false;
  const issue = github.openIssue();
  const body = '<!-- infer-action:v1 {"key":"k","run":"1","attempt":"1","outcome":"success"} -->\nDone';
  for (const author of ["github-actions[bot]", "github-actions", "other[bot]"]) github.comment(issue, body, { author });
  const client = connectGitHub(job, async () => github.token, botOf(configOf({ "github-token": github.token })));
  const { posts } = await fetchThread(client, job, { subject: { number: issue.number } });
  expect(posts.map(({ own }) => own)).toEqual([true, false, false]);
  expect(["ghp_x", "ghs_7_x"].map((token) => botOf(configOf({ "github-token": token })))).toEqual([
    undefined,
    undefined,
  ]);
});

test.each([
  ["PULL_REQUEST", true],
  ["NON_FAST_FORWARD", false],
])("a ruleset's %s rule protects a head: %s", async (type, headProtected) => {
  const { github, job } = await standIn();
  const { number, head } = github.openPull();
  github.settings.rules[head] = [type];
  const { pull } = await fetchThread(
    connectGitHub(job, async () => github.token),
    job,
    { subject: { number, isPull: true } },
  );
  expect(pull.headProtected).toBe(headProtected);
});
