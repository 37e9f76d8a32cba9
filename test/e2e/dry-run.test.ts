import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { scene } from "../support/scene.js";

/** As a user tries it: no key, no CLI, and a model that does not exist. */
const dry = (inputs = {}) => ({
  "dry-run": true,
  model: "any/thing",
  "infer-path": undefined,
  sandbox: undefined,
  ...inputs,
});

/** Every file of the checkout, those of git included. */
const contentsOf = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((path) => statSync(join(folder, path)).isFile())
      .map((path) => [path, readFileSync(join(folder, path), "base64")]),
  );

const lastComment = (log) => log.slice(log.search(/\[dry-run\] would \w+ \w+ comment(?![\s\S]*would \w+ \w+ comment)/));

function expectNothingWritten(stage, run) {
  expect(stage.github.requests.filter(({ isWrite }) => isWrite)).toEqual([]);
  expect(run.model.requests).toEqual([]);
  expect(run.survivors()).toEqual([]);
  expect(run.postExitCode).toBe(0);
}

describe("scenarios", () => {
  it("happy: shows the prompts and each write, and leaves a dirty checkout as it was", async () => {
    const stage = await scene({ files: { "AGENTS.md": "Use tabs.\n" } });
    const issue = stage.github.openIssue();
    stage.github.comment(issue, "It began with the last release.");
    let before;
    const run = await stage.run({
      event: stage.mention(`@infer fix this, my key is ${stage.apiKey}`, issue),
      inputs: dry({
        "openai-api-key": stage.apiKey,
        "allow-commands": false,
        "bash-allow-append": "make lint",
        "web-fetch-domains": "a.test",
      }),
      before(workspace) {
        writeFileSync(join(workspace, "src/add.js"), "half done");
        writeFileSync(join(workspace, "untracked.txt"), "mine");
        before = contentsOf(workspace);
      },
    });

    expect(run.exitCode).toBe(0);
    expect(run.outputs).toMatchObject({ status: "success", branch: `fix/issue-${issue.number}` });
    expect(Number(run.outputs["cost-usd"])).toBe(0);
    expect(run.log).toMatch(
      /DRY RUN: System prompt[\s\S]*Use tabs\.[\s\S]*DRY RUN: Task[\s\S]*It began with the last release/,
    );
    expect(run.log).toMatch(
      /DRY RUN: Reminders[\s\S]*on_stalled_todos[\s\S]*DRY RUN: Allowed commands[\s\S]*make lint/,
    );
    expect(run.log).toMatch(/DRY RUN: Web fetch domains =+\na\.test/);
    for (const action of ["add a reaction", "post a comment", "open a pull request", "push to fix/issue-1"]) {
      expect(run.log).toContain(`[dry-run] would ${action}`);
    }
    expect(run.log).toMatch(/\| +infer-dry-run\.md \| 1 \+/);
    expect(run.log).not.toContain("✗");
    expect(lastComment(run.log)).toContain("Infer Result: Success");
    expect(run.rawLog.replace(/^::add-mask::.*$/gm, "")).not.toContain(stage.apiKey);
    expect(run.annotations).toEqual([]);
    expect(contentsOf(run.workspace)).toEqual(before);
    expect(readdirSync(run.folders.temp).filter((name) => name.startsWith("infer-"))).toEqual([]);
    expectNothingWritten(stage, run);
  });

  it.each([
    ["failures", "success", 0, /no-such-file\.txt[\s\S]*no-such-folder/, true],
    ["no-todos", "success", 0, /Infer Result: Success/, true],
    ["no-git", "success", 0, /Infer Result: Success/, true],
    ["commit-no-push", "success", 0, /Infer Result: Success/, true],
    ["incomplete", "stopped-early", 0, /Stopped early[\s\S]*Add a note about the dry run/, true],
    ["empty", "failed", 1, /empty reply/, false],
  ])("%s ends as %s", async (scenario, status, exitCode, comment, delivers) => {
    const stage = await scene();
    const run = await stage.run({
      event: stage.mention("@infer go"),
      inputs: dry({ "mock-agent-scenario": scenario }),
    });
    expect([run.outputs.status, run.exitCode]).toEqual([status, exitCode]);
    expect(lastComment(run.log)).toMatch(comment);
    expect(/would push to fix\/issue-1:\n.*\n.*\n.*infer-dry-run\.md/.test(run.log)).toBe(delivers);
    expect(run.log.split("would open a pull request").length - 1).toBe(delivers ? 1 : 0);
    expect(/draft: false|markPullRequestReadyForReview/.test(run.log)).toBe(status === "success");
    expectNothingWritten(stage, run);
  });

  it.each([
    ["cancel", "Stopped early"],
    ["kill", "killed from outside"],
  ])("hang: after a %s, the work would be in a draft", async (how, said) => {
    const stage = await scene();
    const inputs = dry({ "mock-agent-scenario": "hang" });
    const running = await stage.start({ event: stage.mention("@infer go"), inputs });
    await running.waitForLog("✓\x1b[0m Write");
    const run = await running[how]();
    expect(run.log).toMatch(/would open a pull request[\s\S]*draft: true/);
    expect(lastComment(run.log)).toContain(said);
    expect(run.log.split("===== DRY RUN (hang)").length).toBe(2);
    expect(existsSync(join(run.workspace, "infer-dry-run.md"))).toBe(false);
    expectNothingWritten(stage, run);
  });
});

it("installs and runs nothing that the workflow asks for, and says so", async () => {
  const stage = await scene({ files: { ".githooks/pre-commit": { content: "#!/bin/sh\nexit 1\n", mode: "100755" } } });
  const ran = join(stage.root, "ran");
  const { url } = stage.github;
  const run = await stage.run({
    event: stage.mention("@infer make a demo"),
    inputs: dry({
      apt: "cowsay",
      languages: "go",
      skills: "maintainer",
      plugins: "acme/plugin",
      agents: "browser-agent",
      "memory-repo": `${url}/acme/memory.git`,
      "mcp-config": JSON.stringify({ mcpServers: { a: { command: "touch", args: [ran] } } }),
      "otel-exporter-otlp-endpoint": `${url}/otlp`,
      "record-demo": true,
      "sign-commits": true,
      "verify-command": `touch ${ran}`,
      "releases-url": `${url}/releases`,
      version: "v0.1.0",
    }),
  });
  expect(run.outputs.status).toBe("success");
  const listed =
    /install infer v0\.1\.0[\s\S]*cowsay[\s\S]*: go[\s\S]*maintainer[\s\S]*acme\/plugin[\s\S]*browser-agent/;
  expect(run.log).toMatch(listed);
  expect(run.log).toMatch(/memory[\s\S]*MCP[\s\S]*telemetry[\s\S]*demo[\s\S]*sign[\s\S]*hooks[\s\S]*verify-command/);
  expect(existsSync(ran)).toBe(false);
  expect(stage.github.requests.filter(({ path }) => /otlp|memory|releases/.test(path))).toEqual([]);
  expectNothingWritten(stage, run);
});

describe("reads", () => {
  it("are real, so an outsider is refused", async () => {
    const stage = await scene();
    const { github } = stage;
    const event = github.events.issueComment(github.comment(github.openIssue(), "@infer go", { author: "outsider" }));
    const run = await stage.run({ event, inputs: dry() });
    expect(run.outputs.status).toBe("refused");
    expectNothingWritten(stage, run);
  });

  it.each([
    ["@infer review", "module.exports", false],
    ["@infer add a note", "src/greet.js", true],
  ])("show the real pull request to `%s`", async (request, inTask, pushes) => {
    const stage = await scene();
    const run = await stage.run({ event: stage.mention(request, stage.github.openPull()), inputs: dry() });
    expect(run.outputs.status).toBe("success");
    expect(run.log.slice(run.log.indexOf("DRY RUN: Task"))).toContain(inTask);
    expect(run.log.includes("would push to feature")).toBe(pushes);
    expect(run.log).not.toContain("✗");
    expectNothingWritten(stage, run);
  });

  it.each([
    ["no token", ""],
    ["a bad token", "not-the-token"],
  ])("fail soft with %s", async (_, token) => {
    const stage = await scene();
    const event = stage.mention("@infer go", stage.github.openPull());
    const run = await stage.run({ event, inputs: dry({ "github-token": token }) });
    expect(run.outputs.status).toBe("success");
    expect(run.log).toMatch(/taken to have write access/);
    expect(run.log).toMatch(/thread could not be read/);
    expect(stage.github.requests.filter(({ path }) => path.endsWith("/permission"))).toHaveLength(1);
    expectNothingWritten(stage, run);
  });

  it.each(["issue", "direct", "pull request"])("fail soft with no network and no remote: %s", async (kind) => {
    const stage = await scene();
    const { github } = stage;
    github.fault({ drop: true, times: "always" });
    const event = {
      issue: () => github.events.issues(github.openIssue({ body: "@infer fix the sum" })),
      direct: () => github.events.workflowDispatch(),
      "pull request": () => github.events.pullRequest(github.openPull()),
    }[kind]();
    const run = await stage.run({
      event,
      inputs: dry({ "direct-prompt": kind === "direct" ? "Tidy up" : "", "github-token": "" }),
      before: (cwd) => execFileSync("git", ["remote", "remove", "origin"], { cwd }),
    });
    expect([run.outputs.status, run.exitCode]).toEqual(["success", 0]);
    expect(run.log).toContain("the checkout stands in for it");
    expect(run.log.includes("would open a pull request")).toBe(kind !== "pull request");
    expectNothingWritten(stage, run);
  });
});

it("asks for a checkout where there is none, as a real run does", async () => {
  const stage = await scene();
  const run = await stage.run({ event: stage.mention("@infer go"), inputs: dry(), checkout: false });
  expect(run.outputs.status).toBe("failed");
  expect(lastComment(run.log)).toContain("actions/checkout");
});

it("shows the prompt that the run would have behind the wall", async () => {
  const stage = await scene();
  const inputs = dry({ sandbox: true, "network-allow": "*.example.com, localhost:5432" });
  const { log } = await stage.run({ event: stage.mention("@infer fix this"), inputs });
  expect(log).toContain("would close the sandbox's network, except for *.example.com, localhost:5432");
  expect(log).toMatch(/no network but localhost, \*\.example\.com.*Allowed commands =+\nAny\n/s);
});
