// What follows an answer: its blocks are read, its work is committed and checked, and a fault goes back to the model.

import { isAgentDone } from "../delivery/state.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import type { Ending } from "../run/context.js";
import { hasPatch } from "../workspace/patches.js";
import { withheldForSecrets } from "../workspace/secrets.js";
import { type CheckResult, failedAlike, hasWork } from "../workspace/state.js";
import type { Answer } from "./answer.js";
import type { Agent } from "./loop.js";
import { checksFailed, REPLY_AGAIN, repairRequest, STASH_LEFT, secretsNote } from "./prompts.js";

/** A commit's subject is the action's, and a hook that fails in the same way without the change is not about it. */
const isAgentsToMend = (check: CheckResult) => !check.hook || (check.name !== "commit-msg" && !failedAlike(check));

/** One for each conversation, as each fault is sent back only so often. */
export class HandIn {
  private hasRepairedBlocks = false;
  private hasAskedAboutStash = false;
  private failedChecks = 0;
  /** The last checks that failed: on which commits, and after how many tool calls. */
  private lastFailure?: { failed: CheckResult[]; commits: string; calls: number };
  private readonly askedToMend = new Set<string>();

  constructor(
    private readonly agent: Agent,
    private readonly answer: Answer,
  ) {}

  /** Returns how the conversation ends, or what to ask of the model. `wrappingUp` is the limit that it was told of. */
  async judge(wrappingUp?: Ending): Promise<Ending | string> {
    const { config, journal, task, signal } = this.agent.session.run;
    const fault = await this.answer.readBlocks();
    if (fault && !this.hasRepairedBlocks) {
      this.hasRepairedBlocks = true;
      return repairRequest(fault);
    }
    if (fault && config["output-schema"] && !journal.agent.structured) {
      const cause = `The answer does not fit \`output-schema\`, even after a repair turn. ${code(fault, 600)}`;
      return {
        kind: "failed",
        problem: { cause, remedy: "Simplify `output-schema`, or set `model` to a stronger model." },
      };
    }
    if (!isAgentDone(journal.agent)) return { kind: "done" };

    const failed = await this.check();
    signal.throwIfAborted();
    // With no status and no plan to show that it got through, a model that wrapped up may have stopped anywhere.
    const mayBePartial = journal.agent.todos.length === 0 && (task.intent === "review" || hasWork(journal));
    if (wrappingUp && !journal.agent.outcome.status && mayBePartial) return wrappingUp;

    const request = this.aboutSecrets() ?? this.aboutStash() ?? this.aboutChecks(failed);
    if (request) this.answer.startAgain();
    return request ?? { kind: "done" };
  }

  /** A hook may run the whole test suite, and without a tool call it would only fail again. */
  private async check(): Promise<CheckResult[]> {
    if (this.lastFailure?.calls === this.agent.session.run.journal.agent.toolCalls) return this.lastFailure.failed;
    return (await this.agent.check()).filter(isAgentsToMend);
  }

  private aboutSecrets(): string | undefined {
    const withheld = withheldForSecrets(this.agent.session.run.journal);
    if (withheld.every(({ path }) => this.askedToMend.has(path))) return undefined;
    for (const { path } of withheld) this.askedToMend.add(path);
    log.info("A file holds a secret, so the agent is asked to mend it.");
    return `${secretsNote(withheld)} ${REPLY_AGAIN}`;
  }

  /** A `git stash pop` after a failed `&&` never runs, and the answer then describes work that no commit has. */
  private aboutStash(): string | undefined {
    if (this.hasAskedAboutStash || !hasPatch(this.agent.session.run.folders, "stash")) return undefined;
    this.hasAskedAboutStash = true;
    log.info("The stash holds changes that no commit has, so the agent is asked about them.");
    return `${STASH_LEFT} ${REPLY_AGAIN}`;
  }

  private aboutChecks(failed: CheckResult[]): string | undefined {
    const { config, journal } = this.agent.session.run;
    if (failed.length === 0) return undefined;
    const commits = failed.map(({ other }) => other?.commit ?? journal.workspace.checks?.commit).join();
    const isRepeat = commits === this.lastFailure?.commits;
    this.lastFailure = { failed, commits, calls: journal.agent.toolCalls };
    if (isRepeat) {
      log.info("The repair changed nothing, so the agent is not asked again.");
      this.answer.keepEarlier();
      return undefined;
    }
    if (++this.failedChecks >= config["verify-attempts"]) return undefined;
    log.info("The checks failed, so the agent gets their output.");
    return checksFailed(failed);
  }
}
