// Work that an earlier run left beside the branch that this one starts from. The next request can carry on from it.

import { earlierWorkOffer } from "../agent/prompts.js";
import type { AgentExtras } from "../agent/session.js";
import { wipBranch } from "../delivery/checkpoints.js";
import { fetchRefs, isAncestor, remoteTip } from "../git/remote.js";
import { allPosts, type Thread } from "../github/thread.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { staleComments } from "../report/comment.js";
import { branchLink } from "../report/result.js";
import type { PlannedRun } from "./context.js";

/** The last edits of runs whose runner vanished. The comment links them, as their own comments are about to go. */
async function savedWip(run: PlannedRun, thread: Thread): Promise<string | undefined> {
  const { hostGit, job, journal } = run;
  let latest: string | undefined;
  for (const { record } of await staleComments(run, thread)) {
    const branch = wipBranch(record?.run ?? "");
    const commit = await remoteTip(hostGit, job, branch);
    if (!commit) continue;
    const link = branchLink(job, branch);
    journal.note(`An earlier run was cut off. Its last edits are on ${link}. Delete that branch when it has served.`);
    latest = commit;
  }
  return latest;
}

/** Unfinished work for a person's pull request, or work that could not go to its own branch. */
async function sideBranchTip({ plan, hostGit, job }: PlannedRun, thread: Thread): Promise<string | undefined> {
  const { branch, outcome } = allPosts(thread).findLast(({ record }) => record?.branch)?.record ?? {};
  const waiting = plan.route !== "none" && outcome !== "success" && branch !== plan.branch;
  return waiting && branch?.startsWith("infer/") ? remoteTip(hostGit, job, branch) : undefined;
}

/** The agent decides whether to take the edits, since the request may be a question. The branch stays either way. */
export async function offerEarlierWork(run: PlannedRun, thread: Thread): Promise<AgentExtras> {
  const { plan, hostGit, job } = run;
  try {
    const commit = (await savedWip(run, thread)) ?? (await sideBranchTip(run, thread));
    if (!commit || plan.route === "none") return {};
    await fetchRefs(hostGit, job, ["--no-tags"], [commit]);
    return (await isAncestor(hostGit, commit, plan.start)) ? {} : { prompt: earlierWorkOffer(commit) };
  } catch (error) {
    log.info(`An earlier run's work could not be looked for: ${messageOf(error)}`);
    return {};
  }
}
