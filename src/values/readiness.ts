import type { RunState } from "./journal.js";
import { openTodos } from "./run.js";
import type { Pull } from "./thread.js";
import type { Plan } from "./work.js";

export const failedChecks = ({ checks }: RunState) => checks?.results.filter((check) => !check.passed) ?? [];

/** There are checks, but their results are about another commit. */
export const checksAreStale = ({ checks, tip }: RunState) => Boolean(checks?.results.length && checks.commit !== tip);

/** The plan is done, and whatever checks there are have passed on the tip. */
export const isFinished = (state: RunState) =>
  state.ending?.kind === "done" &&
  openTodos(state.agent).length === 0 &&
  !state.unresolved?.length &&
  !state.withheld?.length &&
  state.checks !== undefined &&
  failedChecks(state).length === 0 &&
  !checksAreStale(state);

/** Starts the title of an unfinished pull request where the repository has no drafts. */
export const WIP = "WIP: ";

export const isDraft = ({ draft, title }: Pull) => draft || title.startsWith(WIP);

/** An earlier run pushed the branch that this one carries on with. */
export const isContinued = ({ route, sharedBranch, pull, start, trusted }: Plan) =>
  route === "own" && sharedBranch && (pull !== undefined || start !== trusted);

/** A run that changes nothing leaves a draft as it is, since the request may have been a question. */
export function hasWork({ plan, tip, undone }: RunState): boolean {
  if (!plan || plan.route === "none" || !tip || tip === plan.start) return false;
  // On a branch that stays, a checkpoint may be there already, so its undoing must follow.
  return !undone || isContinued(plan);
}
