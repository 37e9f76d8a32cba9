import type { RunState } from "../run/journal.js";
import type { WorkPlan } from "./plan.js";

export interface CheckResult {
  /** The command, or the hook's name. */
  name: string;
  hook: boolean;
  passed: boolean;
  output: string;
  failedBefore?: boolean;
}

export const failedChecks = ({ checks }: RunState) => checks?.results.filter((check) => !check.passed) ?? [];

/** There are checks, but their results are about another commit. */
export const checksAreStale = ({ checks, tip }: RunState) => Boolean(checks?.results.length && checks.commit !== tip);

/** An earlier run pushed the branch that this one carries on with. */
export const isContinued = ({ route, sharedBranch, pull, start, trusted }: WorkPlan) =>
  route === "own" && sharedBranch && (pull !== undefined || start !== trusted);

/** A run that changes nothing leaves a draft as it is, since the request may have been a question. */
export function hasWork({ plan, tip, undone }: RunState): boolean {
  if (!plan || plan.route === "none" || !tip || tip === plan.start) return false;
  // On a branch that stays, a checkpoint may be there already, so its undoing must follow.
  return !undone || isContinued(plan);
}
