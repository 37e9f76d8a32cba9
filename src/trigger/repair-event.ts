// A failed workflow run as a task. Whether it gets a run is decided in `repair-admission.ts`.

import type { Config } from "../config/config.js";
import type { EventPayload } from "./event.js";
import { type NotRun, skip, type Task } from "./task.js";

export interface WorkflowRun {
  conclusion?: string | null;
  head_sha?: string;
  updated_at?: string;
  head_repository?: { id: number } | null;
  /** Every open pull request from the run's branch, into whichever repository. */
  pull_requests?: ({ number: number; base: { repo: { id: number } } } | null)[] | null;
}

export const REPAIR_ID = "ci:";

export const REPAIR_HEADLINE = "Fix the failing checks.";

const REQUEST = `${REPAIR_HEADLINE}

Mend the cause, and weaken no check. If this pull request is not the cause, as with a flaky test or an outage, change nothing and say so.`;

export function repairTask({ workflow_run: ci = {}, repository }: EventPayload, config: Config): Task | NotRun {
  if (ci.conclusion !== "failure" && ci.conclusion !== "timed_out") return skip("The workflow run did not fail.");
  if (!repository || ci.head_repository?.id !== repository.id) return skip("A fork's CI is not repaired.");
  const number = ci.pull_requests?.find((pull) => pull?.base.repo.id === repository.id)?.number;
  if (!number) return skip("The workflow run belongs to no pull request.");
  return {
    kind: "repair",
    intent: "change",
    requestId: REPAIR_ID + ci.head_sha,
    text: config["direct-prompt"] || REQUEST,
    // The event has none of the pull request's text, so that is filled in from the thread.
    subject: { number, isPull: true, headSha: ci.head_sha, title: "", body: "", author: "ghost", association: "NONE" },
    askedAt: ci.updated_at,
    replyTo: { type: "conversation", number },
    defaultBranch: repository.default_branch,
  };
}
