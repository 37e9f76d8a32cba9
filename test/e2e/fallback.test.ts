import { expect, test } from "vitest";
import { bash, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

test("an allowed fallback finishes the work, and the result says which model did", async () => {
  const s = await scene();
  const run = await s.run({
    event: s.mention("@infer what does add do?"),
    inputs: {
      model: "anthropic/claude-opus-4-8",
      "fallback-model": "anthropic/claude-haiku-4-5, anthropic/claude-sonnet-4-6",
      "allowed-models": "*sonnet*",
    },
    script: [bash("cat src/add.js"), { status: 404 }, say("It subtracts.")],
  });
  expect(run.model.requests.map(({ json }) => json.model.split("-")[1])).toEqual(["opus", "opus", "sonnet"]);
  expect(run.model.requests[2].toolResults).toEqual([expect.stringContaining("a - b")]);
  expect(run.outputs.status).toBe("success");
  expect(run.summary).toContain("**Model:** `anthropic/claude-sonnet-4-6`");
  expect(run.summary).toContain("took over from `anthropic/claude-opus-4-8`");
  expect(run.summary).toMatch(/claude-haiku-4-5` cannot take over.*allowed-models/);
});
