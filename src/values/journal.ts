import type { RememberedFinding, Status } from "./record.js";
import type { Request } from "./request.js";
import type { AgentRun, EarlierFinding, Ending, Finding } from "./run.js";
import type { ChangedFile, Check, Delivery, Plan, PullDiff } from "./work.js";

/** A local commit, and the one on the remote that stands for it. They differ when commits are signed or filtered. */
export interface Pushed {
  local: string;
  remote: string;
}

export interface ReviewResult {
  /** Findings that are not on a line of the diff, and so belong in the comment. */
  listed: Finding[];
  inline: number;
  url?: string;
  /** The findings that no review thread holds, this review's and the earlier ones that still stand. */
  remembered: RememberedFinding[];
  standing: RememberedFinding[];
  fixed: number;
}

export interface Artifacts {
  url?: string;
  files: string[];
  images: { name: string; url: string }[];
}

/** What exists and what must be undone: all that `finish` needs, in main or in post. It holds no secret. */
export interface RunState {
  key: string;
  startedAt: number;
  request: Request;
  model: string;
  /** The sender may ask, so the run may write to the thread. */
  admitted?: boolean;
  /** Present from the moment a comment may exist. */
  comment?: { id?: number };
  /** What the comment that automatic reviews share said before this run. */
  sharedComment?: { reviewed?: string; findings?: RememberedFinding[] };
  plan?: Plan;
  review?: Omit<PullDiff, "text" | "files"> & { earlier: EarlierFinding[] };
  agent: AgentRun;
  ending?: Ending;
  /** The newest commit of the work, imported from the agent's side. */
  tip?: string;
  /** The agent has stopped and all its work is in `tip`. */
  sealed?: boolean;
  /** The agent has undone its changes, so `tip` has the tree that the work started from. */
  undone?: boolean;
  /** Files that a merge left with conflict markers. */
  unresolved?: string[];
  /** Files whose changes by the agent could not be committed. */
  withheld?: string[];
  /** The pre-commit hook has not accepted every commit. */
  unhooked?: boolean;
  /** The commit-msg hook refused a subject, and the commit was made without it. */
  subjectRefused?: Check;
  /** The checks' results, and the commit that they are about. */
  checks?: { commit: string; results: Check[] };
  /** The remote commit on which the work was replayed, after someone else pushed. */
  onto?: string;
  /** What the work changes. */
  files?: ChangedFile[];
  /** Every push that was tried. One may have arrived although no answer did. */
  sent: (Pushed & { branch: string })[];
  /** How far the work is on the remote, by branch. */
  heads: Record<string, Pushed>;
  /** The token may not push workflow files. */
  workflowsRefused?: boolean;
  /** The pull request that the action keeps up to date. */
  pull?: { id: string; number: number; url: string; draft: boolean };
  /** The title and body that the agent gave `gh pr create`. */
  proposed?: { title: string; body: string };
  /** The repository's plan has no draft pull requests. */
  draftsRefused?: boolean;
  delivery?: Delivery;
  reviewResult?: ReviewResult;
  /** Why an automatic review posts nothing after all. */
  skipped?: string;
  artifacts?: Artifacts;
  status?: Status;
  /** The result is in the comment. */
  commented?: boolean;
  /** The result is in the job summary. */
  summarised?: boolean;
  /** The checkout is as later steps should find it. */
  left?: boolean;
  notes: string[];
}

export interface Journal {
  readonly state: RunState;
  /** Applies the change and writes the state down. */
  save(change?: Partial<RunState>): void;
}

/** A remark for the comment. Adding it again changes nothing. */
export function addNote(journal: Journal, note: string): void {
  journal.save({ notes: [...new Set([...journal.state.notes, note])] });
}
