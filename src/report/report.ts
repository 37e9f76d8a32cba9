// How the run ended. The comment, the summary, the outputs and the exit code are views of this.

import type { Config } from "../config/config.js";
import { isAgentDone, openTodos } from "../delivery/state.js";
import { checkName, ignoredLeftOut, secretsLeftOut } from "../delivery/status-text.js";
import type { RunStatus } from "../github/record.js";
import { minutesAllowed } from "../github/token.js";
import type { Problem } from "../lib/errors.js";
import { plural } from "../lib/format.js";
import { codeList } from "../lib/markdown.js";
import type { Ending } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import type { Task } from "../trigger/task.js";
import { type CheckResult, checksAreStale, failedChecks } from "../workspace/state.js";
import { canUnblock } from "./advice.js";

export interface Report {
  journal: Journal;
  status: RunStatus;
  exitCode: number;
  result: string;
  timedOut: boolean;
  /** Each says what happened and what to do next. */
  problems: Problem[];
}

/** A commit gets only one repair. */
const HOW_TO_GO_ON: Partial<Record<Task["kind"], string>> = {
  mention: "Ask again to carry on",
  repair: "Mention the agent to carry on",
};

/** Why the agent did not finish, in a few words and in full. */
function stopOf(ending: Ending, journal: Journal, config: Config): [string, Problem] | undefined {
  const again = HOW_TO_GO_ON[journal.task.kind] ?? "Run it again";
  const timeLimit = "hit the job time limit";
  const [failed] = failedChecks(journal);
  const open = openTodos(journal.agent).length;
  const raise = (cause: string, limit: string) => ({ cause, remedy: `${again}, or raise ${limit}.` });
  const [turns, minutes] = [plural(config["max-turns"], "turn"), plural(minutesAllowed(config) ?? 0, "minute")];
  switch (ending.kind) {
    case "failed":
      return ["failed", ending.problem];
    case "stopped":
      return ["asked to stop", ending.problem];
    case "cap":
      return ["reached a spend cap", ending.problem];
    case "turn-limit":
      return ["reached the turn limit", raise(`The agent reached its limit of ${turns}.`, "`max-turns`")];
    case "deadline":
      return [timeLimit, raise(`The run reached its limit of ${minutes}.`, "`max-minutes`")];
    case "cancelled":
      return [timeLimit, raise("The job was cancelled, or reached its time limit.", "the job's `timeout-minutes`")];
  }
  if (journal.review.result?.unread && journal.task.intent === "review") {
    return ["files not read", { cause: "The pull request is more than one review reads.", remedy: `${again}.` }];
  }
  if (journal.agent.outcome.status === "question") return undefined;
  if (!isAgentDone(journal.agent)) {
    const needs = open > 0 ? "" : ", with what its reply says it needs";
    const after = canUnblock(journal) ? ", after allowing what was blocked" : needs;
    const cause = open > 0 ? `The agent stopped with ${plural(open, "todo")} open.` : "The agent could not finish.";
    return [open > 0 ? "open todos" : "unfinished", { cause, remedy: `${again}${after}.` }];
  }
  if (checksAreStale(journal)) {
    return ["not checked", { cause: "The work was rebased, and the checks could not run again.", remedy: `${again}.` }];
  }
  if (!failed) return undefined;
  if (failed.altered) {
    const cause = `${checkName(failed)} passes only because the change alters it, in ${codeList(failed.altered)}.`;
    return ["checks failed", { cause, remedy: "Review that change. If it is right, mark the pull request as ready." }];
  }
  return ["checks failed", { cause: `${checkName(failed)} did not pass.`, remedy: checkRemedy(failed, again) }];
}

function checkRemedy({ before, hook, name }: CheckResult, again: string): string {
  if (hook && before)
    return "It fails without this change too. Mark the pull request as ready if the change is right, and mend the hook or set `enable-git-hooks: false`.";
  if (before?.passed === false) return "It cannot pass until the earlier failure is fixed too.";
  if (!hook) return `${again}, or raise \`verify-attempts\`.`;
  if (name === "commit-msg") return "Reword the commits, or set `enable-git-hooks: false`.";
  return `${again}.`;
}

export function deriveReport(journal: Journal, ending: Ending, config: Config): Report {
  const [why, problem] = stopOf(ending, journal, config) ?? [];
  const setback = journal.delivery.result?.problem;
  const problems = [problem, setback, secretsLeftOut(journal), ignoredLeftOut(journal)].filter(
    (found) => found !== undefined,
  );
  const timedOut = ending.kind === "deadline" || ending.kind === "cancelled";
  const common = { journal, problems, timedOut };
  if (ending.kind === "failed" || setback?.fatal) {
    const exitCode = (ending.kind === "failed" && ending.exitCode) || 1;
    return { ...common, status: "failed", exitCode, result: `Agent failed with exit code ${exitCode}` };
  }
  if (ending.kind === "done" && journal.agent.outcome.status === "question")
    return { ...common, status: "needs-input", exitCode: 0, result: "Agent asked a question" };
  if (problems.length === 0)
    return { ...common, status: "success", exitCode: 0, result: "Agent completed successfully" };
  const result = `Agent stopped early (${why ?? "delivery incomplete"})${timedOut ? "; work recovered" : ""}`;
  return { ...common, status: "stopped-early", exitCode: ending.kind === "turn-limit" ? 2 : 0, result };
}
