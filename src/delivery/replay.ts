// Commits that cannot go out as they are, because they must be signed or must leave the workflow files alone.

import { join } from "node:path";
import { identityEnv } from "../git/git.js";
import { isAncestor } from "../git/remote.js";
import { serially } from "../lib/async.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import { originOf, type PushedCommit, WORKFLOWS } from "./state.js";

export interface NewCommit {
  tree: string;
  /** The first parent's tree. */
  parentTree: string;
  parents: string[];
  message: string;
  date: string;
}

const withIndex = serially();

/** The commit's tree, with the workflow files as they are in `source`. */
export function treeWithWorkflowsOf({ hostGit, folders }: RunContext, commit: string, source: string): Promise<string> {
  const env = { GIT_INDEX_FILE: join(folders.private, "replay-index") };
  return withIndex(async () => {
    await hostGit(["read-tree", commit], { env });
    await hostGit(["reset", "--quiet", source, "--", WORKFLOWS], { env });
    return hostGit(["write-tree"], { env });
  });
}

/** The same commit always gives the same id, so a repeated push changes nothing. */
export async function plainCommit(run: RunContext, { tree, parents, message, date }: Omit<NewCommit, "parentTree">) {
  const env = { ...identityEnv(await run.identity()), GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date };
  const args = ["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent])];
  return run.hostGit(args, { env, input: message });
}

/** Makes a twin of each commit after `base`, and returns the last. */
export async function replay(
  run: PlannedRun,
  base: PushedCommit,
  tip: string,
  commit: (run: RunContext, commit: NewCommit) => Promise<string>,
): Promise<string> {
  const { hostGit, journal } = run;
  const treeOf = (id: string) =>
    journal.delivery.workflowsRefused
      ? treeWithWorkflowsOf(run, id, originOf(run))
      : hostGit(["rev-parse", `${id}^{tree}`]);
  const { email } = await run.identity();
  const format = "--format=%H%n%P%n%cI%n%B";
  const log = await hostGit(["log", "-z", "--first-parent", "--reverse", format, `${base.local}..${tip}`]);
  let [remote, parentTree] = [base.remote, await treeOf(base.local)];
  for (const entry of log.split("\0").filter(Boolean)) {
    const [id = "", parentList = "", date = "", ...message] = entry.split("\n");
    const parents = [remote];
    // A merge of the base branch stays a merge. A merge of the agent's own commits has their changes in its tree.
    for (const merged of parentList.split(" ").slice(1)) {
      const theirs = (await hostGit(["log", "-1", "--format=%ce", merged])) !== email;
      if (theirs || (await isAncestor(hostGit, merged, run.plan.trusted))) parents.push(merged);
    }
    const tree = await treeOf(id);
    if (tree === parentTree && parents.length === 1) continue;
    remote = await commit(run, { tree, parentTree, parents, message: message.join("\n"), date });
    parentTree = tree;
  }
  return remote;
}
