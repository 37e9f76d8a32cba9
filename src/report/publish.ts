import { type OutputName, writeSummary } from "../config/outputs.js";
import type { CommentRecord } from "../github/record.js";
import { clip, oneLine } from "../lib/format.js";
import { log } from "../lib/log.js";
import type { RunContext } from "../run/context.js";
import type { NotRun } from "../trigger/task.js";
import { withRecord, writeComment } from "./comment.js";
import type { Report } from "./report.js";
import { renderResult } from "./result.js";

const COMMENT_CHARACTERS = 65_000;
/** A summary holds 1 MiB, and a character takes up to three bytes. */
const SUMMARY_CHARACTERS = 340_000;

function recordOf({ state, status }: Report): Omit<CommentRecord, "key" | "run" | "attempt"> {
  const { task: request, delivery, files, agent, review, reviewResult, sharedComment, ending } = state;
  const { cost } = agent.usage;
  return {
    outcome: status,
    request: oneLine(request.text, 300),
    branch: delivery?.branch,
    files: delivery?.branch ? files?.slice(0, 30).map(({ path }) => clip(path, 150)) : undefined,
    cost: cost ? Number((cost.input + cost.output).toFixed(4)) : undefined,
    shared: request.kind === "automatic" || undefined,
    // A review that did not finish must not make the next one forget the last.
    reviewed: reviewResult && ending?.kind === "done" ? review?.head : sharedComment?.reviewed,
    findings: reviewResult?.remembered ?? sharedComment?.findings,
  };
}

export async function publishComment(run: RunContext, report: Report): Promise<void> {
  const { journal, job } = run;
  const { task: request, admitted, commented } = journal.state;
  if (!admitted || !request.replyTo || commented) return;
  const record = withRecord(run, recordOf(report), "");
  const whenCut = `*This is cut short. The whole text is in the [job summary](${job.runUrl}).*`;
  await writeComment(run, record + renderResult(report, run, COMMENT_CHARACTERS - record.length, whenCut));
  journal.save({ commented: true });
}

export function publishSummary(run: RunContext, report: Report): void {
  if (run.journal.state.summarised) return;
  const whenCut = "*This is cut short. The whole answer is in the `response` output.*";
  writeSummary(run.job, renderResult(report, run, SUMMARY_CHARACTERS, whenCut));
  run.journal.save({ summarised: true });
  const annotate = report.status === "failed" ? log.error : log.warning;
  for (const { cause, remedy } of report.problems) annotate(`${cause}\n${remedy}`);
  log.info(`${report.result}.`);
}

type Outputs = Partial<Record<OutputName, string>>;

export function outputsWithoutRun(status: NotRun["status"] | "failed", result: string): Outputs {
  const counts = { "run-duration-ms": "0", "total-tool-calls-count": "0", "failed-tool-calls-count": "0" };
  const exitCode = status === "failed" ? "1" : "";
  return { status, result, "exit-code": exitCode, "stopped-early": "false", "timed-out": "false", ...counts };
}

export function outputsOf({ state, status, result, exitCode, timedOut }: Report, transcript: string): Outputs {
  const { agent, delivery } = state;
  const { cost, inputTokens, outputTokens } = agent.usage;
  return {
    status,
    result,
    response: agent.answer,
    "structured-output": agent.structured ?? "",
    "exit-code": String(exitCode),
    "pr-url": delivery?.pull?.url ?? "",
    branch: delivery?.branch ?? "",
    "stopped-early": String(status === "stopped-early"),
    "timed-out": String(timedOut),
    "run-duration-ms": String(agent.durationMs ?? 0),
    "cost-usd": cost ? String(Number((cost.input + cost.output).toFixed(6))) : "",
    "total-tokens": String(inputTokens + outputTokens),
    "total-tool-calls-count": String(agent.toolCalls),
    "failed-tool-calls-count": String(agent.failedToolCalls),
    "transcript-path": transcript,
  };
}
