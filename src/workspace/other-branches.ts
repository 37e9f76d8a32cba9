// Work that is not the run's branch carried on. It is never merged into that branch: it gets one of its own.

import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fetchRefs, isAncestor, remoteTip } from "../git/remote.js";
import type { PlannedRun } from "../run/context.js";
import type { Folders } from "../sandbox/folders.js";
import { baseBranchOf, foundationOf, otherBranches } from "./lineage.js";
import type { PreexistingChanges } from "./preexisting-changes.js";
import { indexWithout, makePushable, unwantedIn } from "./pushable.js";
import { scannedPatch, type WithheldFile } from "./secrets.js";
import { type OtherBranch, tipOf } from "./state.js";
import type { Workspace } from "./workspace.js";

interface Apart {
  head: string;
  subject: string;
  /** The agent's branch that is at `head`. */
  local: string;
  /** The name under which the agent pushed it. */
  name?: string;
}

type Footing = Pick<OtherBranch, "base" | "from"> & { scanned: string[] };

/** Finds the branch under the work, and brings its commit to the host. Only the remote can say that it needs no scan. */
async function footingOf(workspace: Workspace, foundation: string, local: string): Promise<Footing> {
  const { sandboxGit, run } = workspace;
  const { hostGit, job, plan, journal } = run;
  const lines = [{ branch: plan.branch, from: plan.start, commit: tipOf(run) }, ...otherBranches(journal)];
  for (const { branch, from, commit } of lines) {
    if ((await isAncestor(sandboxGit, foundation, commit)) && !(await isAncestor(sandboxGit, foundation, from)))
      return { base: branch, from, scanned: [foundation] };
  }
  const base = await baseBranchOf(workspace, foundation, local);
  if (await isAncestor(hostGit, foundation, plan.start)) return { base, from: foundation, scanned: [foundation] };
  const tip = await remoteTip(hostGit, job, base);
  await fetchRefs(hostGit, job, ["--no-tags"], [foundation, ...(tip ? [tip] : [])]);
  return { base, from: foundation, scanned: tip && (await isAncestor(hostGit, foundation, tip)) ? [foundation] : [] };
}

function unusedName({ plan, journal }: PlannedRun, wanted: string): string {
  const stem = `${plan.sideBranch}-${
    wanted
      .match(/[a-z\d]+/gi)
      ?.join("-")
      .slice(0, 40) ?? "other"
  }`;
  let branch = stem;
  for (let n = 2; otherBranches(journal).some((other) => other.branch === branch); n++) branch = `${stem}-${n}`;
  return branch;
}

/** Imports the work and records it in the journal. Nothing if the agent made no commit there. */
export async function keepOnOtherBranch(
  workspace: Workspace,
  preexisting: PreexistingChanges,
  { head, subject, local, name }: Apart,
): Promise<OtherBranch | undefined> {
  const { sandboxGit, run } = workspace;
  const { journal, plan } = run;
  const named = otherBranches(journal).findLast((other) => (name ? other.name === name : other.local === local));
  // The agent may have used the name again, for work on another base.
  const earlier = named && (await isAncestor(sandboxGit, named.from, head)) ? named : undefined;
  if (earlier?.commit === head) return earlier;
  const foundation = await foundationOf(workspace, head);
  const isOurs = async () =>
    (await isAncestor(sandboxGit, head, tipOf(run))) && !(await isAncestor(sandboxGit, head, plan.start));
  if (foundation === head && !(name && (await isOurs()))) return undefined;

  const under = foundation === head ? plan.start : (foundation ?? plan.start);
  const { base, from, scanned } = earlier
    ? { ...earlier, scanned: [earlier.commit] }
    : await footingOf(workspace, under, local);
  const onto = earlier?.commit ?? under;
  const { commit, secrets } = await makePushable(workspace, preexisting, {
    head,
    name: local,
    onto,
    scanned,
    subject,
    suspect: true,
  });
  const pushed = name !== undefined || earlier?.pushed;
  const label = name ?? earlier?.name ?? local;
  const kept = {
    branch: earlier?.branch ?? unusedName(run, label),
    base,
    commit,
    from,
    name: label,
    local,
    pushed,
    secrets,
  };
  const others = otherBranches(journal);
  journal.save("workspace", {
    otherBranches: earlier ? others.with(others.indexOf(earlier), kept) : [...others, kept],
  });
  return kept;
}

/** A branch whose files the run's has, or whose every commit was picked or rebased onto it, was only a step on the way. */
async function isCopiedTo(workspace: Workspace, commit: string, head: string): Promise<boolean> {
  const { sandboxGit } = workspace;
  if ((await sandboxGit.attempt(["diff-tree", "--quiet", commit, head])).code === 0) return true;
  const foundation = await foundationOf(workspace, commit);
  if (!foundation || !(await isAncestor(sandboxGit, foundation, head))) return false;
  const marks = await sandboxGit(["cherry", head, commit, foundation]);
  const isMerge = await sandboxGit(["rev-list", "-1", "--merges", `${foundation}..${commit}`, "--"]);
  return !/^\+/m.test(marks) && !isMerge && (await baseBranchOf(workspace, foundation, "")) === workspace.run.plan.base;
}

/** The agent's branches that hold commits which the run's lacks, newest first. `head` is the run's as the agent left it. */
export async function branchesLeft(workspace: Workspace, head: string): Promise<[commit: string, name: string][]> {
  const options = [
    "--format=%(objectname) %(refname:lstrip=2)",
    "--sort=-committerdate",
    `--no-merged=${tipOf(workspace.run)}`,
  ];
  const lines = (await workspace.sandboxGit(["for-each-ref", ...options, "refs/heads"])).split("\n").filter(Boolean);
  const left: [string, string][] = [];
  for (const [commit = "", name = ""] of lines.map((line) => line.split(" ")))
    if (!(await isCopiedTo(workspace, commit, head))) left.push([commit, name]);
  return left;
}

// A stash that the agent never came back for may be forgotten work or a failed attempt, so it becomes a patch.

export const stashPatchFile = (folders: Folders) => join(folders.private, "stash.patch");

/** Prints a commit with all the files of the stash `$1`, untracked ones too. */
const FLATTEN = `set -e
rm -f "$GIT_INDEX_FILE" && git read-tree "$1"
git ls-tree -r -z "$1^3" 2>/dev/null | git update-index -z --index-info
git commit-tree "$(git write-tree)" -p "$1^" -m "Apply what the agent stashed"`;

/** Returns the secrets for which a stash is in no patch. */
export async function writeStashPatch(
  workspace: Workspace,
  preexisting: PreexistingChanges,
  stashes: string[],
): Promise<WithheldFile[]> {
  const { sandboxGit, script, run } = workspace;
  const parts: Buffer[] = [];
  const withheld: WithheldFile[] = [];
  for (const stash of stashes.toReversed()) {
    const parent = `${stash}^`;
    const whole = (
      await script(FLATTEN, [stash], { env: { GIT_INDEX_FILE: `${run.folders.agent}/stash-index` } })
    ).trim();
    const env = await indexWithout(workspace, whole, parent, await unwantedIn(workspace, preexisting, whole, [parent]));
    const tree = await sandboxGit(["write-tree"], { env });
    const commit = await sandboxGit(["commit-tree", tree, "-p", parent, "-m", "Apply what the agent stashed"]);
    const { patch, secret } = await scannedPatch(sandboxGit, [
      "format-patch",
      "-1",
      "--stdout",
      "--no-signature",
      commit,
    ]);
    const applied = await sandboxGit.attempt(["apply", "--cached", "--reverse", "--check"], { input: patch });
    if (!patch.includes("\ndiff --git ") || applied.code === 0) continue;
    if (secret) withheld.push({ path: "the stash", kind: secret.kind, known: secret.known });
    else parts.push(patch);
  }
  if (parts.length > 0) writeFileSync(stashPatchFile(run.folders), Buffer.concat(parts));
  else rmSync(stashPatchFile(run.folders), { force: true });
  return withheld;
}
