import { onTestFailed, onTestFinished } from "vitest";
import { compileCache, NO_OPTIMISERS } from "./short-lived.js";
import { createStage, type StageOptions } from "./stage.js";

/** A stage that closes when the test ends, and prints the action's log if it failed. Not for concurrent tests. */
export async function scene(options?: StageOptions) {
  const stage = await createStage({ nodeOptions: [...NO_OPTIMISERS, compileCache()], ...options });
  onTestFinished(stage.close);
  onTestFailed(() => {
    for (const log of stage.logs()) console.error(`The action's log:\n${log.slice(-8000)}`);
  });
  return stage;
}
