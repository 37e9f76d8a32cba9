// The checks that decide "ready": the hooks and `verify-command`, on exactly the commit that is pushed.

import { FROM_STDIN, pathList, readStatus } from "../git/status.js";
import { isDraft } from "../github/thread.js";
import { clipMiddle } from "../lib/format.js";
import { log } from "../lib/log.js";
import type { Commits } from "./commits.js";
import { type StartingPoint, tidyAfterCheck } from "./entry.js";
import type { Hooks } from "./hooks.js";
import { preexistingTest } from "./preexisting-changes.js";
import { withheldForSecrets } from "./secrets.js";
import { type CheckResult, isContinued } from "./state.js";
import type { Workspace } from "./workspace.js";

const KEPT_OUTPUT = 8000;

export class Checks {
  constructor(
    private readonly workspace: Workspace,
    private readonly found: StartingPoint,
    private readonly commits: Commits,
    private readonly hooks?: Hooks,
  ) {}

  private async verify(): Promise<CheckResult> {
    const name = this.workspace.run.config["verify-command"];
    const { code, output } = await log.group("Run verify-command", async () => {
      // As in a `run:` step, any failing line fails the whole.
      const result = await this.workspace.checkShell(`set -eo pipefail\n${name}`);
      log.info(`${result.output}\nExit code ${result.code}`);
      return result;
    });
    await this.workspace.sandbox.sweep();
    return { name, hook: false, passed: code === 0, output };
  }

  /** A check that rewrites files, as a formatter does, has not passed on what was committed. So it runs again on the result. */
  private async onStableTree(check: () => Promise<CheckResult>): Promise<CheckResult> {
    const { workspace, found, commits } = this;
    let result = await check();
    if (!(await tidyAfterCheck(workspace, found))) return result;
    // What a check was cut off in the middle of is not worth keeping.
    if (!workspace.run.signal.aborted) {
      const subject = "Apply the changes that the checks made";
      await commits.adopt(
        await commits.commitHere(await readStatus(workspace.sandboxGit), subject, false),
        subject,
        false,
      );
      result = await check();
      if (!(await tidyAfterCheck(workspace, found))) return result;
    }
    await this.discardChanges();
    return {
      ...result,
      passed: false,
      output: `${result.output}\nThe command changes tracked files each time it runs.`,
    };
  }

  private async checkHooks(hooks: Hooks): Promise<CheckResult> {
    const { sandboxGit } = this.workspace;
    const { journal, plan } = this.workspace.run;
    const { subjectRefused, unhooked, onto } = journal.workspace;
    // An earlier run may have left a draft because the hook refused its commits.
    const inherited = isContinued(plan) && (!plan.pull || isDraft(plan.pull));
    if (!unhooked && !inherited) return subjectRefused ?? { name: "git", hook: true, passed: true, output: "" };
    const mergeBase = inherited ? await sandboxGit.attempt(["merge-base", plan.trusted, this.commits.tip]) : undefined;
    // What a person pushed to their own branch meanwhile is not for the agent to answer for.
    const from = mergeBase?.stdout.trim() || (plan.route !== "own" && onto) || plan.start;
    const result = await this.onStableTree(() => hooks.recheck(from, this.commits.tip));
    return result.passed ? (subjectRefused ?? result) : result;
  }

  private async discardChanges(): Promise<void> {
    const { sandboxGit } = this.workspace;
    const isPreexisting = preexistingTest(this.found.preexisting);
    const changed = (await readStatus(sandboxGit)).entries.filter(
      (entry) => entry.kind === "tracked" && !isPreexisting(entry.path, entry.committed),
    );
    const input = pathList(changed.map((entry) => entry.path));
    if (changed.length > 0) await sandboxGit(["restore", "--staged", "--worktree", ...FROM_STDIN], { input });
  }

  /** Runs every check on the tip, and records the results unless the end of the run cut them short. */
  async run(): Promise<CheckResult[]> {
    const { journal, config, signal } = this.workspace.run;
    const results: CheckResult[] = [];
    // The work tree then differs from the commit, so no result would be true of what is pushed.
    if (withheldForSecrets(journal).length > 0) {
      journal.save("workspace", { checks: undefined });
      return results;
    }
    if (this.hooks?.areChecks) results.push(await this.checkHooks(this.hooks));
    if (config["verify-command"]) results.push(await this.onStableTree(() => this.verify()));
    for (const result of results) result.output = clipMiddle(result.output.trim(), KEPT_OUTPUT);
    if (!signal.aborted) journal.save("workspace", { checks: { commit: this.commits.tip, results } });
    return results;
  }

  /** Finds out whether a failing `verify-command` failed before the change too. */
  async compareWithStart(): Promise<void> {
    const { sandboxGit } = this.workspace;
    const { plan, journal, signal } = this.workspace.run;
    const failed = journal.workspace.checks?.results.find((check) => !check.hook && !check.passed);
    if (!failed || (await sandboxGit.attempt(["switch", "--quiet", "--detach", plan.start])).code !== 0) return;
    const before = await this.verify();
    if (await tidyAfterCheck(this.workspace, this.found)) await this.discardChanges();
    await sandboxGit(["switch", "--quiet", plan.branch]);
    failed.failedBefore = !before.passed && !signal.aborted;
    journal.save("workspace");
  }
}
