// Which commits of a branch are the agent's. Nobody has accepted those yet, so they never run with the network.

import { fetchCommits, findMergeBase } from "../git/remote.js";
import { isActionsBranch } from "../github/branch-names.js";
import { allPosts, type Thread } from "../github/thread.js";
import type { PlannedRun } from "../run/context.js";
import type { Checkout } from "./checkout.js";

/** Another workflow may run the agent as another App, so every bot counts, except those that update dependencies. */
export const isAgentAddress = (email: string) =>
  /\[bot\]@/.test(email) && !/\+(dependabot|renovate)\[bot\]@/.test(email);

/** The commit that people have accepted: the base, unless that may itself be the agent's work. */
async function acceptedCommit(run: PlannedRun, { pull, defaultTip }: Thread, checkout: Checkout) {
  const { plan, hostGit, job, config } = run;
  const base = pull?.baseRef ?? checkout.branch;
  if (!defaultTip || (base && !isActionsBranch(base, config["branch-prefix"]))) return plan.trusted;
  await fetchCommits(hostGit, job, checkout, [defaultTip, plan.start]);
  return defaultTip;
}

/** The newest commit in the history of the run's start that holds no work of the agent's. */
export async function newestWithoutAgent(run: PlannedRun, thread: Thread, checkout: Checkout): Promise<string> {
  const { plan, hostGit, job } = run;
  const accepted = await acceptedCommit(run, thread, checkout);
  if (accepted === plan.start) return plan.start;
  const mergeBase = await findMergeBase(hostGit, job, accepted, plan.start);
  const pull = plan.pull ?? thread.pull;
  if (pull ? pull.own : plan.start !== plan.trusted) return mergeBase;

  // A signed commit has the bot as its author, and GitHub as its committer.
  const format = "--format=%H %P%x00%ae%x00%ce";
  const lines = await hostGit(["log", "--topo-order", "--reverse", format, `${accepted}..${plan.start}`]);
  const firstParentOfTainted = new Map<string, string>();
  for (const line of lines.split("\n")) {
    const [ids = "", ...emails] = line.split("\0");
    const [id = "", ...parents] = ids.split(" ");
    const tainted = emails.some(isAgentAddress) || parents.some((parent) => firstParentOfTainted.has(parent));
    if (tainted) firstParentOfTainted.set(id, parents[0] || mergeBase);
  }
  // With a personal token, `sign-commits` makes commits in that person's name. Only the comment tells of those.
  const pushedBefore = pull && allPosts(thread).some(({ record }) => record?.branch === pull.headRef);
  if (pushedBefore && firstParentOfTainted.size === 0) return mergeBase;
  let commit = plan.start;
  while (firstParentOfTainted.has(commit)) commit = firstParentOfTainted.get(commit) ?? mergeBase;
  return commit;
}
