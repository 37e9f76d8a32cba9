// The figures of a run, folded away under its result.

import type { AgentState } from "../agent/state.js";
import type { Job } from "../config/job.js";
import { count, dollars, duration, paragraphs, plural } from "../lib/format.js";
import { bullets, code, details, plainLine } from "../lib/markdown.js";
import type { Usage } from "../models/chat.js";
import type { Report } from "./report.js";

function tokens({ inputTokens, cachedTokens, outputTokens, requests, estimated }: Usage): string {
  const figures = `${count(inputTokens)} in · ${count(outputTokens)} out · ${count(inputTokens + outputTokens)} total`;
  const notes = [cachedTokens > 0 && `${count(cachedTokens)} cached`, estimated && "partly estimated"].filter(Boolean);
  return [`**Tokens:** ${figures} (${plural(requests, "request")})`, ...notes].join(" · ");
}

function toolCalls({ toolCalls: total, failedToolCalls: failed, failures }: AgentState): string {
  const lines = failures.map(({ tool, message }) => `**${plainLine(tool, 40)}:** ${code(message)}`);
  return paragraphs(
    `**Tool calls:** ${count(total)} total · ${Math.round((100 * (total - failed)) / total)}% success rate`,
    failed > 0 && details(`⚠️ ${count(failed)} failed tool call(s)`, bullets(lines, 10)),
  );
}

export function statistics({ journal, exitCode }: Report, job: Job, label: string): string {
  const { agent } = journal;
  const { model } = journal.run;
  const { usage, durationMs } = agent;
  const { cost } = usage;
  const facts = [
    model && `**Model:** ${code(model)}`,
    `**Exit Code:** \`${exitCode}\``,
    `**Duration:** ${durationMs === undefined ? "—" : duration(durationMs)}`,
    `[View Job](${job.runUrl})`,
  ];
  const brief = [label, durationMs !== undefined && duration(durationMs), cost && dollars(cost.input + cost.output)];
  const figures = paragraphs(
    facts.filter(Boolean).join(" · "),
    usage.requests > 0 && tokens(usage),
    cost &&
      `**Cost:** ${dollars(cost.input)} in · ${dollars(cost.output)} out · ${dollars(cost.input + cost.output)} total`,
    agent.toolCalls > 0 && toolCalls(agent),
  );
  return details(brief.filter(Boolean).join(" · "), figures);
}
