import type { RunState } from "./journal.js";
import { openTodos } from "./run.js";

export const failedChecks = ({ checks }: RunState) => checks?.results.filter((check) => !check.passed) ?? [];

/** There are checks, but their results are about another commit. */
export const checksAreStale = ({ checks, tip }: RunState) => Boolean(checks?.results.length && checks.commit !== tip);

/** The plan is done, and whatever checks there are have passed on the tip. */
export const isFinished = (state: RunState) =>
  state.ending?.kind === "done" &&
  openTodos(state.agent).length === 0 &&
  state.checks !== undefined &&
  failedChecks(state).length === 0 &&
  !checksAreStale(state);

/** A follow-up that only completes its plan still has an earlier run's draft to check and to mark ready. */
export function hasWork({ plan, tip, agent }: RunState): boolean {
  if (!plan || plan.route === "none") return false;
  return (tip ?? plan.start) !== plan.start || Boolean(plan.route === "own" && plan.pull?.draft && agent.todos.length);
}
