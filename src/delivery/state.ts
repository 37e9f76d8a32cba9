import { openTodos } from "../agent/state.js";
import type { Problem } from "../lib/errors.js";
import type { RunState } from "../run/journal.js";
import { checksAreStale, failedChecks } from "../workspace/state.js";

/** A local commit, and the one on the remote that stands for it. They differ when commits are signed or filtered. */
export interface PushedCommit {
  local: string;
  remote: string;
}

export interface Patch {
  /** The file on the runner. */
  path: string;
  holds: "everything" | "workflows" | "submodules";
  /** The artifact's page, unless the upload failed. */
  url?: string;
}

/** Why the work is not where it was meant to go, or not ready. */
export interface DeliveryProblem extends Problem {
  /** It was not delivered, so the run fails. */
  fatal?: boolean;
}

export interface Delivery {
  /** Where the work is now. */
  branch?: string;
  pull?: { number: number; url: string; draft: boolean; own: boolean; closed?: "merged" | "closed" };
  compareUrl?: string;
  /** Work that is not on the remote. */
  patches: Patch[];
  problem?: DeliveryProblem;
}

/** The plan is done, and whatever checks there are have passed on the tip. */
export const isFinished = (state: RunState) =>
  state.ending?.kind === "done" &&
  openTodos(state.agent).length === 0 &&
  !state.unresolved?.length &&
  !state.withheld?.length &&
  state.checks !== undefined &&
  failedChecks(state).length === 0 &&
  !checksAreStale(state);
