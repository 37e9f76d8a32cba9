// Branches beside the run's: work on another base, and whatever else the agent pushed.

import { basename } from "node:path";
import { shortSha } from "../lib/format.js";
import { code } from "../lib/markdown.js";
import type { PlannedRun } from "../run/context.js";
import { otherBranches } from "../workspace/lineage.js";
import type { OtherBranch } from "../workspace/state.js";
import { branchPatch } from "./patch.js";
import { notPushed } from "./problems.js";
import { actualBranchName, NO_WORKFLOWS, pushBranch } from "./push.js";
import { type Delivery, type DeliveryProblem, type Patch, type PushedBranch, WORKFLOWS } from "./state.js";

export const pushOtherBranch = (run: PlannedRun, { branch, commit, from }: OtherBranch) =>
  pushBranch(run, branch, commit, from);

/** Pushes each, and keeps as a patch what the remote did not take whole. */
export async function deliverOtherBranches(run: PlannedRun): Promise<Pick<Delivery, "others" | "patches" | "problem">> {
  const { journal, hostGit } = run;
  const others: PushedBranch[] = [];
  const patches: Patch[] = [];
  let problem: DeliveryProblem | undefined;
  for (const other of otherBranches(journal).filter(({ commit, from }) => commit !== from)) {
    const outcome = await pushOtherBranch(run, other);
    const base = actualBranchName(journal, other.base);
    if (outcome.kind === "pushed") {
      const { branch } = outcome;
      others.push({ branch, base, commit: journal.delivery.heads[branch]?.remote ?? other.commit });
    }
    const lacksWorkflows =
      journal.delivery.workflowsRefused &&
      (await hostGit(["diff-tree", "-r", other.from, other.commit, "--", WORKFLOWS]));
    if (!("reason" in outcome) && !lacksWorkflows) continue;
    const patch = await branchPatch(run, other, `branch-${patches.length + 1}.patch`);
    patches.push(patch);
    journal.note(
      `${code(basename(patch.path))} holds the work on ${code(base)}, and applies to ${shortSha(other.from)}.`,
    );
    problem ??= notPushed("reason" in outcome ? outcome : NO_WORKFLOWS);
  }
  return { others, patches, problem };
}
