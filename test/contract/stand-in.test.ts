import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { has } from "../support/capabilities.js";
import { checkOut } from "../support/checkout.js";
import { GIT_ENV } from "../support/github/repository.js";
import { scene } from "../support/scene.js";

const REPO = "/repos/acme/widgets";
const lines = (count, change = {}) => Array.from({ length: count }, (_, i) => `${change[i + 1] ?? i + 1}\n`).join("");

async function setUp(options?) {
  const s = await scene(options);
  const { github } = s;
  const api = async (method, path, body?, headers = {}) => {
    const response = await fetch(path === "graphql" ? github.graphqlUrl : github.apiUrl + path, {
      method,
      headers: { authorization: `Bearer ${github.token}`, ...headers },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    const data = response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
    return { status: response.status, headers: response.headers, text, data };
  };
  const exec = async (program, args, env = {}) => {
    const base = { ...GIT_ENV, HOME: s.home, GIT_TERMINAL_PROMPT: "0" };
    return (await promisify(execFile)(program, args, { cwd: s.workspace, env: { ...base, ...env } })).stdout.trim();
  };
  const git = (...args) => exec("git", ["-c", "user.name=n", "-c", "user.email=n@example.com", ...args]);
  const write = (path, text) => {
    mkdirSync(dirname(join(s.workspace, path)), { recursive: true });
    writeFileSync(join(s.workspace, path), text);
  };
  const commit = async (path, text) => {
    write(path, text);
    await git("add", ".");
    await git("commit", "-m", path);
  };
  const graphql = async (query, variables?) => (await api("POST", "graphql", { query, variables })).data;
  const clone = (checkout?) => checkOut(github, s, "refs/heads/main", checkout);
  return { s, github, api, graphql, exec, git, write, commit, clone };
}

describe("REST", () => {
  test("checks tokens, permissions, sizes and the published description", async () => {
    const { github, api } = await setUp();
    const comments = `${REPO}/issues/${github.openIssue().number}/comments`;
    const permission = (login) => api("GET", `${REPO}/collaborators/${login}/permission`);
    expect((await permission("maintainer")).data.permission).toBe("write");
    expect((await permission("outsider")).data.permission).toBe("read");
    expect((await permission("Copilot")).status).toBe(404);
    expect((await api("GET", REPO, undefined, { authorization: "Bearer other" })).status).toBe(401);
    expect((await api("POST", comments, { body: "x".repeat(65_536) })).status).toBe(201);
    expect((await api("POST", comments, { body: "x".repeat(65_537) })).status).toBe(422);
    expect((await api("POST", comments, { body: 5 })).status).toBe(422);
    expect(github.violations.splice(0)).toEqual([expect.stringContaining("body must be string")]);
    github.settings.readOnly = true;
    expect((await api("POST", comments, { body: "x" })).status).toBe(403);
    github.settings.tokenExpired = true;
    expect((await api("GET", comments)).status).toBe(401);
  });

  test("keeps comments with their history, pages them and signs attachments", async () => {
    const { github, api } = await setUp();
    const image = github.attach(Buffer.from("pixels"));
    const issue = github.openIssue({ body: `![shot](${image})` });
    const [first, second] = ["a", "b", "c"].map((body) => github.comment(issue, body));
    await api("PATCH", `${REPO}/issues/comments/${first.id}`, { body: "edited" });
    await api("POST", `${REPO}/issues/comments/${first.id}/reactions`, { content: "eyes" });
    expect(first).toMatchObject({ history: ["a", "edited"], reactions: [{ content: "eyes" }] });
    expect((await api("GET", `${REPO}/issues/1/comments?per_page=2`)).headers.get("link")).toContain("page=2");
    await api("DELETE", `${REPO}/issues/comments/${second.id}`);
    expect((await api("GET", `${REPO}/issues/1/comments?since=${first.updatedAt}`)).data).toHaveLength(1);
    expect(github.comments(1).map(({ body }) => body)).toEqual(["edited", "c"]);

    const { data } = await api("GET", `${REPO}/issues/1`, undefined, { accept: "application/vnd.github.full+json" });
    expect((await fetch(image)).status).toBe(404);
    expect(await (await fetch(/src="(.+?)"/.exec(data.body_html)[1])).text()).toBe("pixels");
  });

  test("answers each read in the published shape", async () => {
    const { github, api } = await setUp();
    const pull = github.openPull({ labels: ["bug"], assignees: ["maintainer"], head: "fix/日本語" });
    github.openPull({ fork: "deleted", author: null });
    github.release("v1");
    const { id } = github.reviewComment(pull, { path: "src/greet.js", line: 1, body: "Why?" });
    const paths = `issues pulls pulls/1 pulls/2 pulls/1/reviews pulls/1/comments pulls/comments/${id} releases
      releases/latest actions/runs/5 branches/${pull.head} git/ref/heads%2Fmain git/commits/${pull.headSha}`;
    for (const path of [REPO, "/users/app%5Bbot%5D", ...paths.split(/\s+/).map((path) => `${REPO}/${path}`)]) {
      expect((await api("GET", path)).status, path).toBe(200);
    }
    const job = github.failCheck("test", "it broke");
    expect((await api("GET", `${REPO}/actions/jobs/${job.id}/logs`)).text).toMatch(/Z it broke$/);
    expect(github.violations).toEqual([]);
  });

  test("refuses the pull requests that GitHub refuses", async () => {
    const { github, api } = await setUp();
    const open = (more?) => api("POST", `${REPO}/pulls`, { title: "t", head: "work", base: "main", ...more });
    github.git("branch", "work");
    expect((await open()).text).toContain("No commits between main and work");
    github.commit("work", { a: "1" });
    Object.assign(github.settings, { canCreatePulls: false, draftsSupported: false });
    expect((await open()).text).toContain("not permitted to create or approve");
    github.settings.canCreatePulls = true;
    expect((await open({ draft: true })).text).toContain("Draft pull requests are not supported");
    expect((await open()).status).toBe(201);
    expect((await open()).text).toContain("already exists");
    expect((await api("GET", `${REPO}/pulls?head=acme:work`)).data).toHaveLength(1);
  });

  test("fails a whole review for one bad anchor", async () => {
    const { github, api } = await setUp({ files: { "a.txt": lines(40), "old.txt": lines(30, { 1: "old" }) } });
    const moved = lines(30, { 1: "old", 9: "nine" });
    const files = { "a.txt": lines(40, { 10: "ten", 30: "thirty" }), "old.txt": null, "new.txt": moved, added: "1\n" };
    const pull = github.openPull({ files });
    github.commit("main", { "README.md": "The base has moved on.\n" });
    const review = async (...anchors) => {
      const comments = anchors.map((anchor) => ({ path: "a.txt", body: "b", ...anchor }));
      return (await api("POST", `${REPO}/pulls/1/reviews`, { event: "COMMENT", commit_id: pull.headSha, comments }))
        .status;
    };
    const bad = [
      ...[{ line: 6 }, { line: 14 }, { start_line: 10, line: 30 }, { start_line: 10, line: 10 }],
      ...["README.md", "new.txt", "old.txt"].map((path) => ({ path, line: 1 })),
      { path: "added", line: 1, side: "LEFT" },
    ];
    for (const anchor of bad) expect(await review({ line: 10 }, anchor), JSON.stringify(anchor)).toBe(422);
    expect(github.threads).toEqual([]);
    expect(await review({ start_line: 7, line: 13 }, { line: 30, side: "LEFT" }, { path: "new.txt", line: 9 })).toBe(
      200,
    );

    const reply = (id) => api("POST", `${REPO}/pulls/1/comments/${id}/replies`, { body: "r" });
    const { data } = await reply(github.threads[0].comments[0].id);
    expect(github.threads[0].comments).toHaveLength(2);
    expect((await reply(data.id)).status).toBe(422);
  });

  test("makes verified commits from git data, and only fast-forwards", async () => {
    const { github, api } = await setUp();
    const post = async (path, body) => (await api("POST", `${REPO}/git/${path}`, body)).data;
    const base = github.sha("main");
    const blob = await post("blobs", { content: "AAH/", encoding: "base64" });
    const tree = await post("trees", {
      base_tree: github.git("rev-parse", "main^{tree}"),
      tree: [
        { path: "bin/run", mode: "100755", type: "blob", sha: blob.sha },
        { path: "test.js", mode: "100644", type: "blob", sha: null },
      ],
    });
    const commit = await post("commits", { message: "m", tree: tree.sha, parents: [base] });
    await post("refs", { ref: "refs/heads/a/b", sha: commit.sha });
    expect(commit.verification.verified).toBe(true);
    expect(github.git("diff", "--summary", "main", "a/b")).toMatch(/create mode 100755 bin\/run\n delete .* test.js/);
    expect(github.bytes("a/b", "bin/run")).toEqual(Buffer.from([0, 1, 255]));
    expect((await api("PATCH", `${REPO}/git/refs/heads/a/b`, { sha: base })).text).toContain("not a fast forward");
    expect((await api("DELETE", `${REPO}/git/refs/heads/a/b`)).status).toBe(204);
    expect(github.branches()).toEqual(["main"]);
  });

  test("injects faults before or after a write", async () => {
    const { github, api } = await setUp();
    const post = (body) => api("POST", `${REPO}/issues/1/comments`, { body });
    github.openIssue();
    github.fault({ match: "POST", nth: 2, status: 429, retryAfter: 3 });
    await post("first");
    expect((await post("limited")).headers.get("retry-after")).toBe("3");
    github.fault({ drop: true });
    await expect(post("lost")).rejects.toThrow();
    github.fault({ drop: true, after: true });
    await expect(post("kept")).rejects.toThrow();
    github.fault({ hang: true, after: true });
    post("hung").catch(() => {});
    expect((await github.waitFor(({ body }) => body.body === "hung")).status).toBeUndefined();
    expect(github.comments(1).map(({ body }) => body)).toEqual(["first", "kept", "hung"]);
  });
});

test("GraphQL runs on the real schema", async () => {
  const { github, graphql } = await setUp();
  const issue = github.openIssue();
  const pull = github.openPull({ body: "Resolves #1", draft: true });
  for (const author of ["outsider", "maintainer", "github-actions[bot]"]) github.comment(issue, "hi", { author });
  github.reviewComment(pull, { path: "src/greet.js", line: 1, body: "Why?" });
  github.commit(pull, { "src/greet.js": "changed\n" });
  github.failCheck("test");
  await graphql(
    `mutation { markPullRequestReadyForReview(input: {pullRequestId: "${pull.nodeId}"}) { clientMutationId } }`,
  );
  const { data } = await graphql(`{ repository(owner: "acme", name: "widgets") { issue(number: 1) {
    comments(last: 1) { totalCount nodes { viewerDidAuthor author { login __typename } } }
    closedByPullRequestsReferences(first: 5) { nodes { isDraft reviewThreads(first: 5) { nodes { isOutdated line } }
      commits(last: 1) { totalCount nodes { commit { statusCheckRollup { contexts(first: 5) {
        nodes { ... on CheckRun { conclusion } } } } } } } } } } } }`);
  expect(data.repository.issue.comments).toEqual({
    totalCount: 3,
    nodes: [{ viewerDidAuthor: true, author: { login: "github-actions", __typename: "Bot" } }],
  });
  expect(data.repository.issue.closedByPullRequestsReferences.nodes).toEqual([
    {
      isDraft: false,
      reviewThreads: { nodes: [{ isOutdated: true, line: null }] },
      commits: {
        totalCount: 2,
        nodes: [{ commit: { statusCheckRollup: { contexts: { nodes: [{ conclusion: "FAILURE" }] } } } }],
      },
    },
  ]);
  await graphql("{ viewer { nickname } }");
  await graphql('{ repository(owner: "acme", name: "widgets") { pullRequests { nodes { id } } } }');
  expect(github.violations.splice(0)).toEqual([
    expect.stringContaining("nickname"),
    expect.stringContaining("`first`"),
  ]);
});

describe("real git", () => {
  test.each(["v5", "v6"])("fetches and pushes with the token that checkout %s leaves", async (credentials) => {
    const { s, github, git, commit, clone } = await setUp();
    const fork = github.openPull({ fork: true, head: "main" });
    const pull = github.openPull();
    github.commit("main", { later: "1" });
    await clone({ credentials });
    expect(await git("rev-list", "--count", "HEAD")).toBe("1");
    expect(readFileSync(join(s.workspace, ".git/config"), "utf8").includes("AUTHORIZATION")).toBe(credentials === "v5");
    await git(
      "fetch",
      "--filter=blob:none",
      "origin",
      `${github.sha("main^")}`,
      `refs/pull/${fork.number}/head`,
      "feature",
    );
    await git("checkout", "feature");
    await commit("more", "1");
    await git("push", "origin", "feature");
    expect([pull.headSha, github.sha("refs/pull/2/head")]).toEqual(Array(2).fill(await git("rev-parse", "HEAD")));
    expect(github.pushes).toMatchObject([{ ref: "refs/heads/feature", after: pull.headSha }]);
  });

  test("is refused as GitHub refuses", async () => {
    const { github, git, commit, clone } = await setUp();
    const push = (branch) => git("push", "origin", `HEAD:refs/heads/${branch}`);
    await clone();
    await commit("a", "1");
    github.settings.protectedBranches.push("main");
    await expect(push("main")).rejects.toThrow(/GH006.*\(protected branch hook declined\)/s);
    await push("fix/日本語");
    await expect(git("push", "origin", "HEAD:refs/pull/1/head")).rejects.toThrow("hidden ref");
    await commit(".github/workflows/ci.yml", "on: push\n");
    await expect(push("b")).rejects.toThrow("(refusing to allow a GitHub App to create or update workflow `.github/");
    github.fault({ match: "git-receive-pack", status: 502 });
    await expect(push("b")).rejects.toThrow("502");
    github.settings.readOnly = true;
    await expect(push("b")).rejects.toThrow("403");
    await expect(git("-c", `http.${github.url}/.extraheader=`, "fetch")).rejects.toThrow("could not read Username");
    github.settings.tokenExpired = true;
    await expect(git("fetch")).rejects.toThrow("could not read Username");
    expect(github.branches()).toEqual(["fix/日本語", "main"]);
  });

  test.skipIf(!has("git-lfs"))("has submodules and LFS", async () => {
    const { s, github, git, commit, clone } = await setUp();
    const library = github.addRepository("acme/library", { "lib.js": "1" });
    github.commit("main", {
      ".gitattributes": "*.bin filter=lfs -text\n",
      ".gitmodules": `[submodule "lib"]\npath = lib\nurl = ${library.url}\n`,
      lib: { submodule: library.sha("main") },
      "old.bin": github.lfsPointer(Buffer.from("old")),
    });
    await clone({ submodules: true, lfs: true });
    expect(readFileSync(join(s.workspace, "old.bin"), "utf8")).toBe("old");
    await git("-C", "lib", "fetch");
    await commit("new.bin", "new");
    await git("push");
    expect([...github.lfsObjects.values()].map(String)).toEqual(["old", "new"]);
  });
});

test.skipIf(!has("gh"))("real gh reads and writes", async () => {
  const { s, github, exec, write } = await setUp();
  write("gh/config.yml", `version: "1"\nhttp_unix_socket: ${await github.listenOnSocket()}\n`);
  const { host } = new URL(github.url);
  const env = {
    ...{ GH_CONFIG_DIR: join(s.workspace, "gh"), GH_HOST: host, GH_REPO: `${host}/acme/widgets` },
    ...{ GH_ENTERPRISE_TOKEN: github.token, GH_NO_UPDATE_NOTIFIER: "1", GH_TELEMETRY: "false" },
  };
  const gh = (command) => exec("gh", command.split(" "), env);
  github.openIssue({ title: "Broken" });
  github.commit("work", { a: "1\n" });
  github.release("v1", "old");
  await gh("issue comment 1 --body hello");
  expect(await gh("issue view 1")).toContain("Broken");
  expect(await gh("issue view 1 --comments")).toContain("hello");
  expect(await gh("issue list")).toContain("Broken");
  expect(await gh("pr create --head work --base main --title First --body text --draft")).toMatch(/pull\/2$/);
  await gh("pr edit 2 --title Second");
  await gh("pr ready 2");
  expect(await gh("pr view work")).toMatch(/Second\nstate:\tOPEN/);
  expect(await gh("pr diff 2")).toContain("+1");
  await gh("release edit v1 --notes new");
  expect(await gh("release view v1 --json body --jq .body")).toBe("new");
  expect(await gh("api repos/acme/widgets --jq .default_branch")).toBe("main");
});

describe("the runner", () => {
  const PROBE = `
    const { appendFileSync } = require("node:fs");
    const { env } = process;
    if (env.STATE_ran) appendFileSync(env.GITHUB_STEP_SUMMARY, "post saw " + env.STATE_ran);
    else {
      appendFileSync(env.GITHUB_STATE, "ran=main\\n");
      appendFileSync(env.GITHUB_OUTPUT, "env<<END\\n" + JSON.stringify(env, null, 1) + "\\nEND\\nnone<<END\\n\\nEND\\n");
      console.log("::add-mask::" + env["INPUT_GITHUB-TOKEN"] + "\\n::warning::a%0A" + env["INPUT_GITHUB-TOKEN"]);
      console.log("::stop-commands::go\\n::error::ignored\\n::go::\\nforged ##[notice]obeyed");
      if (env.HANG) {
        for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => console.log(signal));
        require("node:child_process").spawn("sleep", ["60"], { stdio: "ignore" }).on("spawn", () => console.log("hanging"));
      }
    }`;

  async function probe() {
    const s = await scene();
    const root = join(s.root, "action");
    mkdirSync(root);
    const inputs = {
      "github-token": { default: "${{ github.token }}" },
      model: {},
      "openai-api-key": {},
      "pass-paths": {},
    };
    writeFileSync(join(root, "action.yml"), JSON.stringify({ inputs, runs: { main: "probe.cjs", post: "probe.cjs" } }));
    writeFileSync(join(root, "probe.cjs"), PROBE);
    return { s, root };
  }

  test("gives a step its variables and reads back its files and commands", async () => {
    const { s, root } = await probe();
    const event = s.github.events.pullRequest(s.github.openPull());
    const result = await s.run({ root, event, inputs: { model: undefined } });
    const env = JSON.parse(result.outputs.env);
    expect(env).toMatchObject({ INPUT_MODEL: "", "INPUT_OPENAI-API-KEY": s.apiKey, GITHUB_REF: "refs/pull/1/merge" });
    expect(env.VITEST).toBeUndefined();
    expect(readFileSync(join(result.workspace, ".git/HEAD"), "utf8").trim()).toBe(env.GITHUB_SHA);
    expect(result).toMatchObject({ exitCode: 0, postExitCode: 0, summary: "post saw main", outputs: { none: "" } });
    expect(result.annotations).toEqual([
      { level: "warning", message: "a\n***" },
      { level: "notice", message: "obeyed" },
    ]);
    expect(result.log).not.toContain(s.github.token);
    await expect(s.run({ root, event, inputs: { modle: "x" } })).rejects.toThrow("no input modle");
  });

  test.skipIf(process.platform !== "linux")("cancels the step alone, runs post and finds what was left", async () => {
    const { s, root } = await probe();
    const run = await s.start({ root, event: s.mention("@infer"), env: { HANG: "1" } });
    await run.waitForLog(/hanging/);
    run.cancel({ termAfterMs: 0, killAfterMs: 60_000 });
    await Promise.all([run.waitForLog("SIGINT"), run.waitForLog("SIGTERM")]);
    expect(await run.kill()).toMatchObject({ signal: "SIGKILL", summary: "post saw main" });
    expect(run.survivors()).toMatchObject([{ command: "sleep 60" }]);
  });
});
