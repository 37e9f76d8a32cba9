import type { Outcome } from "../agent/outcome.js";
import type { AgentState } from "../agent/state.js";
import type { ChangedFile } from "../git/diff.js";
import type { Problem } from "../lib/errors.js";
import type { Journal } from "../run/journal.js";
import { withheldForSecrets } from "../workspace/secrets.js";
import { type CheckResult, checksAreStale, failedChecks } from "../workspace/state.js";

/** A local commit, and the one on the remote that stands for it. They differ when commits are signed or filtered. */
export interface PushedCommit {
  local: string;
  remote: string;
}

export interface Patch {
  /** The file on the runner. */
  path: string;
  holds: "everything" | "workflows" | "submodules" | "ignored" | "stash" | "masked" | "branch";
  /** The artifact's page, unless the upload failed. */
  url?: string;
}

/** Why the work is not where it was meant to go, or not ready. */
export interface DeliveryProblem extends Problem {
  /** It was not delivered, so the run fails. */
  fatal?: boolean;
}

/** A branch beside the run's, as the remote has it. */
export interface PushedBranch {
  branch: string;
  /** The branch that its work grew from. */
  base: string;
  /** The newest commit under it that came from the remote. */
  from: string;
  commit: string;
  pullUrl?: string;
  /** The comment has its line. */
  reported?: boolean;
}

export interface Delivery {
  /** Where the work is now. */
  branch?: string;
  pull?: { number: number; url: string; draft: boolean; own: boolean; closed?: "merged" | "closed" };
  compareUrl?: string;
  /** Work on other bases, and further branches that the agent pushed. */
  others?: PushedBranch[];
  /** Work that is not on the remote. */
  patches: Patch[];
  problem?: DeliveryProblem;
}

/** The journal's part about the remote. */
export interface DeliveryState {
  /** Every push that was tried. One may have arrived although no answer did. */
  sent: (PushedCommit & { branch: string })[];
  /** How far the work is on the remote, by branch. */
  heads: Record<string, PushedCommit>;
  /** The token may not push workflow files. */
  workflowsRefused?: boolean;
  /** The pull request that the action keeps up to date. */
  pull?: { id: string; number: number; url: string; draft: boolean };
  /** What the agent gave `gh pr create` or `gh pr edit`. */
  proposed?: Pick<Outcome, "title" | "description" | "reword">;
  /** The repository's plan has no draft pull requests. */
  draftsRefused?: boolean;
  /** The result of `verify-command` for the other branches, by commit. */
  otherChecks?: Record<string, CheckResult>;
  /** What the work changes, apart from the files in which its merge of the base had `conflicts`. */
  files?: ChangedFile[];
  conflicts?: string[];
  result?: Delivery;
}

export interface PullText {
  title: string;
  body: string;
}

/** The plan is done, and whatever checks there are have passed on the tip. */
export const isFinished = (journal: Journal) =>
  journal.run.ending?.kind === "done" &&
  isAgentDone(journal.agent) &&
  !journal.workspace.unresolved?.length &&
  !journal.workspace.halfRebased &&
  !journal.workspace.withheld?.length &&
  withheldForSecrets(journal).length === 0 &&
  !journal.workspace.leftIgnored?.paths.length &&
  journal.workspace.checks !== undefined &&
  failedChecks(journal).length === 0 &&
  !checksAreStale(journal);

export type PushRefusal = {
  /**
   * `moved`: the branch has commits that we lack. `declined`: a rule of the repository forbids this push.
   * `behind`: the base's workflows have changed, and GitHub takes the old ones on a new branch for a change.
   */
  kind: "moved" | "behind" | "workflows" | "declined" | "expired" | "forbidden" | "failed";
  reason: string;
};

export const openTodos = (run: AgentState) => run.todos.filter((todo) => todo.status !== "completed");

/** The model's own word decides, and without that its plan does. */
export const isAgentDone = (agent: AgentState) =>
  agent.outcome.status ? agent.outcome.status === "done" : openTodos(agent).length === 0;
