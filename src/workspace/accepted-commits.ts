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

const dependencyChanges = async (git: Git, from: string, to: string) =>
  (await differingPaths(git, from, to)).filter(isDependencyFile);

/** By commit, the dependency files that people had changed up to there, before the agent first touched each. */
async function peoplesVersions({ hostGit, plan }: PlannedRun, accepted: string): Promise<Map<string, string[]>> {
  const versions = new Map<string, string[]>();
  const touched = new Set<string>();
  async function takeFrom(source: string, isWanted: (path: string) => boolean): Promise<void> {
    const changed = await dependencyChanges(hostGit, await hostGit(["merge-base", accepted, source]), source);
    const paths = changed.filter((path) => !touched.has(path) && isWanted(path));
    if (paths.length > 0) versions.set(source, [...(versions.get(source) ?? []), ...paths]);
  }
  const agents = (await commitsBetween(hostGit, accepted, plan.start)).filter(({ isAgents }) => isAgents);
  for (const {
    id,
    parents: [parent = accepted],
  } of agents) {
    const changed = await dependencyChanges(hostGit, parent, id);
    if (changed.length === 0) continue;
    // A merge of the base changes files too, but only into what was accepted.
    const own = (await dependencyChanges(hostGit, accepted, id)).filter((path) => changed.includes(path));
    await takeFrom(parent, (path) => own.includes(path));
    for (const path of own) touched.add(path);
  }
  // With no commit in a bot's name, the agent's cannot be told from the others.
  if (agents.length > 0) await takeFrom(plan.start, () => true);
  return versions;
}

/**
 * `accepted`, with the dependency files that people have changed since on the agent's branch. A maintainer's new
 * dependency can then be installed, and still nothing of the agent's runs with the network.
 */
export async function withPeoplesDependencies(run: PlannedRun, accepted: string): Promise<string> {
  const { plan, hostGit, folders, config } = run;
  // With a personal token, `sign-commits` makes commits in that person's name.
  if (accepted === plan.start || config["sign-commits"]) return accepted;
  if ((await dependencyChanges(hostGit, accepted, plan.start)).length === 0) return accepted;
  const versions = await peoplesVersions(run, accepted);
  if (versions.size === 0) return accepted;
  const env = { GIT_INDEX_FILE: join(folders.private, "dependencies-index") };
  await hostGit(["read-tree", accepted], { env });
  for (const [source, paths] of versions) await resetPaths(hostGit, source, paths, env);
  const tree = await hostGit(["write-tree"], { env });
  return commitTree(hostGit, tree, [accepted], "Take people's dependencies", identityEnv(await run.identity()));
}
