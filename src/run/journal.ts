import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { AgentState } from "../agent/state.js";
import type { Delivery, PushedCommit } from "../delivery/state.js";
import type { Artifacts } from "../features/artifacts/artifacts.js";
import type { ChangedFile } from "../git/diff.js";
import type { RememberedFinding, RunStatus } from "../github/record.js";
import { messageOf } from "../lib/errors.js";
import { oneLine } from "../lib/format.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { redact } from "../lib/redact.js";
import { NO_USAGE } from "../models/usage.js";
import type { ReviewResult } from "../review/deliver-review.js";
import type { EarlierFinding } from "../review/earlier-findings.js";
import type { PullDiff } from "../review/pull-diff.js";
import type { Folders } from "../sandbox/folders.js";
import type { Task } from "../trigger/task.js";
import type { WorkPlan } from "../workspace/plan.js";
import type { CheckResult } from "../workspace/state.js";
import type { Ending } from "./context.js";

/** What exists and what must be undone: all that `finish` needs, in main or in post. It holds no secret. */
export interface RunState {
  key: string;
  startedAt: number;
  task: Task;
  model: string;
  /** The sender may ask, so the run may write to the thread. */
  admitted?: boolean;
  /** Present from the moment a comment may exist. */
  comment?: { id?: number };
  /** What the comment that automatic reviews share said before this run. */
  sharedComment?: { reviewed?: string; findings?: RememberedFinding[] };
  plan?: WorkPlan;
  review?: Omit<PullDiff, "text" | "files"> & { earlier: EarlierFinding[] };
  agent: AgentState;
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
  subjectRefused?: CheckResult;
  /** The checks' results, and the commit that they are about. */
  checks?: { commit: string; results: CheckResult[] };
  /** The remote commit on which the work was replayed, after someone else pushed. */
  onto?: string;
  /** What the work changes. */
  files?: ChangedFile[];
  /** Every push that was tried. One may have arrived although no answer did. */
  sent: (PushedCommit & { branch: string })[];
  /** How far the work is on the remote, by branch. */
  heads: Record<string, PushedCommit>;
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
  status?: RunStatus;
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

const fileIn = (folders: Folders) => join(folders.private, "journal.json");

function journalOf(folders: Folders, state: RunState): Journal {
  const file = fileIn(folders);
  return {
    state,
    save(change) {
      Object.assign(state, change);
      // A kill in the middle of a write must leave the earlier state whole.
      writeFileSync(`${file}.new`, JSON.stringify(state));
      // Renaming over a file would make ext4 flush it to disk, which takes milliseconds.
      rmSync(file, { force: true });
      renameSync(`${file}.new`, file);
    },
  };
}

export function startJournal(folders: Folders, request: Task, model: string): Journal {
  const journal = journalOf(folders, {
    key: basename(folders.root).replace("infer-", ""),
    startedAt: Date.now(),
    task: request,
    model,
    agent: { todos: [], answer: "", toolCalls: 0, failedToolCalls: 0, failures: [], blocked: [], usage: NO_USAGE },
    sent: [],
    heads: {},
    notes: [],
  });
  journal.save();
  return journal;
}

export function reopenJournal(folders: Folders): Journal {
  const file = fileIn(folders);
  return journalOf(folders, JSON.parse(readFileSync(existsSync(file) ? file : `${file}.new`, "utf8")));
}

/** An optional part failed and the run goes on without it. The log and the comment both say so. */
export function goOnWithout(journal: Journal, what: string, error: unknown): void {
  // Before it is cut, as half a secret would no longer be recognised.
  const cause = redact(messageOf(error));
  log.warning(`${what}: ${oneLine(cause, 2000)}`);
  addNote(journal, `${what}: ${code(cause)}`);
}
