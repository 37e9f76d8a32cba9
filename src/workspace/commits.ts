// Turning the work tree into commits inside the sandbox, and bringing them outside.

import { isAncestor } from "../git/remote.js";
import { type GitStatus, listPaths, readStatus } from "../git/status.js";
import { oneLine } from "../lib/format.js";
import { log } from "../lib/log.js";
import { redact } from "../lib/redact.js";
import type { Hooks } from "./hooks.js";
import { type PreexistingChanges, preexistingTest } from "./preexisting-changes.js";
import { unwindSubmodules } from "./remaining-work.js";
import { stageAgentChanges } from "./staging.js";
import type { Workspace } from "./workspace.js";

/** `#2` in a todo is not issue 2. */
const asSubject = (text: string) =>
  oneLine(
    redact(text)
      .replace(/(?<!\w)(?:#|GH-)(?=\d)/g, "no. ")
      .replace(/^#+/, ""),
    100,
  ) || "Update files";

export class Commits {
  constructor(
    private readonly inside: Workspace,
    private readonly dirt: PreexistingChanges,
    private readonly hooks?: Hooks,
  ) {}

  get tip(): string {
    return this.inside.journal.state.tip ?? this.inside.plan.start;
  }

  /** Stages what a hook changed in tracked files and did not add. Returns whether there is anything to commit. */
  private async stageRewrites(): Promise<boolean> {
    const status = await readStatus(this.inside.sandboxGit);
    return stageAgentChanges(this.inside, this.dirt, {
      ...status,
      entries: status.entries.filter((entry) => entry.kind !== "untracked"),
    });
  }

  /** Commits the work tree on whatever HEAD is, and returns the new HEAD. A failing hook never loses the commit. */
  async commitHere(status: GitStatus, subject: string, withHooks: boolean): Promise<string> {
    if (!(await stageAgentChanges(this.inside, this.dirt, status))) return status.head;
    const { script, sandboxGit: git, journal, signal } = this.inside;
    const input = asSubject(subject);
    if (withHooks && this.hooks && !signal.aborted) {
      const failure = await this.hooks.commit(input);
      // A hook that was cut off leaves git's lock, and maybe half a file.
      if (signal.aborted) await script("rm -f .git/*.lock", []);
      const rewritten = !signal.aborted && (await this.stageRewrites());
      if (!failure) {
        if (rewritten) await git(["commit", "--quiet", "--amend", "--no-edit", "--allow-empty"]);
        return git(["rev-parse", "HEAD"]);
      }
      if (failure.name === "commit-msg" && !signal.aborted) journal.save({ subjectRefused: failure });
    }
    if (this.hooks) journal.save({ unhooked: true });
    return (await script("git commit --quiet --allow-empty --file=- >&2 && git rev-parse HEAD", [], { input })).trim();
  }

  private async holdsDirt(head: string): Promise<boolean> {
    const log = [
      "log",
      "--first-parent",
      "-m",
      "--format=",
      "--name-status",
      "--no-renames",
      "-z",
      `${this.tip}..${head}`,
    ];
    const fields = await listPaths(this.inside.sandboxGit, log);
    const isDirt = preexistingTest(this.dirt);
    return fields.some((path, index) => index % 2 === 1 && isDirt(path, fields[index - 1]?.trim() !== "A"));
  }

  /** Copies commits to the outside repository, where git checks every object. */
  private async import(commit: string, known: string[]): Promise<boolean> {
    const { sandboxGit: git, hostGit: outside, plan } = this.inside;
    const revisions = [commit, ...[...known, plan.start, plan.trusted].map((sha) => `^${sha}`)];
    const pack = await git.attempt(["pack-objects", "--quiet", "--revs", "--stdout"], {
      input: `${revisions.join("\n")}\n`,
    });
    const imported =
      pack.code === 0 ? await outside.attempt(["index-pack", "--strict", "--stdin"], { input: pack.bytes }) : pack;
    if (imported.code !== 0) log.info(`A commit could not be imported: ${imported.stderr.trim()}`);
    return imported.code === 0;
  }

  /**
   * Makes `head` the tip of the work. If the agent rewrote what was pushed, or committed dirt, its tree is committed
   * afresh on the tip, so that there is never a reason to force-push.
   */
  async adopt(head: string, subject: string, agentCommitted: boolean): Promise<void> {
    const { sandboxGit: git, journal } = this.inside;
    if (head === this.tip) return;
    if (agentCommitted) journal.save({ unhooked: true });
    const suspect = agentCommitted || this.hooks !== undefined;
    const sound = !suspect || ((await isAncestor(git, this.tip, head)) && !(await this.holdsDirt(head)));
    if (sound && (await this.import(head, [this.tip]))) return journal.save({ tip: head });
    await git(["reset", "--quiet", "--soft", this.tip]);
    const tip = await this.commitHere(await readStatus(git), subject, false);
    if (tip === this.tip) return;
    if (!(await this.import(tip, [this.tip]))) throw new Error("git refuses an object in the agent's commit.");
    journal.save({ tip });
  }

  /** Brings commits outside that the action itself made, on a commit that the outside has. */
  async importRebased(tip: string, onto: string): Promise<void> {
    if (!(await this.import(tip, [onto]))) throw new Error("git refuses an object in the rebased commits.");
  }

  /** A checkpoint. It waits for a later one while the agent is in a merge, or is looking at another commit. */
  async checkpoint(subject: string): Promise<void> {
    const { sandboxGit: git, plan } = this.inside;
    await unwindSubmodules(this.inside);
    const status = await readStatus(git);
    if (status.entries.some((entry) => entry.kind === "conflicted")) return;
    if (status.branch !== plan.branch && !(await isAncestor(git, this.tip, status.head))) return;
    await this.adopt(await this.commitHere(status, subject, true), subject, status.head !== this.tip);
  }

  /** A commit of the work tree as it is now, made beside the agent's index and branch. Nothing if `previous` has it all. */
  async draft(previous: string): Promise<string | undefined> {
    const { sandboxGit: git, script, hostGit: outside, folders } = this.inside;
    const env = { GIT_INDEX_FILE: `${folders.agent}/draft-index` };
    await script('cp -p .git/index "$GIT_INDEX_FILE"', [], { env });
    await stageAgentChanges(this.inside, this.dirt, await readStatus(git, [], env), env);
    const tree = await git(["write-tree"], { env });
    if (tree === (await outside(["rev-parse", `${previous}^{tree}`]))) return undefined;
    const parents = [...new Set([previous, this.tip])].flatMap((parent) => ["-p", parent]);
    const commit = await git(["commit-tree", tree, ...parents, "-m", "Save work in progress [skip ci]"]);
    return (await this.import(commit, [previous, this.tip])) ? commit : undefined;
  }
}
