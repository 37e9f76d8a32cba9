import { TOKEN_EXPIRED } from "../github/token.js";
import { serially } from "../lib/async.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import type { PushRequest } from "../workspace/commits.js";
import { otherBranches } from "../workspace/lineage.js";
import { nameSlug } from "../workspace/other-branches.js";
import { isContinued, tipOf } from "../workspace/state.js";
import type { Worktree } from "../workspace/worktree.js";
import { pushOtherBranch } from "./other-pulls.js";
import { openPull, setDraft } from "./pull-request.js";
import { actualBranchName, type PushOutcome, pushBranch, pushedHead } from "./push.js";
import { openTodos } from "./state.js";

export const wipBranch = ({ journal, job }: RunContext, runId = job.runId) => `${journal.run.plan?.prefix}wip-${runId}`;

/** The run's wip branch, and those for the agent's other branches. */
export const wipBranchesAmong = (names: Iterable<string>, wip: string) =>
  [...new Set(names)].filter((name) => `${name}-`.startsWith(`${wip}-`));

/** Todos that are completed within this time share a push. Each push may start CI, and the last would queue behind them. */
const LEAST_GAP_MS = 1000;

const postponed = (why: unknown) => void log.info(`A checkpoint could not be pushed yet: ${messageOf(why)}`);

/** Gets the work onto the remote while the agent goes on. A failure here is made good by the final delivery. */
export class Checkpoints {
  private readonly pushing = serially();
  private readonly opening = serially();
  private pullRefused = false;
  private stopped = false;
  private gap?: NodeJS.Timeout;
  private isPushDue = false;

  constructor(
    private readonly run: PlannedRun,
    private readonly worktree: Worktree,
    private readonly onPullOpened: () => void,
  ) {}

  private noted(outcome: PushOutcome): PushOutcome {
    if ("reason" in outcome) postponed(outcome.reason);
    if (outcome.kind === "expired") this.run.end(TOKEN_EXPIRED);
    return outcome;
  }

  private async pushWip(): Promise<void> {
    const { run } = this;
    const branch = wipBranch(run);
    const saved = pushedHead(run, branch) ?? pushedHead(run, run.plan.branch);
    const commit = await this.worktree.draft(saved?.local ?? run.plan.start);
    if (commit) this.noted(await pushBranch(run, branch, { local: commit }));
  }

  private async pushOtherWip(): Promise<void> {
    const { run } = this;
    const branchFor = (name: string) => `${wipBranch(run)}-${nameSlug(name)}`;
    for (const { name, commit, from } of await this.worktree.draftOthers(
      (name) => pushedHead(run, branchFor(name))?.local,
    ))
      this.noted(await pushBranch(run, branchFor(name), { local: commit, origin: from }));
  }

  private async openDraft(branch: string): Promise<void> {
    if (this.run.journal.delivery.pull || this.pullRefused || this.stopped) return;
    try {
      await openPull(this.run, branch, true);
      this.onPullOpened();
    } catch (error) {
      this.pullRefused = true;
      log.info(`The draft pull request could not be opened yet: ${messageOf(error)}`);
    }
  }

  private async pushTip(): Promise<string | undefined> {
    const { run } = this;
    if (tipOf(run) === run.plan.start) return undefined;
    // Unchecked work must never sit in a pull request that says it is ready.
    if (run.plan.route === "own" && (await setDraft(run, true).then(() => true, postponed))) {
      const left = pushedHead(run, run.plan.branch)?.remote ?? (isContinued(run.plan) ? run.plan.start : undefined);
      const outcome = this.noted(await pushBranch(run, run.plan.branch, { mustHave: left }));
      if (outcome.kind === "pushed") return outcome.branch;
      if (outcome.kind === "expired" || outcome.kind === "empty") return undefined;
    }
    await this.pushWip();
    return undefined;
  }

  private inBackground<T>(task: () => Promise<T>): Promise<T | undefined> {
    return this.pushing(async () => (this.stopped ? undefined : task())).catch(postponed);
  }

  /** Pushes the newest commit of each branch, and opens the draft pull request. */
  async push(): Promise<void> {
    this.isPushDue = false;
    const branch = await this.inBackground(() => this.pushTip());
    const others = otherBranches(this.run.journal).map((other) =>
      this.inBackground(async () => this.noted(await pushOtherBranch(this.run, other))),
    );
    await Promise.all([branch && this.opening(() => this.openDraft(branch)), ...others]);
  }

  pushCompletedTodo(): void {
    if (this.gap && openTodos(this.run.journal.agent).length > 0) this.isPushDue = true;
    else void this.push();
    this.gap ??= setTimeout(() => {
      this.gap = undefined;
      if (this.isPushDue) void this.push();
      void this.inBackground(() => this.pushOtherWip());
    }, LEAST_GAP_MS).unref();
  }

  /** The agent's own `git push`. Returns the branch that now has the commit, or why none has. */
  async pushForAgent(request: PushRequest): Promise<{ branch: string } | { refusal: string }> {
    const { run } = this;
    if (this.worktree.isBusy()) return { refusal: "a hook or a check cannot push" };
    const taken = await this.worktree.takePush(request);
    if ("refusal" in taken) return taken;
    const { other } = taken;
    await this.push();
    const wanted = other?.branch ?? run.plan.branch;
    if (pushedHead(run, wanted)?.local === (other?.commit ?? tipOf(run)))
      return { branch: actualBranchName(run.journal, wanted) };
    if (!other && tipOf(run) === run.plan.start) return { refusal: "there is no new commit to push" };
    const refusal = "not yet: the action has your commit and delivers it when you have finished, so do not try again";
    return { refusal };
  }

  /** For the agent's `gh pr create`. Skipped while a hook or a check runs: it holds the work tree, so this would deadlock. */
  async commitAndPush(): Promise<void> {
    if (!this.worktree.isBusy()) await this.worktree.checkpoint().then(() => this.push());
  }

  /** Saves what is not committed yet, too. */
  saveWip(): void {
    void this.inBackground(() => this.pushWip());
    void this.inBackground(() => this.pushOtherWip());
  }

  /** Drops what has not begun, and waits for what has. */
  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all([this.pushing(async () => {}), this.opening(async () => {})]);
  }
}
