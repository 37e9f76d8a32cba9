import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROVIDERS } from "../../src/config/providers.js";
import { say } from "../support/model/steps.js";
import { ACTION_ROOT } from "../support/runner.js";
import { scene } from "../support/scene.js";

test("a comment with no mention loads neither the run nor a provider", async () => {
  const stage = await scene();
  const root = join(stage.root, "action");
  const isLight = (path) => !path.endsWith(".js") || !/I'm cooking|doStream/.test(readFileSync(path, "utf8"));
  for (const path of ["action.yml", "dist"])
    cpSync(join(ACTION_ROOT, path), join(root, path), { recursive: true, filter: isLight });
  const result = await stage.run({ root, event: stage.mention("Thanks, that works."), checkout: false });
  expect(result).toMatchObject({ exitCode: 0, postExitCode: 0, outputs: { status: "skipped" } });
  expect((await stage.run({ root, event: stage.mention("@infer why?"), checkout: false })).exitCode).toBe(1);
});

// A provider's package is a chunk that only its own runs load. Those that share a loader share the chunk.
const byLoader = new Map(Object.entries(PROVIDERS).map(([id, { load }]) => [load, id]));

test.each([...byLoader.values()])("the bundle can call %s", async (provider) => {
  const stage = await scene();
  const result = await stage.run({
    event: stage.mention("@infer what does add() do?"),
    script: [say("It subtracts.")],
    inputs: { model: `${provider}/gpt-4o` },
  });
  expect(result.outputs).toMatchObject({ status: "success", response: "It subtracts." });
  expect(result.model.requests.map(({ path }) => path.split("/")[1])).toEqual([provider]);
});
