import type { Run } from "../edges/feature.js";
import { log } from "../edges/log.js";
import { writeSummary } from "../edges/runner.js";
import { clip, oneLine } from "../text/format.js";
import type { RunRecord } from "../values/record.js";
import { withRecord, writeComment } from "./comment.js";
import type { Report } from "./report.js";
import { renderResult } from "./result.js";

const COMMENT_CHARACTERS = 65_000;
/** A summary holds 1 MiB, and a character takes up to three bytes. */
const SUMMARY_CHARACTERS = 340_000;

function recordOf({ state, status }: Report): Omit<RunRecord, "key" | "run" | "attempt"> {
  const { request, delivery, files, agent, review, reviewResult, sharedComment, ending } = state;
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

export async function publishComment(run: Run, report: Report): Promise<void> {
  const { journal, job } = run;
  const { request, admitted, commented } = journal.state;
  if (!admitted || !request.replyTo || commented) return;
  const record = withRecord(run, recordOf(report), "");
  const whenCut = `*This is cut short. The whole text is in the [job summary](${job.runUrl}).*`;
  await writeComment(run, record + renderResult(report, run, COMMENT_CHARACTERS - record.length, whenCut));
  journal.save({ commented: true });
}

export function publishSummary(run: Run, report: Report): void {
  if (run.journal.state.summarised) return;
  const whenCut = "*This is cut short. The whole answer is in the `response` output.*";
  writeSummary(run.job, renderResult(report, run, SUMMARY_CHARACTERS, whenCut));
  run.journal.save({ summarised: true });
  const annotate = report.status === "failed" ? log.error : log.warning;
  for (const { cause, remedy } of report.problems) annotate(`${cause}\n${remedy}`);
  log.info(`${report.result}.`);
}
