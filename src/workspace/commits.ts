// Turning the work tree into commits inside the sandbox, and bringing them outside.

import { isAncestor } from "../git/remote.js";
import { type GitStatus, listPaths, readStatus } from "../git/status.js";
import { hidesAgentWork } from "./agent-commits.js";
import { commitMessage, signOffAgentCommits } from "./commit-message.js";
import type { Hooks } from "./hooks.js";
import { type PreexistingChanges, preexistingTest } from "./preexisting-changes.js";
import { unwindSubmodules } from "./remaining-work.js";
import { commitWithoutSecrets, importCommit, type WithheldFile } from "./secrets.js";
import { stageAgentChanges } from "./staging.js";
import { tipOf } from "./state.js";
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
    if (!(await stageAgentChanges(this.workspace, this.preexisting, status))) return status.head;
    const input = commitMessage(this.workspace, subject);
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

  private async holdsPreexisting(head: string): Promise<boolean> {
    const log = ["log", "--first-parent", "-m", "--format=", "--name-status", "--no-renames", "-z"];
    const fields = await listPaths(this.workspace.sandboxGit, [...log, `${this.tip}..${head}`]);
    const isPreexisting = preexistingTest(this.preexisting);
    return fields.some((path, index) => index % 2 === 1 && isPreexisting(path, fields[index - 1]?.trim() !== "A"));
  }

  /**
   * Makes `head` the tip of the work. If the agent rewrote what was pushed, or a commit holds a secret, an earlier
   * step's change or another's name, the tree is committed afresh on the tip. So there is never a reason to force-push.
   */
  async adopt(made: string, subject: string, agentCommitted: boolean): Promise<void> {
    const { sandboxGit } = this.workspace;
    const { journal } = this.workspace.run;
    if (made === this.tip) return;
    const head = agentCommitted ? await signOffAgentCommits(this.workspace, this.tip, made) : made;
    if (agentCommitted) journal.save("workspace", { unhooked: true });
    const suspect = agentCommitted || this.hooks !== undefined;
    const sound = !suspect || ((await isAncestor(sandboxGit, this.tip, head)) && !(await this.holdsPreexisting(head)));
    const leaks = sound ? await importCommit(this.workspace, head, [this.tip]) : undefined;
    const disguised = leaks && suspect && (await hidesAgentWork(this.workspace.run, this.tip, head));
    if (leaks?.length === 0 && !disguised) return journal.save("workspace", { tip: head });
    const parents = [this.tip, ...(leaks ? await this.mergedInto(head) : [])];
    await sandboxGit(["reset", "--quiet", "--soft", this.tip]);
    await stageAgentChanges(this.workspace, this.preexisting, await readStatus(sandboxGit));
    const { commit = this.tip, withheld } = await commitWithoutSecrets(
      this.workspace,
      parents,
      commitMessage(this.workspace, subject),
    );
    await sandboxGit(["reset", "--quiet", "--soft", commit]);
    journal.save("workspace", { tip: commit, unhooked: true, secrets: withheld });
    if (leaks?.length && agentCommitted)
      journal.note("The agent's own commits were made into one, because one of them held a secret.");
  }

  /** The remote's commits that the agent merged. Without them as parents, their changes would show as the agent's. */
  private async mergedInto(head: string): Promise<string[]> {
    const { sandboxGit } = this.workspace;
    const edges = await sandboxGit(["rev-list", "--boundary", head, "--not", this.tip, "--remotes"]);
    const newest = await sandboxGit(["merge-base", "--independent", this.tip, ...(edges.match(/(?<=^-)\w+/gm) ?? [])]);
    return newest.split("\n").filter((commit) => commit !== this.tip);
  }

  /** Brings commits outside that the action itself made, on a commit that the outside has. */
  async adoptRebased(tip: string, onto: string): Promise<void> {
    const leaks = await importCommit(this.workspace, tip, [onto]);
    if (leaks?.length !== 0) throw new Error("The rebased commits hold a secret, or an object that git refuses.");
    this.workspace.run.journal.save("workspace", { tip, onto, unhooked: true });
  }

  /** A checkpoint. It waits for a later one while the agent is in a merge, or is looking at another commit. */
  async checkpoint(subject: string): Promise<void> {
    const { sandboxGit } = this.workspace;
    const { plan } = this.workspace.run;
    await unwindSubmodules(this.workspace);
    const status = await readStatus(sandboxGit);
    if (status.entries.some((entry) => entry.kind === "conflicted")) return;
    if (status.branch !== plan.branch && !(await isAncestor(sandboxGit, this.tip, status.head))) return;
    await this.adopt(await this.commitHere(status, subject, true), subject, status.head !== this.tip);
  }

  /** A commit of the work tree as it is now, made beside the agent's index and branch. None if `previous` has it all. */
  async draft(previous: string): Promise<{ commit?: string; withheld: WithheldFile[] }> {
    const { sandboxGit, script } = this.workspace;
    const { folders } = this.workspace.run;
    const env = { GIT_INDEX_FILE: `${folders.agent}/draft-index` };
    await script('cp -p .git/index "$GIT_INDEX_FILE"', [], { env });
    await stageAgentChanges(this.workspace, this.preexisting, await readStatus(sandboxGit, [], env), env);
    const parents = [...new Set([previous, this.tip])];
    const options = { env, scanned: parents };
    return commitWithoutSecrets(this.workspace, parents, "Save work in progress [skip ci]", options);
  }
}
