// What a commit of the agent's grew from, and so where it belongs. All of this asks the agent's git.

import { isAncestor } from "../git/remote.js";
import type { RunContext } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { tipOf } from "./state.js";
import type { Workspace } from "./workspace.js";

/** The run's first second, by git's clock. */
export const startSecond = ({ journal }: RunContext) => Math.floor(journal.startedAt / 1000) - 1;

export const otherBranches = ({ workspace }: Journal) => workspace.otherBranches ?? [];

/** Commits that the remote has, or that are on their way there. */
const settledCommits = ({ run }: Workspace) => [
  tipOf(run),
  run.plan.start,
  run.plan.trusted,
  ...otherBranches(run.journal).map(({ commit }) => commit),
  "--remotes",
];

export const commitAt = ({ sandboxGit }: Workspace, ref: string) =>
  sandboxGit.ask(["rev-parse", "--quiet", "--verify", `${ref}^{commit}`]);

/** The base branch, as far as the agent has fetched it. */
const baseTip = async (workspace: Workspace) =>
  (await commitAt(workspace, `refs/remotes/origin/${workspace.run.plan.base}`)) ?? workspace.run.plan.start;

/** The commit under the agent's new ones, which is `head` if there are none. An orphan branch has none. */
export async function foundationOf(workspace: Workspace, head: string): Promise<string | undefined> {
  const range = [head, "--not", ...settledCommits(workspace), "--"];
  let commit: string | undefined = head;
  for (const line of await workspace.sandboxGit.lines(["log", "--first-parent", "--format=%ct %ce %P", ...range])) {
    const [time, email, parent] = line.split(" ");
    if (email !== workspace.identity.email || Number(time) < startSecond(workspace.run)) break;
    commit = parent || undefined;
  }
  return commit;
}

/** The newest commits of the remote in the history of `head`. Without them as parents, their changes would show as the agent's. */
export async function mergedInto(workspace: Workspace, head: string, onto: string): Promise<string[]> {
  const { sandboxGit } = workspace;
  const listed = await sandboxGit(["rev-list", "--boundary", head, "--not", onto, ...settledCommits(workspace), "--"]);
  const edges = listed ? (listed.match(/(?<=^-)\w+/gm) ?? []) : [head];
  return (await sandboxGit.lines(["merge-base", "--independent", onto, ...edges])).filter((commit) => commit !== onto);
}

/** The newest commit of the base that `tip` has, if the work brought it in. */
export async function newBaseUnder(workspace: Workspace, tip: string): Promise<string | undefined> {
  const commit = await workspace.sandboxGit.ask(["merge-base", tip, await baseTip(workspace)]);
  return commit && !(await isAncestor(workspace.sandboxGit, commit, workspace.run.plan.start)) ? commit : undefined;
}

/** An amended commit keeps its author, its date and its parents. */
async function hasAmended({ sandboxGit }: Workspace, head: string, commit: string): Promise<boolean> {
  const log = (range: string[]) => sandboxGit(["log", "--first-parent", "--format=%ae %at %P", ...range, "--"]);
  const [original, own] = await Promise.all([log(["-1", commit]), log([head, "--not", "--remotes"])]);
  return own.split("\n").includes(original);
}

/** Whether `head`, on the agent's branch `name`, is the run's branch carried on: added to, amended or rebased on its base. */
export async function isRunsWork(workspace: Workspace, head: string, name: string): Promise<boolean> {
  const { sandboxGit, run } = workspace;
  const { plan, journal } = run;
  const tip = tipOf(run);
  const has = (commit: string, older: string) => isAncestor(sandboxGit, older, commit);
  const grew = await has(head, tip);
  if (name === plan.branch && grew) return true;

  const standsForIt = name === plan.branch || name === journal.workspace.localBranch;
  if (name !== plan.branch) {
    if (otherBranches(journal).some(({ local }) => local === name)) return false;
    if (!standsForIt && (!grew || journal.workspace.pushedAs)) return false;
    // The run's own branch may have commits that no checkpoint has taken yet.
    const own = (await commitAt(workspace, `refs/heads/${plan.branch}`)) ?? tip;
    if (!(await has(tip, own)) && !(await has(head, own))) return false;
  }
  const [foundation, base] = await Promise.all([foundationOf(workspace, head), baseTip(workspace)]);
  if (!standsForIt && !(foundation && (await has(foundation, tip)))) return false;
  // Without all that the tip has of the base, the pull request's diff would undo other people's changes.
  const forkPoint = await sandboxGit.ask(["merge-base", tip, base]);
  if (forkPoint && !(await has(head, forkPoint))) return hasAmended(workspace, head, forkPoint);
  if (!foundation) return false;
  const lines = [tip, base, `refs/remotes/origin/${plan.branch}`];
  return (await Promise.all(lines.map((line) => has(line, foundation)))).includes(true);
}

/** The remote branch that work on `foundation` is meant for: the one that `local` tracks, or else the nearest. */
export async function baseBranchOf({ sandboxGit, run }: Workspace, foundation: string, local: string): Promise<string> {
  const format = "--format=%(refname:lstrip=3) %(objectname)";
  const listed = await sandboxGit(["for-each-ref", format, `--contains=${foundation}`, "refs/remotes/origin"]);
  const tips = new Map(listed.split("\n").map((line) => line.split(" ") as [string, string]));
  const tracked = (await sandboxGit.ask(["config", `branch.${local}.merge`]))?.replace("refs/heads/", "");
  const names = [run.plan.base, ...tips.keys()].filter((name) => name !== "HEAD" && tips.get(name));
  return (
    names.find((name) => name === tracked) ??
    names.find((name) => tips.get(name) === foundation) ??
    names[0] ??
    run.plan.base
  );
}
