// Which commits of a branch are the agent's. Nobody has accepted those yet, so they never run with the network.

import { join } from "node:path";
import { commitTree, type Git, identityEnv } from "../git/git.js";
import { resetPaths } from "../git/objects.js";
import { fetchCommits, findMergeBase } from "../git/remote.js";
import { differingPaths } from "../git/status.js";
import { isActionsBranch } from "../github/branch-names.js";
import { allPosts, type Thread } from "../github/thread.js";
import type { PlannedRun } from "../run/context.js";
import type { Checkout } from "./checkout.js";
import { isDependencyFile } from "./projects.js";

/** Another workflow may run the agent as another App, so every bot counts, except those that update dependencies. */
export const isAgentAddress = (email: string) =>
  /\[bot\]@/.test(email) && !/\+(dependabot|renovate)\[bot\]@/.test(email);

/** Parents first. A signed commit has the bot as its author, and GitHub as its committer. */
async function commitsBetween(git: Git, from: string, to: string) {
  const lines = await git.lines(["log", "--topo-order", "--reverse", "--format=%H %P%x00%ae%x00%ce", `${from}..${to}`]);
  return lines.map((line) => {
    const [ids = "", ...emails] = line.split("\0");
    const [id = "", ...parents] = ids.split(" ");
    return { id, parents, isAgents: emails.some(isAgentAddress) };
  });
}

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

  const firstParentOfTainted = new Map<string, string>();
  for (const { id, parents, isAgents } of await commitsBetween(hostGit, accepted, plan.start)) {
    const tainted = isAgents || parents.some((parent) => firstParentOfTainted.has(parent));
    if (tainted) firstParentOfTainted.set(id, parents[0] || mergeBase);
  }
  // With a personal token, `sign-commits` makes commits in that person's name. Only the comment tells of those.
  const pushedBefore = pull && allPosts(thread).some(({ record }) => record?.branch === pull.headRef);
  if (pushedBefore && firstParentOfTainted.size === 0) return mergeBase;
  let commit = plan.start;
  while (firstParentOfTainted.has(commit)) commit = firstParentOfTainted.get(commit) ?? mergeBase;
  return commit;
}

/**
 * `accepted`, with those dependency files of the run's start that only people have changed since. A maintainer's new
 * dependency on the agent's branch can then be installed, and still nothing of the agent's runs with the network.
 */
export async function withPeoplesDependencies(run: PlannedRun, accepted: string): Promise<string> {
  const { plan, hostGit, folders, config } = run;
  // With a personal token, `sign-commits` makes commits in that person's name.
  if (accepted === plan.start || config["sign-commits"]) return accepted;
  const differing = (await differingPaths(hostGit, accepted, plan.start)).filter(isDependencyFile);
  if (differing.length === 0) return accepted;
  const agents = (await commitsBetween(hostGit, accepted, plan.start)).flatMap(({ id, isAgents }) =>
    isAgents ? id : [],
  );
  if (agents.length === 0) return accepted;
  const touched = new Set<string>();
  for (const commit of agents) {
    const [changed, unaccepted] = await Promise.all(
      [`${commit}^`, accepted].map((from) => differingPaths(hostGit, from, commit)),
    );
    // A merge of the base changes files too, but only into what was accepted.
    const isUnaccepted = new Set(unaccepted);
    for (const path of changed ?? []) if (isUnaccepted.has(path)) touched.add(path);
  }
  if (differing.some((path) => touched.has(path))) return accepted;
  const env = { GIT_INDEX_FILE: join(folders.private, "dependencies-index") };
  await hostGit(["read-tree", accepted], { env });
  await resetPaths(hostGit, plan.start, differing, env);
  const tree = await hostGit(["write-tree"], { env });
  return commitTree(hostGit, tree, [accepted], "Take people's dependencies", identityEnv(await run.identity()));
}
