import { expect, test } from "vitest";
import { isSideCall } from "../support/model/server.js";
import { bash, say, todos, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { runCommands } from "../support/shell-run.js";

const PRICES = "input=10, output=100, cache-read=1";
/** $0.006 + $0.0004 + $0.01. */
const usage = { input: 1000, cached: 400, output: 100 };
const toldToWrapUp = ({ all }) => all.includes("wrap up");
const lastComment = ({ github }) => github.issueComments.at(-1).body;

test.each([
  ["max-total-tokens", 5000],
  ["max-cost-usd", 0.08],
])("%s ends a model that loops, and its work lands as a draft", async (input, cap) => {
  const stage = await scene();
  let turn = 0;
  const { model, outputs, exitCode } = await stage.run({
    event: stage.mention("@infer fix it"),
    script: () => ({ ...write(`file-${++turn}.txt`, "text\n"), usage }),
    inputs: { [input]: cap, "model-pricing": PRICES },
  });
  expect(model.requests.map(toldToWrapUp)).toEqual([false, false, false, true, true]);
  expect(model.totals).toEqual({ requests: 5, input: 5000, cached: 2000, output: 500 });
  expect([exitCode, outputs.status, outputs["total-tokens"]]).toEqual([0, "stopped-early", "5500"]);
  expect(Number(outputs["cost-usd"])).toBeCloseTo(0.082, 6);
  expect(stage.github.pulls).toMatchObject([{ draft: true }]);
  expect(stage.github.file("fix/issue-1", "file-5.txt")).toBe("text\n");
  expect(lastComment(stage)).toContain(`\`${input}\``);
  expect(lastComment(stage)).toContain("5,000 in · 500 out · 5,500 total (5 requests) · 2,000 cached");
});

test("a model that wraps up with todos open is not started again", async () => {
  const stage = await scene();
  const steps = [todos(["Write it", "in_progress"]), write("a.txt", "a\n"), say("Half of it is done.")];
  const { model, outputs } = await stage.run({
    event: stage.mention("@infer fix it"),
    script: steps.map((step) => ({ ...step, usage })),
    inputs: { "max-total-tokens": 4000 },
  });
  expect(model.requests.map(toldToWrapUp)).toEqual([false, false, true]);
  expect(outputs).toMatchObject({ status: "stopped-early", response: "Half of it is done." });
  expect(stage.github.pulls).toMatchObject([{ draft: true }]);
  expect(lastComment(stage)).toContain("`max-total-tokens`");
});

test.each(["cancel", "kill"])("the footer is right after a %s", async (ending) => {
  const stage = await scene();
  const run = await stage.start({
    event: stage.mention("@infer fix it"),
    script: [{ ...write("a.txt", "a\n"), usage }, { ...bash("ls"), usage }, { hang: true }],
    inputs: { "model-pricing": PRICES },
  });
  await run.model.waitForRequest(3);
  await run[ending]();
  expect(lastComment(stage)).toContain("2,000 in · 200 out · 2,200 total (2 requests)");
  expect(lastComment(stage)).toContain("$0.01 in · $0.02 out · $0.03 total");
});

test("the meter counts the calls that summarise the conversation", async () => {
  const stage = await scene();
  const long = Object.fromEntries([1, 2, 3, 4, 5, 6].map((n) => [n, `seq ${n}00000 ${n}02000`]));
  const { model, outputs } = await runCommands(stage, long, {
    inputs: { "context-window": 16_000, "bash-allow-append": "seq" },
  });
  expect(model.requests.some(isSideCall)).toBe(true);
  expect(Number(outputs["total-tokens"])).toBe(model.totals.input + model.totals.output);
  expect(lastComment(stage)).toContain(`(${model.totals.requests} requests)`);
});

test.each([
  [{ model: "openai/unheard-of", "max-cost-usd": 1 }, "`model-pricing`"],
  [{ "bash-allow-append": "npm( .*?" }, "`bash-allow-append`"],
])("%j fails before any spend", async (inputs, named) => {
  const stage = await scene();
  const { exitCode, model } = await stage.run({ event: stage.mention("@infer fix it"), inputs });
  expect([exitCode, model.requests]).toEqual([1, []]);
  expect(lastComment(stage)).toContain(named);
});

test("the job summary lists each blocked command with the entry that allows it", async () => {
  const stage = await scene();
  const commands = { test: "cd src && npm test | tail", denied: "dd --version", piped: "ls | wc -l" };
  const blocked = await runCommands(stage, commands, { inputs: { "allow-commands": false } });
  expect(blocked.saw.test).toContain("not on the allow-list");
  expect(blocked.saw.piped.trim()).toMatch(/^\d+$/);
  for (const entry of ["npm test( .*)?", "dd( .*)?"]) expect(blocked.summary).toContain(entry);

  const { saw } = await runCommands(stage, commands, { inputs: { "allow-commands": true, "network-allow": "*" } });
  expect(saw.test).toContain("node test.js");
  expect(saw.denied).toContain("dd is denied");
});
