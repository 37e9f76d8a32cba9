import fc from "fast-check";
import { expect, test } from "vitest";
import { readJob } from "../../src/config/job.js";
import { NO_USAGE } from "../../src/models/chat.js";
import { EditBudget } from "../../src/report/progress.js";
import { deriveReport } from "../../src/report/report.js";
import { renderResult } from "../../src/report/result.js";
import { configWith, requestWith } from "../support/values.js";

const config = configWith({ "max-minutes": 10 });
const job = readJob({ GITHUB_REPOSITORY: "acme/widgets", GITHUB_RUN_ID: "7" });
const agent = {
  todos: [],
  answer: "Done.",
  outcome: {},
  toolCalls: 0,
  failedToolCalls: 0,
  failures: [],
  blocked: [],
  usage: NO_USAGE,
};
const stateWith = (change = {}) => ({
  task: requestWith(),
  agent,
  notes: [],
  run: { model: "a/b" },
  broker: { blockedHosts: [] },
  ...{ workspace: {}, review: {}, delivery: { sent: [], heads: {} }, report: {}, features: {} },
  ...change,
});
const problem = { cause: "It broke.", remedy: "Set `model`." };
const failing = { commit: "a", results: [{ name: "npm test", passed: false, output: "1 failed" }] };

test.for([
  ["done", {}, "success", 0, "Agent completed successfully", undefined],
  ["turn-limit", {}, "stopped-early", 2, "Agent stopped early (reached the turn limit)", "`max-turns`"],
  ["deadline", {}, "stopped-early", 0, "Agent stopped early (hit the job time limit); work recovered", "`max-minutes`"],
  [
    "cancelled",
    {},
    "stopped-early",
    0,
    "Agent stopped early (hit the job time limit); work recovered",
    "`timeout-minutes`",
  ],
  ["cap", {}, "stopped-early", 0, "Agent stopped early (reached a spend cap)", "`model`"],
  ["failed", {}, "failed", 1, "Agent failed with exit code 1", "`model`"],
  [
    "done",
    { workspace: { tip: "a", checks: failing } },
    "stopped-early",
    0,
    "Agent stopped early (checks failed)",
    "`verify-attempts`",
  ],
  [
    "done",
    { agent: { ...agent, todos: [{ status: "pending" }] } },
    "stopped-early",
    0,
    "Agent stopped early (open todos)",
    "Ask again",
  ],
  [
    "done",
    { delivery: { result: { problem: { ...problem, fatal: true } } } },
    "failed",
    1,
    "Agent failed with exit code 1",
    "`model`",
  ],
])("%s with %j", ([kind, change, status, exitCode, result, remedy]) => {
  const report = deriveReport(stateWith(change), { kind, problem }, config);
  expect(report).toMatchObject({ status, exitCode, result, timedOut: kind === "deadline" || kind === "cancelled" });
  expect(report.problems.map((found) => found.remedy)).toEqual(remedy ? [expect.stringContaining(remedy)] : []);
});

test("the comment fits its limit and keeps its footer, however much there is to say", () => {
  const long = fc
    .tuple(fc.constantFrom("word ", "```\n", "<details>", "@a ", "<!--", "*"), fc.nat(30_000))
    .map(([piece, n]) => piece.repeat(n));
  const property = fc.property(long, long, fc.nat(200), (answer, text, many) => {
    const each = (item) => Array(many).fill(item);
    const todos = each({ content: text, status: "pending" });
    const run = {
      ...agent,
      answer,
      todos,
      blocked: each({ command: text, entry: text }),
      toolCalls: 9,
      failedToolCalls: 9,
      failures: each({ tool: "Bash", message: text }),
    };
    const report = deriveReport(
      stateWith({ agent: run }),
      { kind: "failed", problem: { cause: text, remedy: "x" } },
      config,
    );
    const body = renderResult(report, { job, config }, 50_000, "CUT");
    expect(body.length).toBeLessThanOrEqual(50_000);
    expect(body.match(/<!-- infer-action:/g)).toHaveLength(1);
    expect(body).toContain("**Exit Code:**");
  });
  fc.assert(property, { seed: 4, numRuns: 15 });
});

test("an hour of constant change takes about 200 edits, and a change after a pause shows at once", () => {
  const budget = new EditBudget();
  const times = [];
  for (let now = 0; now < 3_600_000; now += budget.waitAt(now)) {
    budget.spendAt(now);
    times.push(now);
  }
  expect(times.slice(0, 3)).toEqual([0, 2000, 4000]);
  expect(times.length).toBeLessThanOrEqual(200);
  expect(budget.waitAt(times.at(-1) + 20_000)).toBe(0);
});

const npm = { command: "npm test", entry: "npm test( .*)?" };

test.for([
  ["a development tool", {}, npm, false, ["allow-commands", "bash-allow-append"]],
  ["a tool, with the input true", { "allow-commands": true }, npm, false, ["bash-allow-append"]],
  ["a tool, with the input false", { "allow-commands": false }, npm, false, ["bash-allow-append"]],
  ["a write through gh", {}, { command: "gh label", entry: "gh label( .*)?" }, false, ["bash-allow-append"]],
  ["a redirect", {}, { command: "> /etc/x" }, false, []],
  ["anything on a fork", {}, npm, true, []],
])("the advice for %s names only inputs that can help", ([, inputs, blocked, fork, named]) => {
  const config = configWith(inputs);
  const todos = [{ content: "Test", status: "pending" }];
  const journal = stateWith({ agent: { ...agent, todos, blocked: [blocked] }, run: { plan: { fork } } });
  const result = renderResult(deriveReport(journal, { kind: "done" }, config), { job, config }, 60_000, "");
  expect(result).toContain("1 command blocked");
  expect(result.match(/allow-commands|bash-allow-append/g) ?? []).toEqual(named);
  expect(/ needs |after allowing/.test(result)).toBe(named.length > 0);
});
