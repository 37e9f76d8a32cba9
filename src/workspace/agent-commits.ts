// Which commits of a branch are the agent's. Nobody has accepted those yet, so they never run with the network.

import { fetchCommits, findMergeBase, remoteTips } from "../git/remote.js";
import { allPosts, type Thread } from "../github/thread.js";
import type { PlannedRun } from "../run/context.js";
import type { Checkout } from "./plan.js";

/** Another workflow may run the agent as another App, so every bot counts, except those that update dependencies. */
const isAgentAddress = (email: string) => /\[bot\]@/.test(email) && !/\+(dependabot|renovate)\[bot\]@/.test(email);

export const ACTIONS_BRANCH = /^(infer\/|fix\/issue-\d)/;

/** The commit that people have accepted: the base, unless that may itself be the agent's work. */
async function acceptedCommit({ plan, hostGit, job }: PlannedRun, { pull, defaultTip }: Thread, checkout: Checkout) {
  const base = pull?.baseRef ?? checkout.branch;
  if (!defaultTip || (base && !ACTIONS_BRANCH.test(base))) return plan.trusted;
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

/** Whether the agent committed under another name since `tip`. A later run would take that for a person's work. */
export async function hidesAgentWork({ plan, hostGit, job }: PlannedRun, tip: string, head: string): Promise<boolean> {
  async function hasOtherCommitter(known: string[]): Promise<boolean> {
    const input = [head, ...[tip, plan.trusted, ...known].map((commit) => `^${commit}`), ""].join("\n");
    const emails = await hostGit(["log", "--ignore-missing", "--first-parent", "--format=<%ce>", "--stdin"], { input });
    return emails !== "" && !emails.split("\n").every(isAgentAddress);
  }
  // The agent may have pulled what people have pushed.
  return (await hasOtherCommitter([])) && hasOtherCommitter(await remoteTips(hostGit, job).catch(() => []));
}
