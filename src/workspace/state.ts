import { readablePath } from "../git/status.js";
import { isDraft } from "../github/thread.js";
import { codeList } from "../lib/markdown.js";
import type { PlannedRun } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import type { WrittenFile } from "./ignored-files.js";
import type { WorkPlan } from "./plan.js";
import type { WithheldFile } from "./secrets.js";

export interface CheckResult {
  /** The command, or the hook's name. */
  name: string;
  hook: boolean;
  passed: boolean;
  output: string;
  /** After a failure: how the command did on the commit that the change grew from. */
  before?: { commit: string; passed: boolean; output: string };
  /** The change alters what the command runs in these files, and passes that. The result is that of the base's version. */
  altered?: string[];
  /** What a reader should know beside the result. */
  note?: string;
  /** The check is of this branch of the agent's, and not of the run's own. */
  other?: Pick<OtherBranch, "local" | "commit">;
}

/** Work that did not grow from the run's branch, or that the agent pushed as a second one. */
export interface OtherBranch {
  /** Its name on the remote, which is one of the action's own. */
  branch: string;
  /** The branch that it grew from. */
  base: string;
  commit: string;
  /** The newest commit under it that came from the remote. */
  from: string;
  /** What the agent pushed it as, and the agent's own branch that has it. */
  name: string;
  local: string;
  /** The agent pushed it itself. */
  pushed?: boolean;
  secrets?: WithheldFile[];
}

/** The journal's part about the agent's commits. */
export interface WorkspaceState {
  /** The newest commit of the work, imported from the agent's side. */
  tip?: string;
  /** The agent has stopped and all its work is in `tip`. */
  allCommitted?: boolean;
  /** The agent has undone its changes, so `tip` has the tree that the work started from. */
  undone?: boolean;
  /** The agent's branch from which `tip` was last taken. */
  localBranch?: string;
  /** The name under which the agent pushed the run's branch. */
  pushedAs?: string;
  otherBranches?: OtherBranch[];
  /** The newest commit of the base that the work merged in, or was rebased on. */
  mergedBase?: string;
  /** The agent stopped in the middle of a rebase. */
  halfRebased?: boolean;
  /** Environments, caches and huge files that were left out. */
  bulk?: string[];
  /** Files that a merge left with conflict markers. */
  unresolved?: string[];
  /** Files whose changes by the agent could not be committed. */
  withheld?: string[];
  /** By raw path: such a file with all of the agent's lines, and with an earlier step's words masked. */
  maskedEdits?: Record<string, { mode: string; id: string }>;
  /** Files whose changes were left out because of a secret in them. */
  secrets?: WithheldFile[];
  /** Submodules and stashes that got no patch for the same reason. */
  secretsInPatches?: WithheldFile[];
  /** What the agent has written to ignored paths. */
  ignoredWrites?: WrittenFile[];
  /** Those that no commit holds in the end. The change may need `paths`, of which the `unpatched` may hold a secret. */
  leftIgnored?: { paths: string[]; unpatched: string[]; scratch: string[] };
  /** The pre-commit hook has not accepted every commit. */
  unhooked?: boolean;
  /** The commit-msg hook refused a subject, and the commit was made without it. */
  subjectRefused?: CheckResult;
  /** The checks' results, and the commit that they are about. */
  checks?: { commit: string; results: CheckResult[] };
  /** The remote commit on which the work was replayed, after someone else pushed. */
  onto?: string;
  /** The pushed commit from which the work started again, after the agent destroyed the local ones. */
  refetched?: string;
  /** The checkout is as later steps should find it. */
  left?: boolean;
}

export const tipOf = ({ journal, plan }: PlannedRun) => journal.workspace.tip ?? plan.start;

/** The newest commit under the work that came from the remote. */
export const originOf = ({ journal, plan }: PlannedRun) => journal.workspace.onto ?? plan.start;

export const failedChecks = ({ workspace: { checks } }: Journal) =>
  checks?.results.filter((check) => !check.passed) ?? [];

/** There are checks, but their results are about another commit. */
export const checksAreStale = ({ run, workspace: { checks, tip = run.plan?.start } }: Journal) =>
  Boolean(checks?.results.length && checks.commit !== tip);

/** An earlier run pushed the branch that this one carries on with. */
export const isContinued = ({ route, sharedBranch, pull, start, trusted }: WorkPlan) =>
  route === "own" && sharedBranch && (pull !== undefined || start !== trusted);

export const continuesDraft = ({ route, pull }: WorkPlan) => route === "own" && pull !== undefined && isDraft(pull);

/** Whether there is something to check and deliver. */
export function hasWork({ run: { plan }, workspace: { tip, undone }, agent }: Journal): boolean {
  if (!plan || plan.route === "none") return false;
  // The request may have been a question, so an unchanged draft counts only if the agent calls it finished.
  if (!tip || tip === plan.start) return continuesDraft(plan) && agent.outcome.ready === true;
  // On a branch that stays, a checkpoint may be there already, so its undoing must follow.
  return !undone || isContinued(plan);
}

/** Records files whose changes could not be committed. The work then counts as unfinished. */
export function withhold(journal: Journal, paths: string[], why: string): void {
  if (paths.length === 0) return;
  const names = paths.map(readablePath);
  journal.save("workspace", { withheld: [...new Set([...(journal.workspace.withheld ?? []), ...names])] });
  journal.note(`Some of the agent's work in ${codeList(names)} was left out of a commit, because ${why}.`);
}

const withoutDurations = (output: string) => output.replace(/[\d.]+ ?m?s\b|duration_ms:? [\d.]+/g, "");

/** Tools that work in parallel print their lines in any order. */
const gistOfOutput = (output: string) => withoutDurations(output).split("\n").sort().join("\n");

/** The check failed with the same output before the change. */
export const failedAlike = ({ before, output }: CheckResult) =>
  before?.passed === false && gistOfOutput(before.output) === gistOfOutput(output);
