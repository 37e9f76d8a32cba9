// The checks that decide "ready": the hooks and `verify-command`, on exactly the commit that is pushed.

import { readStatus } from "../git/status.js";
import { isDraft } from "../github/thread.js";
import { clipMiddle } from "../lib/format.js";
import { discardAfterCheck, rewritesOf } from "./check-leftovers.js";
import type { Commits } from "./commits.js";
import type { StartingPoint } from "./entry.js";
import type { Hooks } from "./hooks.js";
import { withheldForSecrets } from "./secrets.js";
import { type CheckResult, isContinued } from "./state.js";
import { KEPT_OUTPUT, settled, type Verdict, type Verifier } from "./verify.js";
import type { Workspace } from "./workspace.js";

export class Checks {
  constructor(
    private readonly workspace: Workspace,
    private readonly found: StartingPoint,
    private readonly commits: Commits,
    private readonly verifier: Verifier,
    private readonly hooks?: Hooks,
  ) {}

  /** A check that rewrites files, as a formatter does, has not passed on what was committed. So it runs again on the result. */
  private async onStableTree(check: () => Promise<Verdict>): Promise<CheckResult> {
    const { workspace, commits } = this;
    const first = await check();
    // What a check was cut off in the middle of is not worth keeping.
    if (!first.rewrites || workspace.run.signal.aborted) return settled(first);
    const applied = await workspace.sandboxGit.attempt(["apply", "--whitespace=nowarn"], { input: first.rewrites });
    if (applied.code !== 0) return settled(first);
    const subject = "Apply the changes that the checks made";
    await commits.adopt(
      await commits.commitHere(await readStatus(workspace.sandboxGit), subject, false),
      subject,
      false,
    );
    return settled(await check(), "The command changes tracked files each time it runs.");
  }

  /** The commit under all that the agent answers for. With `inherited`, that includes what earlier runs pushed. */
  private async workBase(inherited: boolean): Promise<string> {
    const { journal, plan } = this.workspace.run;
    const mergeBase = inherited
      ? await this.workspace.sandboxGit.attempt(["merge-base", plan.trusted, this.commits.tip])
      : undefined;
    // What a person pushed to their own branch meanwhile is not for the agent to answer for.
    return mergeBase?.stdout.trim() || (plan.route !== "own" && journal.workspace.onto) || plan.start;
  }

  private async checkHooks(hooks: Hooks): Promise<CheckResult> {
    const { workspace, found } = this;
    const { journal, plan } = workspace.run;
    const { subjectRefused, unhooked } = journal.workspace;
    // An earlier run may have left a draft because the hook refused its commits.
    const inherited = isContinued(plan) && (!plan.pull || isDraft(plan.pull));
    if (!unhooked && !inherited) return subjectRefused ?? { name: "git", hook: true, passed: true, output: "" };
    const from = await this.workBase(inherited);
    const result = await this.onStableTree(async () => {
      const checked = await hooks.recheck(from, this.commits.tip);
      const rewrites = await rewritesOf(workspace, found);
      await discardAfterCheck(workspace, found);
      return { ...checked, rewrites };
    });
    return result.passed ? (subjectRefused ?? result) : result;
  }

  /** Runs every check on the tip, and records the results unless the end of the run cut them short. */
  async run(): Promise<CheckResult[]> {
    const { journal, config, signal, plan } = this.workspace.run;
    const results: CheckResult[] = [];
    // The commit then lacks part of the work, so a result would mislead.
    if (withheldForSecrets(journal).length > 0) {
      journal.save("workspace", { checks: undefined });
      return results;
    }
    if (this.hooks?.areChecks) results.push(await this.checkHooks(this.hooks));
    if (config["verify-command"]) {
      const base = await this.workBase(isContinued(plan));
      results.push(await this.onStableTree(() => this.verifier.check({ commit: this.commits.tip, base })));
    }
    for (const result of results) result.output = clipMiddle(result.output.trim(), KEPT_OUTPUT);
    if (!signal.aborted) journal.save("workspace", { checks: { commit: this.commits.tip, results } });
    return results;
  }
}
