import { appendFileSync, existsSync } from "node:fs";
import { type Outputs, setOutputs } from "../config/outputs.js";
import { clip, oneLine, paragraphs } from "../lib/format.js";
import { log, timed } from "../lib/log.js";
import { asPostable } from "../lib/outside-images.js";
import { openCounts } from "../review/earlier-findings.js";
import type { Phase, RunContext } from "../run/context.js";
import { transcriptFile } from "../sandbox/folders.js";
import { REPAIR_HEADLINE } from "../trigger/repair-event.js";
import { summaryExtras } from "./advice.js";
import { cannotComment, type OutcomeRecord, withRecord, writeComment } from "./comment.js";
import type { Report } from "./report.js";
import { renderResult } from "./result.js";

const COMMENT_CHARACTERS = 65_000;
/** A summary holds 1 MiB, a character takes up to three bytes, and the steps need room. */
const SUMMARY_CHARACTERS = 280_000;

function recordOf({ journal, status }: Report): OutcomeRecord {
  const { task, agent, review } = journal;
  const { result: delivery, files } = journal.delivery;
  const { sharedComment } = journal.report;
  const { result } = review;
  const { cost } = agent.usage;
  return {
    outcome: status,
    request: task.kind === "repair" ? REPAIR_HEADLINE : oneLine(task.text, 300),
    branch: delivery?.branch,
    files: delivery?.branch ? files?.slice(0, 30).map(({ path }) => clip(path, 150)) : undefined,
    cost: cost ? Number((cost.input + cost.output).toFixed(4)) : undefined,
    shared: task.kind === "automatic" || undefined,
    // A review that did not finish must not make the next one forget the last.
    ...sharedComment,
    ...(result && { reviewed: result.reviewed, unread: result.unread, findings: result.remembered }),
  };
}

async function publishComment(run: RunContext, report: Report): Promise<void> {
  const { journal, job } = run;
  if (!journal.run.admitted || journal.report.commented) return;
  const record = withRecord(run, recordOf(report), "");
  const whenCut = `*This is cut short. The whole text is in the [job summary](${job.runUrl}).*`;
  await writeComment(run, record + renderResult(report, run, COMMENT_CHARACTERS - record.length, whenCut));
  journal.save("report", { commented: true });
}

function publishSummary(run: RunContext, report: Report): void {
  if (run.journal.report.summarised) return;
  const whenCut = "*This is cut short. The whole answer is in the `response` output.*";
  const file = run.job.env.GITHUB_STEP_SUMMARY;
  const text = paragraphs(renderResult(report, run, SUMMARY_CHARACTERS, whenCut), summaryExtras(report, run.config));
  if (file) appendFileSync(file, `${asPostable(text, run.job.serverUrl)}\n`);
  run.journal.save("report", { summarised: true });
  const annotate = report.status === "failed" ? log.error : log.warning;
  for (const { cause, remedy } of report.problems) annotate(`${cause}\n${remedy}`);
  log.info(`${report.result}.`);
}

/** Shows the result everywhere, and returns whether the comment has it. */
export async function publishReport(run: RunContext, report: Report, phase: Phase): Promise<boolean> {
  const transcript = transcriptFile(run.folders);
  if (phase === "main") setOutputs(outputsOf(report, existsSync(transcript) ? transcript : ""));
  if (run.journal.review.skipped) return true;
  publishSummary(run, report);
  try {
    await timed("comment", () => publishComment(run, report));
    return true;
  } catch (error) {
    const { message, remedy } = cannotComment(error);
    if (report.status !== "failed") (run.task.kind === "direct" ? log.warning : log.error)(`${message}\n${remedy}`);
    return false;
  }
}

function outputsOf({ journal, status, result, exitCode, timedOut }: Report, transcript: string): Outputs {
  const { agent } = journal;
  const { result: delivery } = journal.delivery;
  const { cost, inputTokens, outputTokens } = agent.usage;
  const { scope, skipped, result: review } = journal.review;
  return {
    status,
    result,
    response: agent.answer,
    "structured-output": agent.structured ?? "",
    findings: review ? JSON.stringify(review.counts) : scope && skipped ? openCounts(scope.earlier) : "",
    "exit-code": String(exitCode),
    "pr-url": delivery?.pull?.url ?? delivery?.others?.find(({ pullUrl }) => pullUrl)?.pullUrl ?? "",
    branch: delivery?.branch ?? delivery?.others?.[0]?.branch ?? "",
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
