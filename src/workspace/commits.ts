// Turning the work tree into commits inside the sandbox, and bringing them outside.

import { DETACHED, type GitStatus, readStatus } from "../git/status.js";
import { commitMessage, mergeSubject } from "./commit-message.js";
import type { Hooks } from "./hooks.js";
import { advanceRunsBranch, commitAt, isRunsWork, newBaseUnder } from "./lineage.js";
import { keepOnOtherBranch } from "./other-branches.js";
import type { PreexistingChanges } from "./preexisting-changes.js";
import { makePushable } from "./pushable.js";
import { commitWithoutSecrets, importCommit, type WithheldFile } from "./secrets.js";
import { stageAgentChanges } from "./staging.js";
import { type OtherBranch, tipOf } from "./state.js";
import { unwindSubmodules } from "./submodules.js";
import type { Workspace } from "./workspace.js";

export class Commits {
  constructor(
    private readonly workspace: Workspace,
    private readonly preexisting: PreexistingChanges,
    private readonly hooks?: Hooks,
  ) {}

  get tip(): string {
    return tipOf(this.workspace.run);
  }

  /** Stages what a hook changed in tracked files and did not add. Returns whether there is anything to commit. */
  private async stageRewrites(): Promise<boolean> {
    const status = await readStatus(this.workspace.sandboxGit);
    return stageAgentChanges(this.workspace, this.preexisting, {
      ...status,
      entries: status.entries.filter((entry) => entry.kind !== "untracked"),
    });
  }

  /** Commits the work tree on whatever HEAD is, and returns the new HEAD. A failing hook never loses the commit. */
  async commitHere(status: GitStatus, subject: string, withHooks: boolean): Promise<string> {
    const { script, sandboxGit } = this.workspace;
    const { journal, signal } = this.workspace.run;
    // Withheld files are staged again, so `adopt` finds those that still hold a secret.
    if (journal.workspace.secrets) journal.save("workspace", { secrets: undefined });
    const staged = await stageAgentChanges(this.workspace, this.preexisting, status);
    // A merge is a change even if no file differs.
    const merged = await commitAt(this.workspace, "MERGE_HEAD");
    if (!staged && !merged) return status.head;
    const isUnnamedMerge = merged && subject !== journal.agent.outcome.commit;
    const input = commitMessage(
      this.workspace,
      isUnnamedMerge ? await mergeSubject(this.workspace, merged, status.branch) : subject,
    );
    if (withHooks && this.hooks && !signal.aborted) {
      const failure = await this.hooks.commit(input);
      // A hook that was cut off leaves git's lock, and maybe half a file.
      if (signal.aborted) await script("rm -f .git/*.lock", []);
      const rewritten = !signal.aborted && (await this.stageRewrites());
      if (!failure) {
        if (rewritten) await sandboxGit(["commit", "--quiet", "--amend", "--no-edit", "--allow-empty"]);
        return sandboxGit(["rev-parse", "HEAD"]);
      }
      if (failure.name === "commit-msg" && !signal.aborted) journal.save("workspace", { subjectRefused: failure });
    }
    if (this.hooks) journal.save("workspace", { unhooked: true });
    return (await script("git commit --quiet --allow-empty --file=- >&2 && git rev-parse HEAD", [], { input })).trim();
  }

  /** Makes `head` the tip of the work, or a commit in its place if it cannot be pushed as it is. */
  async adopt(head: string, subject: string, agentCommitted: boolean, name = this.workspace.run.plan.branch) {
    const { workspace, preexisting, tip: onto } = this;
    const { journal } = workspace.run;
    if (head === onto) return;
    const suspect = agentCommitted || this.hooks !== undefined;
    const work = { head, name, onto, scanned: [onto], subject: commitMessage(this.workspace, subject), suspect };
    const { commit: tip, secrets } = await makePushable(workspace, preexisting, work);
    const merged = agentCommitted ? { mergedBase: await newBaseUnder(workspace, tip) } : {};
    if (agentCommitted || tip !== head) journal.save("workspace", { unhooked: true });
    journal.save("workspace", { tip, localBranch: name, ...merged, ...(secrets && { secrets }) });
    await advanceRunsBranch(workspace, name);
  }

  /** Records work that did not grow from the run's branch. `name` is what the agent pushed it as, if it did. */
  keepApart(head: string, subject: string, local: string, name?: string): Promise<OtherBranch | undefined> {
    return keepOnOtherBranch(this.workspace, this.preexisting, {
      head,
      subject: commitMessage(this.workspace, subject),
      local,
      name,
    });
  }

  /** Brings commits outside that the action itself made, on a commit that the outside has. */
  async adoptRebased(tip: string, onto: string): Promise<void> {
    const leaks = await importCommit(this.workspace, tip, [onto]);
    if (leaks?.length !== 0) throw new Error("The rebased commits hold a secret, or an object that git refuses.");
    this.workspace.run.journal.save("workspace", { tip, onto, unhooked: true });
  }

  /** A checkpoint. It waits for a later one while the agent is in a merge or a rebase, or on another branch. */
  async checkpoint(subject: string): Promise<void> {
    const { sandboxGit } = this.workspace;
    const { plan } = this.workspace.run;
    await unwindSubmodules(this.workspace);
    const status = await readStatus(sandboxGit);
    if (status.entries.some((entry) => entry.kind === "conflicted")) return;
    // Until the agent has finished, it may yet push a branch of its own beside an open pull request's.
    if (status.branch === DETACHED || (plan.pull && status.branch !== plan.branch)) return;
    if (!(await isRunsWork(this.workspace, status.head, status.branch))) return;
    await this.adopt(await this.commitHere(status, subject, true), subject, status.head !== this.tip, status.branch);
  }

  /** A commit of the work tree as it is now, made beside the agent's index and branch. None if `previous` has it all. */
  async draft(previous: string): Promise<{ commit?: string; withheld: WithheldFile[] }> {
    const { sandboxGit, script } = this.workspace;
    const { folders } = this.workspace.run;
    const env = { GIT_INDEX_FILE: `${folders.agent}/draft-index` };
    await script('cp -p .git/index "$GIT_INDEX_FILE"', [], { env });
    await stageAgentChanges(this.workspace, this.preexisting, await readStatus(sandboxGit, [], env), env);
    const parents = [...new Set([previous, this.tip])];
    const options = { env, scanned: parents, before: this.tip };
    return commitWithoutSecrets(this.workspace, parents, "Save work in progress [skip ci]", options);
  }
}
