import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { FIXED, fix, STEPS, threeTodoFix } from "../support/jobs.js";
import { read, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

test.for(["openai/gpt-4o", "anthropic/claude-opus-4-8"])("a mention becomes a pull request with %s", async (model) => {
  const s = await scene();
  const main = s.github.sha("main");
  const run = await s.run({
    event: s.mention("@infer fix this, please"),
    inputs: { model, "verify-command": "node test.js" },
    script: threeTodoFix,
  });

  const { requests } = run.model;
  expect(requests).toHaveLength(9);
  expect(requests[0].all).toContain("add(2, 3) returns -1.");
  expect(requests[0].all).toContain("@infer fix this, please");
  expect(requests[0].system).toContain("The action handles git");
  expect(requests[2].toolResults.at(-1)).toContain("  return a - b;");
  expect(requests.map((request) => request.body).join()).not.toContain(s.github.token);

  expect(s.github.sha("main")).toBe(main);
  expect(s.github.branches()).toEqual(["fix/issue-1", "main"]);
  expect(s.github.file("fix/issue-1", "src/add.js")).toContain(FIXED);
  expect(s.github.git("log", "--reverse", "--format=%an: %s", "main..fix/issue-1").split("\n")).toEqual(
    STEPS.map((step) => `github-actions[bot]: ${step}`),
  );
  expect(s.github.git("diff", "--name-only", "main", "fix/issue-1")).toBe("CHANGELOG.md\nnegative.test.js\nsrc/add.js");

  expect(s.github.pulls).toHaveLength(1);
  const [pull] = s.github.pulls;
  expect(pull).toMatchObject({ title: "Fix #1: add() gives the wrong sum", base: "main", draft: false });
  expect(pull.body).toMatch(/Resolves #1\n[\s\S]*It now adds them[\s\S]*`src\/add.js` \(\+1 −1\)/);

  const [mention, comment, ...others] = s.github.comments(1);
  expect(others).toEqual([]);
  expect(mention.reactions.map(({ content }) => content)).toEqual(["eyes"]);
  expect(comment.history[0]).toContain("I'm cooking...");
  expect(comment.history[1]).toContain(`- [ ] ${STEPS[0]} ⏳`);
  expect(comment.body).toContain("## ✅ Infer Result: Success");
  expect(comment.body).toContain("is ready for review");
  expect(comment.body).toContain(`✅ \`node test.js\` passed on ${pull.headSha.slice(0, 7)}`);
  expect(comment.body).toMatch(/\*\*Model:\*\* `.+` · \*\*Exit Code:\*\* `0` · \*\*Duration:\*\* \d+s · \[View Job\]/);
  expect(comment.body).toMatch(/\*\*Tokens:\*\* [\d,]+ in · [\d,]+ out · [\d,]+ total \(9 requests\)/);
  expect(comment.body).toMatch(/\*\*Cost:\*\* \$[\d.]+ in · \$[\d.]+ out · \$[\d.]+ total/);
  expect(comment.body).toContain("**Tool calls:** 8 total · 100% success rate");

  expect(run.exitCode).toBe(0);
  expect(run.outputs).toMatchObject({
    status: "success",
    result: "Agent completed successfully",
    response: expect.stringContaining("It now adds them"),
    "exit-code": "0",
    "pr-url": `${s.github.repoUrl}/pull/2`,
    branch: "fix/issue-1",
    "stopped-early": "false",
    "timed-out": "false",
    "total-tool-calls-count": "8",
    "failed-tool-calls-count": "0",
  });
  for (const name of ["run-duration-ms", "cost-usd", "total-tokens"])
    expect(Number(run.outputs[name])).toBeGreaterThan(0);
  expect(run.summary).toContain("Infer Result: Success");
  expect(run.annotations).toEqual([]);

  const git = (...args) => execFileSync("git", args, { cwd: run.workspace, encoding: "utf8" }).trim();
  expect([git("rev-parse", "HEAD"), git("status", "--porcelain")]).toEqual([pull.headSha, ""]);
  expect(run.survivors()).toEqual([]);
  expect(existsSync(run.outputs["transcript-path"])).toBe(false);
  expect(readdirSync(run.env.RUNNER_TEMP).filter((name) => name.startsWith("infer-"))).toEqual([]);
});

test("a question gets an answer and no branch", async () => {
  const s = await scene();
  const run = await s.run({
    event: s.mention("@infer why is the sum wrong?"),
    inputs: { "show-footer": false },
    script: [read("src/add.js"), say("It subtracts.")],
  });
  expect(s.github.branches()).toEqual(["main"]);
  expect(s.github.pulls).toEqual([]);
  expect(
    s.github
      .comments(1)[1]
      .body.replace(/<!--.*-->/g, "")
      .trim(),
  ).toBe("It subtracts.");
  expect(run.outputs).toMatchObject({ status: "success", branch: "", "pr-url": "" });
});

test("an event without the phrase makes no request and passes, even with bad inputs", async () => {
  const s = await scene();
  const run = await s.run({ event: s.mention("Thanks!"), inputs: { "max-turns": "many" } });
  expect(s.github.requests).toEqual([]);
  expect(run).toMatchObject({ exitCode: 0, postExitCode: 0, outputs: { status: "skipped", "exit-code": "" } });
});

test("the App's bot authors the commits", async () => {
  const s = await scene();
  const script = [...fix, say("Fixed.")];
  await s.run({ event: s.mention("@infer fix"), inputs: { "github-app-slug": "infer-bot" }, script });
  expect(s.github.git("log", "-1", "--format=%an %ae", "fix/issue-1")).toMatch(
    /^infer-bot\[bot\] \d+\+infer-bot\[bot\]@users/,
  );
  expect(s.github.comments(1)[1].body).toContain("The action ran no check");

  const inputs = { "github-app-slug": "infer-bot", "github-app-user-id": 42 };
  await s.run({ event: s.mention("@infer fix"), inputs, script });
  expect(s.github.git("log", "-1", "--format=%ae", "fix/issue-3")).toMatch(/^42\+/);
  expect(s.github.requests.filter(({ path }) => path.startsWith("/users/"))).toHaveLength(1);
});
