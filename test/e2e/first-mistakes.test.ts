// A new user's mistakes. Each must end in one message that says what to change, before any spend.
import { expect, test } from "vitest";
import { scene } from "../support/scene.js";

const MISTAKES = {
  "a missing key": [{ inputs: { "openai-api-key": "" } }, /no key for `openai`[\s\S]*`openai-api-key`/],
  "no model": [{ inputs: { model: "" } }, /`model` is missing\. Write it as provider\/name/],
  "a misspelt provider": [{ inputs: { model: "opnai/gpt-4o" } }, /`opnai` is not a known provider[\s\S]*openai/],
  "a misspelt model": [
    { inputs: { model: "openai/gtp-4o" }, script: [{ status: 404, body: "The model `gtp-4o` does not exist" }] },
    /gtp-4o[\s\S]*`model`/,
  ],
  "no checkout step": [{ checkout: false }, /Add .*`actions\/checkout`/],
  "mistyped values": [
    { inputs: { "max-turns": "fifty", sandbox: "ture", "bash-allow-append": "npm (" } },
    /3 inputs need changing:[\s\S]*`max-turns` is "fifty"\. Use a whole number[\s\S]*`sandbox` is "ture"\. Use true or false[\s\S]*`bash-allow-append`/,
  ],
};

test.for(Object.entries(MISTAKES))("%s", async ([, [options, message]]) => {
  const s = await scene();
  const run = await s.run({ event: s.mention("@infer fix this"), ...options });
  expect(run.annotations).toEqual([{ level: "error", message: expect.stringMatching(message) }]);
  const [, comment, ...others] = s.github.comments(1);
  expect(others).toEqual([]);
  expect(comment.body).toContain("## ❌ Infer Result: Failed");
  expect(comment.body).toMatch(message);
  expect(run).toMatchObject({ exitCode: 1, postExitCode: 0, outputs: { status: "failed", "exit-code": "1" } });
  expect(run.model.totals.requests).toBe(0);
});

test("a missing permission", async () => {
  const s = await scene();
  s.github.settings.readOnly = true;
  const run = await s.run({ event: s.mention("@infer fix this") });
  expect(run.annotations).toEqual([{ level: "error", message: expect.stringContaining("Add `issues: write`") }]);
  expect(run).toMatchObject({ exitCode: 1, postExitCode: 0, outputs: { status: "failed" } });
  expect(run.model.requests).toEqual([]);
});
