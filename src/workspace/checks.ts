// The checks that decide "ready": the hooks and `verify-command`, on exactly the commit that is pushed.
import { log } from "../edges/log.js";
import { clipMiddle } from "../text/format.js";
import type { Check } from "../values/work.js";
import type { Commits } from "./commits.js";
import { dirtTest } from "./dirt.js";
import { type Found, tidyAfterCheck } from "./entry.js";
import type { Hooks } from "./hooks.js";
import type { Inside } from "./inside.js";
import { FROM_STDIN, pathList, readStatus } from "./status.js";

const KEPT_OUTPUT = 8000;

export class Checks {
  constructor(
    private readonly inside: Inside,
    private readonly found: Found,
    private readonly commits: Commits,
    private readonly hooks?: Hooks,
  ) {}

  private async verify(): Promise<Check> {
    const name = this.inside.config["verify-command"];
    const { code, output } = await log.group("Run verify-command", async () => {
      // As in a `run:` step, any failing line fails the whole.
      const result = await this.inside.shell(`set -eo pipefail\n${name}`);
      log.info(`${result.output}\nExit code ${result.code}`);
      return result;
    });
    await this.inside.sandbox.sweep();
    return { name, hook: false, passed: code === 0, output };
  }

  /** A check that rewrites files, as a formatter does, has not passed on what was committed. So it runs again on the result. */
  private async onStableTree(check: () => Promise<Check>): Promise<Check> {
    let result = await check();
    if (!(await tidyAfterCheck(this.inside, this.found))) return result;
    const subject = "Apply the changes that the checks made";
    const head = await this.commits.commitHere(await readStatus(this.inside.git), subject, false);
    await this.commits.adopt(head, subject, false);
    result = await check();
    if (!(await tidyAfterCheck(this.inside, this.found))) return result;
    await this.discardChanges();
    return {
      ...result,
      passed: false,
      output: `${result.output}\nThe command changes tracked files each time it runs.`,
    };
  }

  private async discardChanges(): Promise<void> {
    const { git } = this.inside;
    const isDirt = dirtTest(this.found.dirt);
    const changed = (await readStatus(git)).entries.filter(
      (entry) => entry.kind === "tracked" && !isDirt(entry.path, entry.committed),
    );
    const input = pathList(changed.map((entry) => entry.path));
    if (changed.length > 0) await git(["restore", "--staged", "--worktree", ...FROM_STDIN], { input });
  }

  /** Runs every check on the tip, and records the results unless `signal` cut them short. */
  async run(signal: AbortSignal): Promise<Check[]> {
    const { journal, config } = this.inside;
    const { hooks } = this;
    const results: Check[] = [];
    if (hooks) {
      const failure = journal.state.hookFailure;
      const recheck = () => this.onStableTree(() => hooks.recheck(this.commits.tip));
      results.push(
        !failure
          ? { name: "git", hook: true, passed: true, output: "" }
          : failure.name === "commit-msg"
            ? failure
            : await recheck(),
      );
    }
    if (config["verify-command"] && !signal.aborted) results.push(await this.onStableTree(() => this.verify()));
    for (const result of results) result.output = clipMiddle(result.output.trim(), KEPT_OUTPUT);
    if (!signal.aborted) journal.save({ checks: { commit: this.commits.tip, results } });
    return results;
  }

  /** Finds out whether a failing `verify-command` failed before the change too. */
  async compareWithStart(signal: AbortSignal): Promise<void> {
    const { git, plan, journal } = this.inside;
    const failed = journal.state.checks?.results.find((check) => !check.hook && !check.passed);
    if (!failed || (await git.attempt(["switch", "--quiet", "--detach", plan.start])).code !== 0) return;
    const before = await this.verify();
    if (await tidyAfterCheck(this.inside, this.found)) await this.discardChanges();
    await git(["switch", "--quiet", plan.branch]);
    failed.failedBefore = !before.passed && !signal.aborted;
    journal.save();
  }
}
