// What the agent's `git push` of one commit comes to in the work tree.

import { readStatus } from "../git/status.js";
import type { Commits } from "./commits.js";
import { isRunsWork } from "./lineage.js";
import type { OtherBranch } from "./state.js";
import type { Workspace } from "./workspace.js";

export interface PushRequest {
  commit: string;
  /** The agent's branch that it named, or `HEAD`. */
  source: string;
  /** The branch that it wants on the remote. */
  name: string;
}

/** Takes the commit as the run's work, or as another branch. Otherwise returns why git must say no. */
export async function takePush(
  workspace: Workspace,
  commits: Commits,
  { commit, source, name }: PushRequest,
  subject: string,
): Promise<{ other?: OtherBranch } | { refusal: string }> {
  const { plan, journal } = workspace.run;
  const { pushedAs } = journal.workspace;
  const status = await readStatus(workspace.sandboxGit);
  const local = source === "HEAD" ? status.branch : source;
  // A prompt may have the agent name the run's branch itself. An open pull request's branch has its name already.
  const meansRuns =
    name === plan.branch ||
    name === pushedAs ||
    (local === plan.branch && name === plan.base) ||
    (!pushedAs && !plan.pull);
  if (meansRuns && (await isRunsWork(workspace, commit, local))) {
    await commits.adopt(commit, subject, true, local);
    if (commits.tip !== plan.start) journal.save("workspace", { pushedAs: pushedAs ?? name, localBranch: local });
    return {};
  }
  if (name === plan.branch) return { refusal: "this did not grow from that branch, so push it under another name" };
  const other = await commits.keepApart(commit, subject, local, name);
  return other ? { other } : { refusal: "there is no new commit to push" };
}
