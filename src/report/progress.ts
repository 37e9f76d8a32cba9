import { checklist } from "../delivery/status-text.js";
import { statusOf } from "../github/client.js";
import { reactTo } from "../github/posts.js";
import { messageOf } from "../lib/errors.js";
import { paragraphs } from "../lib/format.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import type { RunContext } from "../run/context.js";
import { cannotComment, withRecord, writeComment } from "./comment.js";
import { headingFor } from "./result.js";

// A burst of 20 edits and one more every 20 s make 200 in an hour.
const BURST = 20;
const REFILL_MS = 20_000;
const LEAST_GAP_MS = 2000;

/** Says how long an edit must wait, so that the edits leave the repository's API budget to others. */
export class EditBudget {
  private spentUntil = Number.NEGATIVE_INFINITY;
  private last = Number.NEGATIVE_INFINITY;

  waitAt(now: number): number {
    return Math.max(0, this.last + LEAST_GAP_MS - now, this.spentUntil - (BURST - 1) * REFILL_MS - now);
  }

  spendAt(now: number): void {
    this.last = now;
    this.spentUntil = Math.max(this.spentUntil, now) + REFILL_MS;
  }
}

function cookingText(run: RunContext, doing?: string): string {
  const { agent } = run.journal;
  const { model } = run.journal.run;
  const { pull } = run.journal.delivery;
  const facts = [
    model && `**Model:** ${code(model)}`,
    pull && `**Pull request:** [#${pull.number}](${pull.url})`,
    `[View Job](${run.job.runUrl})`,
  ];
  const text = paragraphs(
    headingFor(run.task, "🍳 I'm cooking..."),
    checklist(agent.todos, true),
    doing,
    facts.filter(Boolean).join(" · "),
  );
  return withRecord(run, { outcome: "cooking" }, text);
}

/** The comment while the agent works. */
export class Progress {
  private readonly budget = new EditBudget();
  private shown = "";
  private doing?: string;
  private timer?: NodeJS.Timeout;
  private writing: Promise<unknown> = Promise.resolve();
  private live = false;

  constructor(private readonly run: RunContext) {}

  /** Posts the comment, and throws if whoever asked could never see the result. An automatic review stays silent. */
  async acknowledge(): Promise<void> {
    const { kind, replyTo, source } = this.run.task;
    if (kind === "automatic" || !replyTo) return;
    this.live = true;
    this.shown = cookingText(this.run);
    const posting = writeComment(this.run, this.shown);
    this.writing = posting.catch(() => {});
    if (kind !== "direct" && source)
      reactTo(this.run, source).catch((error) => log.debug(`No reaction: ${messageOf(error)}`));
    await posting.catch((error) => {
      const problem = cannotComment(error);
      if (kind !== "direct" && [403, 404].includes(statusOf(error) ?? 0)) throw problem;
      log.warning(problem.message);
    });
  }

  private async edit(): Promise<void> {
    this.timer = undefined;
    const text = cookingText(this.run, this.doing);
    if (!this.live || text === this.shown) return;
    this.budget.spendAt(Date.now());
    this.shown = text;
    await writeComment(this.run, text, 1).catch((error) => log.debug(`Progress was not shown: ${messageOf(error)}`));
  }

  /** Shows the journal's state, and what the action itself is doing, as soon as the budget allows. */
  update(doing?: string): void {
    this.doing = doing;
    if (!this.live || this.timer) return;
    this.timer = setTimeout(() => {
      this.writing = this.writing.then(() => this.edit());
    }, this.budget.waitAt(Date.now()));
  }

  /** After this no edit can overwrite the result. */
  async stop(): Promise<void> {
    this.live = false;
    clearTimeout(this.timer);
    await this.writing;
  }
}
