// What people say on the thread during a run: a further request goes to the agent, and "stop" ends the run.

import { setTimeout as sleep } from "node:timers/promises";
import { furtherRequest } from "../agent/first-message.js";
import { fetchThread } from "../github/fetch-thread.js";
import { postUrl } from "../github/posts.js";
import { postsInOrder, type Thread } from "../github/thread.js";
import { watchThread } from "../github/watch-thread.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { checkSender, mentionIn } from "../trigger/admission.js";
import type { NotRun, Task } from "../trigger/task.js";
import type { RunContext } from "./context.js";

const LISTEN_EVERY_MS = 5000;
/** A request that fails does count against the API budget. */
const PAUSE_AFTER_FAILURE_MS = 12_000;
/** Images are fetched only at the start of a run. */
const HAS_IMAGE = /!\[|<img\b|\/user-attachments\//;

export class Listener {
  private readonly hasNews?: (known: Thread) => Promise<boolean>;
  private readonly senders = new Map<string, Promise<NotRun | undefined>>();
  private readonly stopped = new AbortController();
  private requests: Task[] = [];
  private outdated = false;
  /** Until its turn has come, a job heeds only "stop". */
  private hasTurn = false;

  constructor(
    private readonly run: RunContext,
    public thread: Thread,
  ) {
    const { subject, kind } = run.task;
    if (subject && kind !== "automatic" && kind !== "direct") this.hasNews = watchThread(run, subject);
  }

  /** Reads the thread again if it has news, or with `anyway`. Returns false if GitHub could not be asked. */
  async look(anyway = false): Promise<boolean> {
    const { github, job, task } = this.run;
    try {
      this.outdated ||= anyway || Boolean(await this.hasNews?.(this.thread));
      if (this.outdated) {
        this.thread = await fetchThread(
          github,
          job,
          task,
          this.run.config["branch-prefix"],
          this.run.config["base-branch"],
        );
        this.outdated = false;
        await this.readMentions();
      }
      return true;
    } catch (error) {
      log.debug(`The thread could not be watched: ${messageOf(error)}`);
      return false;
    }
  }

  private async mayAsk({ requestId = "", actor }: Task): Promise<boolean> {
    if (!this.senders.has(requestId)) this.senders.set(requestId, checkSender(this.run, actor));
    return (await this.senders.get(requestId)) === undefined;
  }

  /** Whether this run can do what the mention's own job would. */
  private canTake({ intent, command, model, text }: Task): boolean {
    const { journal, task } = this.run;
    const isAlike = intent === "change" && !command && (!model || model === task.model);
    return this.hasTurn && Boolean(journal.run.listens) && isAlike && !HAS_IMAGE.test(text);
  }

  private async readMentions(): Promise<void> {
    const { run, thread } = this;
    const { task, job, journal } = run;
    const posts = postsInOrder(thread);
    const records = posts.flatMap(({ record }) => record ?? []);
    // What was said before a job was run again belongs to the earlier attempt.
    const since = job.runAttempt === "1" && task.askedAt ? Date.parse(task.askedAt) : journal.startedAt;
    const requests = [];
    for (const post of posts) {
      const id = String(post.id);
      const jobs = records.filter(({ asked }) => asked === id);
      const isLater = Date.parse(post.createdAt) > since;
      const isAwaited = jobs.some(({ waiting, outcome }) => waiting && outcome === "cooking");
      const mention = id !== task.requestId && (isLater || isAwaited) && mentionIn(run, thread, post);
      if (!mention) continue;
      if (mention.command === "stop" && (await this.mayAsk(mention))) return this.obeyStop(mention);
      const isFree = jobs.every(({ waiting }) => waiting) && !records.some(({ taken }) => taken?.includes(id));
      if (isFree && this.canTake(mention) && (await this.mayAsk(mention))) requests.push(mention);
    }
    this.requests = requests;
  }

  private obeyStop(mention: Task): void {
    if (this.stopped.signal.aborted) return;
    this.markTaken(mention);
    const cause = `${code(mention.actor?.login ?? "")} stopped the agent.`;
    this.run.end({ kind: "stopped", problem: { cause, remedy: "Ask again to carry on." } });
  }

  private markTaken({ requestId = "" }: Task): void {
    const { journal } = this.run;
    journal.save("run", { taken: [...(journal.run.taken ?? []), requestId] });
  }

  /**
   * The requests that have come in, as messages for the model. Only from here on are they this run's: their own jobs
   * wait until the comment's record says so.
   */
  take(): string[] {
    const { journal, job } = this.run;
    const fresh = this.requests.splice(0).filter(({ requestId = "" }) => !journal.run.taken?.includes(requestId));
    return fresh.map((mention) => {
      const { actor, source } = mention;
      this.markTaken(mention);
      log.info(`The agent gets a further request, from ${actor?.login}.`);
      if (source)
        journal.note(`This run also took [a request](${postUrl(job, source)}) from ${code(actor?.login ?? "")}.`);
      return furtherRequest(mention, this.thread);
    });
  }

  /** Listens until `stop`, and never throws. */
  async listen(): Promise<void> {
    if (!this.hasNews) return;
    const { signal } = this.stopped;
    this.hasTurn = true;
    await this.readMentions();
    for (let works = true; ; works = await this.look()) {
      await sleep(works ? LISTEN_EVERY_MS : PAUSE_AFTER_FAILURE_MS, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
    }
  }

  readonly stop = async () => this.stopped.abort();
}
