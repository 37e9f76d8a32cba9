// Work that is not the run's branch carried on. It is never merged into that branch: it gets one of its own.

import { fetchById, hasMerge, isAncestor, remoteTip } from "../git/remote.js";
import type { PlannedRun } from "../run/context.js";
import { baseBranchOf, foundationOf, otherBranches } from "./lineage.js";
import { type AgentCommit, makePushable } from "./pushable.js";
import { type OtherBranch, tipOf } from "./state.js";
import type { EnteredWorkspace, Workspace } from "./workspace.js";

type Footing = Pick<OtherBranch, "base" | "from"> & { scanned: string[] };

/** Finds the branch under the work, and brings its commit to the host. Only the remote can say that it needs no scan. */
export async function footingOf(workspace: Workspace, foundation: string, local: string): Promise<Footing> {
  const { sandboxGit, run } = workspace;
  const { hostGit, plan, journal } = run;
  const lines = [{ branch: plan.branch, from: plan.start, commit: tipOf(run) }, ...otherBranches(journal)];
  for (const { branch, from, commit } of lines) {
    if ((await isAncestor(sandboxGit, foundation, commit)) && !(await isAncestor(sandboxGit, foundation, from)))
      return { base: branch, from, scanned: [foundation] };
  }
  const base = await baseBranchOf(workspace, foundation, local);
  if (await isAncestor(hostGit, foundation, plan.start)) return { base, from: foundation, scanned: [foundation] };
  const [tip] = await Promise.all([remoteTip(run, base), fetchById(run, foundation)]);
  if (tip && tip !== foundation) await fetchById(run, tip);
  return { base, from: foundation, scanned: tip && (await isAncestor(hostGit, foundation, tip)) ? [foundation] : [] };
}

/** The agent's name for a branch, as part of one of the action's. */
export const nameSlug = (name: string) => (name.match(/[a-z\d]+/gi) ?? ["other"]).join("-").slice(0, 40);

function unusedName({ plan, journal }: PlannedRun, wanted: string): string {
  const stem = `${plan.sideBranch}-${nameSlug(wanted)}`;
  let branch = stem;
  for (let n = 2; otherBranches(journal).some((other) => other.branch === branch); n++) branch = `${stem}-${n}`;
  return branch;
}

/** Imports the work and records it in the journal. Nothing if the agent made no commit there. */
export async function keepOnOtherBranch(workspace: EnteredWorkspace, work: AgentCommit, pushedAs?: string) {
  const { sandboxGit, run } = workspace;
  const { journal, plan } = run;
  const { head, local } = work;
  const others = otherBranches(journal);
  const named = others.findLast((other) => (pushedAs ? other.name === pushedAs : other.local === local));
  // The agent may have used the name again, for work on another base.
  const earlier = named && (await isAncestor(sandboxGit, named.from, head)) ? named : undefined;
  if (earlier?.commit === head) return earlier;
  const foundation = await foundationOf(workspace, head);
  const isOurs = async () =>
    (await isAncestor(sandboxGit, head, tipOf(run))) && !(await isAncestor(sandboxGit, head, plan.start));
  if (foundation === head && !(pushedAs && (await isOurs()))) return undefined;

  const onto = earlier?.commit ?? (foundation && foundation !== head ? foundation : plan.start);
  const { base, from, scanned } = earlier ? { ...earlier, scanned: [onto] } : await footingOf(workspace, onto, local);
  const { commit, secrets } = await makePushable(workspace, work, { onto, scanned, suspect: true });
  const pushed = pushedAs !== undefined || earlier?.pushed;
  const name = pushedAs ?? earlier?.name ?? local;
  const branch = earlier?.branch ?? unusedName(run, name);
  const kept: OtherBranch = { branch, base, commit, from, name, local, pushed, secrets };
  journal.save("workspace", {
    otherBranches: earlier ? others.with(others.indexOf(earlier), kept) : [...others, kept],
  });
  return kept;
}

/** A branch whose files the run's has, or whose every commit was picked or rebased onto it, was only a step on the way. */
async function hasOwnWork(workspace: Workspace, commit: string, head: string): Promise<boolean> {
  const { sandboxGit, run } = workspace;
  const foundation = await foundationOf(workspace, commit);
  if (foundation === commit || (await sandboxGit.succeeds(["diff-tree", "--quiet", commit, head]))) return false;
  if (!foundation || !(await isAncestor(sandboxGit, foundation, head))) return true;
  return (
    /^\+/m.test(await sandboxGit(["cherry", head, commit, foundation])) ||
    (await hasMerge(sandboxGit, `${foundation}..${commit}`)) ||
    (await baseBranchOf(workspace, foundation, "")) !== run.plan.base
  );
}

/** By name, the agent's branches with commits that the run's lacks, newest first. `head` is the run's as the agent left it. */
export async function branchesLeft(workspace: Workspace, head: string): Promise<Map<string, string>> {
  const list = ["for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "--sort=-committerdate"];
  const lines = await workspace.sandboxGit.lines([...list, `--no-merged=${tipOf(workspace.run)}`, "refs/heads"]);
  const left = new Map<string, string>();
  for (const [commit = "", name = ""] of lines.map((line) => line.split(" ")))
    if (await hasOwnWork(workspace, commit, head)) left.set(name, commit);
  return left;
}
