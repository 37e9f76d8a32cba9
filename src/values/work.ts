import type { Problem } from "./error.js";
import type { Pull } from "./thread.js";

/** Where the work starts and where it goes. */
export interface Plan {
  /**
   * `own`: the action's branch, pushed at each checkpoint, with a pull request.
   * `theirs`: a person's branch, pushed once, when the work is finished and checked.
   * `proposal`: a side branch and a link, for a person to merge.
   * `none`: the run only reads.
   */
  route: "own" | "theirs" | "proposal" | "none";
  branch: string;
  /** The branch is on the remote already, or another run on this issue may create it. */
  sharedBranch: boolean;
  /** Takes the work when `branch` cannot. */
  sideBranch: string;
  base: string;
  defaultBranch: string;
  start: string;
  /** The commit whose settings, instructions and hooks count. */
  trusted: string;
  /** The open pull request whose head is `branch`. */
  pull?: Pull;
  fork: boolean;
}

export interface ChangedFile {
  path: string;
  oldPath?: string;
  /** Both are absent for a binary file. */
  added?: number;
  removed?: number;
}

/** A pull request's change, as the model is shown it. */
export interface PullDiff {
  mergeBase: string;
  /** The merge base, or the commit that was last reviewed. */
  from: string;
  head: string;
  files: ChangedFile[];
  text: string;
  /** Lock files, generated files and binaries. */
  skipped: string[];
  /** Files that did not fit the budget. */
  unshown: string[];
}

export interface Check {
  /** The command, or the hook's name. */
  name: string;
  hook: boolean;
  passed: boolean;
  output: string;
  failedBefore?: boolean;
}

/** What delivery needs of the work tree. */
export interface Rework {
  /** Replays the commits after `from` on a commit of the remote, and returns the last. Nothing on a conflict. */
  rebase(onto: string, from: string): Promise<string | undefined>;
  /** Runs the checks again on the new tip, if there is time for that. */
  recheck(): Promise<void>;
}

export interface Patch {
  /** The file on the runner. */
  path: string;
  holds: "everything" | "workflows" | "submodules";
  /** The artifact's page, unless the upload failed. */
  url?: string;
}

/** Why the work is not where it was meant to go, or not ready. */
export interface Setback extends Problem {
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
  setback?: Setback;
}
