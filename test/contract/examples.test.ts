import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { has } from "../support/capabilities.js";
import { createMcpServer } from "../support/extensions/mcp-server.mjs";
import { installApp } from "../support/github/app.js";
import { FIXED, fix } from "../support/jobs.js";
import { startModelServer } from "../support/model/server.js";
import { bash, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const files = readdirSync("examples", { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".yml"));
const workflows = Object.fromEntries(files.map((file) => [file, readFileSync(`examples/${file}`, "utf8")]));
workflows["README.md"] = /```yaml\n(name:[\s\S]*?)```/.exec(readFileSync("README.md", "utf8"))[1];

const change = [...fix, say("Fixed.")];
const opensPull = (s) => expect(s.github.pulls).toMatchObject([{ draft: false }]);
const pushesFix = (s) => expect(s.github.file("feature", "src/add.js")).toContain(FIXED);
const writesNothing = (s) => expect(s.github.requests.filter((request) => request.isWrite)).toEqual([]);

/** What the model does in each example, and what must come of it. The rest fix the bug and open a pull request. */
const STORIES = {
  "adviser.yml": [[say("It subtracts.")], (s) => expect(s.github.comments(1)[1].body).toContain("It subtracts.")],
  "inline-review.yml": [
    [say('One gap.\n```json:findings\n[{"path": "src/greet.js", "line": 1, "body": "No default."}]\n```')],
    (s) => expect(s.github.threads).toHaveLength(1),
  ],
  "scheduled-report.yml": [[say("A quiet week.")], (s) => expect(s.github.comments(1)[0].body).toContain("quiet week")],
  "release-notes.yml": [
    [bash('gh release create v1.0.0 --draft --notes "Adds add."'), say("Drafted.")],
    (s) => expect(s.github.releases).toMatchObject([{ tag: "v1.0.0", draft: true }]),
  ],
  "triage.yml": [
    [say('A wrong sum.\n```json\n{"label": "bug"}\n```')],
    (_, run) => expect(run.outputs["structured-output"]).toBe('{"label":"bug"}'),
  ],
  "mcp.yml": [
    [bash("mcp list"), say("It can add.")],
    (_, run) => expect(run.model.requests[1].toolResults[0]).toContain("Adds two"),
  ],
  "repair-ci.yml": [change, pushesFix],
  "dependabot.yml": [change, pushesFix],
  "review-summary.yml": [change, pushesFix],
  "local/issue.yml": [[], writesNothing],
  "local/comment.yml": [[], writesNothing],
  "local/direct.yml": [[], writesNothing],
};

function eventFor(on, { github, mention }) {
  if ("pull_request" in on) return github.events.pullRequest(github.openPull());
  if ("pull_request_review" in on) {
    return github.events.review(github.review(github.openPull(), { body: "@infer address this review" }));
  }
  if ("workflow_run" in on) {
    const own = { author: github.settings.viewer, body: "<!-- infer-action:pull -->" };
    return github.events.workflowRun(github.openPull(on.workflow_run.branches ? { author: "dependabot[bot]" } : own));
  }
  const issue = github.openIssue({
    body: "@infer add(2, 3) returns -1.",
    author: "issue_comment" in on ? "maintainer" : "newcomer",
  });
  if ("issue_comment" in on) return mention("@infer fix this", issue);
  if ("issues" in on) return github.events.issues(issue);
  if ("push" in on) return github.events.pushTag("v1.0.0");
  return "schedule" in on ? github.events.schedule() : github.events.workflowDispatch();
}

async function serveMcp() {
  const server = createServer(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await createMcpServer("").connect(transport);
    await transport.handleRequest(request, response);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

describe.each(Object.entries(workflows))("%s", (name, text) => {
  const workflow = parse(text);
  const job = workflow.jobs.infer;

  test("is safe as written", () => {
    expect(workflow).not.toHaveProperty("concurrency");
    expect(workflow.permissions).toBeTypeOf("object");
    expect(text).not.toMatch(/fromJSON\(steps\.[\w.-]+\)/);
    expect(Object.keys(job)).toEqual(expect.arrayContaining(["if", "concurrency", "timeout-minutes"]));
  });

  test.skipIf(!has("actionlint"))("passes actionlint", () => {
    const { status, stdout } = spawnSync("actionlint", ["-"], { input: text, encoding: "utf8" });
    expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
  });

  test.skipIf(name === "release-notes.yml" && !has("gh"))("does its job", async () => {
    const s = await scene();
    const [script = change, check = opensPull] = STORIES[name] ?? [];
    const model = await startModelServer(script);
    onTestFinished(model.close);
    if (name === "local/issue.yml") s.github.permissions.set("newcomer", "write");
    const app = name === "github-app.yml" ? installApp(s.github).inputs : undefined;
    const values = {
      "secrets.ANTHROPIC_API_KEY": s.apiKey,
      "secrets.DOCS_MCP_TOKEN": "made-up-docs-token",
      "vars.DOCS_MCP_URL": await serveMcp(),
      "vars.LLAMACPP_URL": model.urlFor("llamacpp"),
      "vars.INFER_APP_CLIENT_ID": app?.["github-app-client-id"],
      "secrets.INFER_APP_PRIVATE_KEY": app?.["github-app-private-key"],
      "github.server_url": s.github.url,
      "github.repository": "acme/widgets",
      "github.ref_name": "v1.0.0",
      "inputs.prompt": "Fix add()",
      "matrix.issue": "1",
    };
    const step = job.steps.find(({ uses = "" }) => uses === "./" || uses.includes("/infer-action@"));
    const fill = (value) => String(value).replace(/\$\{\{ (\S+) \}\}/g, (_, key) => values[key] ?? expect.fail(key));
    const inputs = Object.fromEntries(Object.entries(step.with).map(([key, value]) => [key, fill(value)]));
    const run = await s.run({ event: eventFor(workflow.on, s), inputs, model, checkout: { credentials: false } });
    expect(run).toMatchObject({ exitCode: 0, outputs: { status: "success" } });
    check(s, run);
  });
});
