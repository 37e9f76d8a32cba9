import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import type { AgentState, Todo } from "../agent/state.js";
import type { Config } from "../config/config.js";
import type { Job } from "../config/job.js";
import { type Delivery, isAgentDone, openTodos, type Patch } from "../delivery/state.js";
import {
  answerProse,
  checklist,
  checksText,
  lineCounts,
  NOT_TESTED,
  NOT_TESTED_FOOTNOTE,
} from "../delivery/status-text.js";
import type { Artifacts } from "../features/artifacts.js";
import { FOOTER_MARKER } from "../github/record.js";
import type { Problem } from "../lib/errors.js";
import { count, dollars, duration, paragraphs, parseJson, plural, shortSha } from "../lib/format.js";
import { bullets, code, codeList, details, fenced, plainLine, urlPath } from "../lib/markdown.js";
import { sanitizeMarkdown, withoutHeadings } from "../lib/prose.js";
import { redact } from "../lib/redact.js";
import type { Usage } from "../models/chat.js";
import type { RunContext } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import type { Task } from "../trigger/task.js";
import { whatWasBlocked } from "./advice.js";
import type { Report } from "./report.js";
import { reviewHeading, reviewSection } from "./review-text.js";

// The result as Markdown, for the comment and for the job summary.

type Setting = Pick<RunContext, "job" | "config">;

export const branchLink = (job: Job, branch: string) => `[${code(branch)}](${job.repoUrl}/tree/${urlPath(branch)})`;

const HEADINGS = {
  success: "✅ Infer Result: Success",
  "needs-input": "❓ Infer has a question",
  "stopped-early": "⚠️ Infer Result: Stopped early",
  failed: "❌ Infer Result: Failed",
};

const isInLineThread = ({ replyTo }: Task) => replyTo?.type === "line";

export const headingFor = (task: Task, text: string) => (isInLineThread(task) ? `**${text}**` : `## ${text}`);

function howToAnswer({ kind }: Task, config: Config): string {
  if (kind === "direct") return "**To answer,** add your reply to the workflow's prompt, and run it again.";
  const others = config["allowed-actors"].length + config["allowed-associations"].length > 0;
  const who = `Anyone with write access${others ? ", and whoever else the workflow allows," : ""}`;
  return `${who} can answer here, in a reply that starts with ${code(config["trigger-phrase"])}.`;
}

/** Structured output as a list, for an answer that has nothing else. */
function fieldList(json: string): string {
  const shown = (value: unknown): string =>
    value && typeof value === "object" ? Object.values(value).map(shown).join(", ") : String(value);
  const value = parseJson(json);
  const fields = value?.constructor === Object ? Object.entries(value) : [["Result", value] as const];
  return bullets(
    fields.map(([name, field]) => `**${plainLine(name, 60)}:** ${plainLine(shown(field), 400)}`),
    20,
  );
}

const quoted = (text: string) => text.replace(/^/gm, "> ");
const problemText = ({ cause, remedy }: Problem) => quoted(sanitizeMarkdown(`${cause}\n\n**Next:** ${remedy}`, 4000));

function whereTheWorkIs(journal: Journal, { branch, pull, compareUrl }: Delivery, { job, config }: Setting): string {
  const { files = [], conflicts = [] } = journal.delivery;
  const resolved = conflicts.filter((path) => !journal.workspace.unresolved?.includes(path));
  const { plan } = journal.run;
  const done = [
    plan?.pull && journal.workspace.mergedBase && `merged ${code(plan.base)}`,
    resolved.length > 0 && `resolved ${codeList(resolved)}`,
    files.length > 0 && `${plural(files.length, conflicts.length > 0 ? "other file" : "file")}, ${lineCounts(files)}`,
  ].filter(Boolean);
  const size = done.length > 0 ? ` · ${pull?.own && plan?.pull ? "this run: " : ""}${done.join(" · ")}` : "";
  const onBranch = branch && branchLink(job, branch);
  const link = pull && `[#${pull.number}](${pull.url})`;
  if (compareUrl) return `**Branch:** ${onBranch}${size} · [Compare and open a pull request](${compareUrl})`;
  if (!pull) return "";
  if (pull.closed) return `**Pull request:** ${link} was ${pull.closed} during the run${size}`;
  if (!pull.own) return `**Pushed** to ${onBranch}${size}`;
  const draft = config["require-push-approval"] ? "is a draft, for you to approve" : "is a draft";
  const open = journal.delivery.draftsRefused ? "is open (this repository has no drafts)" : "is ready for review";
  return `**Pull request:** ${link} ${pull.draft ? draft : open}${size}`;
}

function patchText({ path, holds, url }: Patch, journal: Journal, room: number, runUrl: string): string {
  const name = basename(path);
  const base = holds === "everything" ? ` on ${shortSha(journal.workspace.onto ?? journal.run.plan?.start ?? "")}` : "";
  const command = ["submodules", "ignored", "masked"].includes(holds) ? "apply" : "am";
  const gaps =
    holds === "masked" ? " It has `***` for each word that an earlier step wrote, as that may be a credential." : "";
  const how = `Apply it${base} with \`git ${command} ${name}\`.${gaps}`;
  const bytes = statSync(path).size < room ? readFileSync(path) : undefined;
  const shown = bytes && isUtf8(bytes) && (!url || bytes.length < 10_000);
  const where = url ? `[${name}](${url})` : shown ? "below" : `in the [job summary](${runUrl}), or at ${code(path)}`;
  return paragraphs(`**Patch:** ${where}. ${how}`, shown && details(name, fenced(`${bytes}\n`, "diff")));
}

function planText(agent: AgentState): string {
  // A model that says "done" has finished the todo in hand, whether or not it ticked it.
  const isInHand = ({ status }: Todo) => agent.outcome.status === "done" && status === "in_progress";
  const todos = agent.todos.map((todo): Todo => (isInHand(todo) ? { ...todo, status: "completed" } : todo));
  const open = openTodos({ ...agent, todos }).length;
  const done = `${todos.length - open} of ${todos.length} done`;
  if (open > 0 && !isAgentDone(agent)) return `**Plan** (${done})\n\n${checklist(todos)}`;
  const summary = `Plan: ${open > 0 ? done : `${plural(todos.length, "step")}, all done`}`;
  return todos.length > 0 ? details(summary, checklist(todos)) : "";
}

function artifactsText({ url, files, images }: Artifacts): string {
  return paragraphs(
    ...images.map((image) => `![${plainLine(image.name, 100)}](${image.url})`),
    files.length > 0 && `**${url ? `[Artifacts](${url})` : "Artifacts"}:** ${codeList(files, 20)}`,
  );
}

/** At most `most` characters. The answer gives way to the rest, and `whenCut` then says where all of it is. */
export function renderResult(report: Report, setting: Setting, most: number, whenCut: string): string {
  const { journal, status, problems } = report;
  const { agent } = journal;
  const { artifacts } = journal.features;
  const { result: delivery } = journal.delivery;
  const { job, config } = setting;
  const patches = delivery?.patches ?? [];
  const { task } = journal;
  const text =
    !journal.review.result?.hasVerdict && (answerProse(agent) || (agent.structured && fieldList(agent.structured)));
  const fitted = (markdown: string) => (isInLineThread(task) ? withoutHeadings(markdown) : markdown);
  const answer = text && fitted(text);
  // A plain answer needs no heading, so the status goes on the line of the statistics.
  const isPlain =
    status === "success" && answer && !journal.review.result && !delivery?.branch && !delivery?.others?.length;
  const before = redact(
    paragraphs(!isPlain && headingFor(task, reviewHeading(report) ?? HEADINGS[status]), ...problems.map(problemText)),
  );
  const checks = (delivery?.branch || patches.length > 0) && checksText(journal);
  const after = redact(
    paragraphs(
      status === "needs-input" && quoted(howToAnswer(task, config)),
      journal.review.result && fitted(reviewSection(journal, job)),
      delivery && whereTheWorkIs(journal, delivery, setting),
      ...patches.map((patch) => patchText(patch, journal, most / 2 / patches.length, job.runUrl)),
      checks !== NOT_TESTED && checks,
      planText(agent),
      status !== "success" && whatWasBlocked(journal, config),
      artifacts && artifactsText(artifacts),
      ...journal.notes,
      FOOTER_MARKER,
      journal.report.ciAdvice,
      checks === NOT_TESTED && NOT_TESTED_FOOTNOTE,
      problems.length > 0 && `[View Job](${job.runUrl})`,
      config["show-footer"] && statistics(report, job, isPlain ? HEADINGS.success : "Statistics"),
    ),
  );
  const room = Math.max(2000, most - before.length - after.length - 1000);
  const whole = paragraphs(before, answer && sanitizeMarkdown(redact(answer), room, whenCut), after);
  return whole.length <= most ? whole : sanitizeMarkdown(whole.replace(FOOTER_MARKER, ""), most - 1000, whenCut);
}

// The figures of a run, folded away under its result.

function tokens({ inputTokens, cachedTokens, outputTokens, requests, estimated }: Usage): string {
  const figures = `${count(inputTokens)} in · ${count(outputTokens)} out · ${count(inputTokens + outputTokens)} total`;
  const notes = [cachedTokens > 0 && `${count(cachedTokens)} cached`, estimated && "partly estimated"].filter(Boolean);
  return [`**Tokens:** ${figures} (${plural(requests, "request")})`, ...notes].join(" · ");
}

function costs({ input, output }: NonNullable<Usage["cost"]>): string {
  const shown = (amount: number) => dollars(amount, Math.min(input, output));
  return `**Cost:** ${shown(input)} in · ${shown(output)} out · ${shown(input + output)} total`;
}

function toolCalls({ toolCalls: total, failedToolCalls: failed, failures }: AgentState): string {
  const lines = failures.map(
    ({ tool, command, message }) =>
      `**${plainLine(tool, 40)}:** ${code(message)}${command ? ` from ${code(command)}` : ""}`,
  );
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
    cost && costs(cost),
    agent.toolCalls > 0 && toolCalls(agent),
  );
  return details(brief.filter(Boolean).join(" · "), figures);
}
