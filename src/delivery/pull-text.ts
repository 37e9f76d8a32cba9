import type { Todo } from "../agent/state.js";
import type { ChangedFile } from "../git/diff.js";
import { marker } from "../github/record.js";
import { clipStart, count, oneLine, paragraphs, shortSha } from "../lib/format.js";
import { bullets, code, codeList, details, fenced, plainLine } from "../lib/markdown.js";
import { asPostable } from "../lib/outside-images.js";
import { sanitizeMarkdown } from "../lib/prose.js";
import type { PlannedRun } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { askedFor, titleOf } from "../trigger/words.js";
import { type CheckResult, checksAreStale } from "../workspace/state.js";
import { secretsLeftOut } from "./problems.js";
import { isAgentDone, openTodos } from "./state.js";

const MOST_CHARACTERS = 65_000;
const END = marker("end");

export function pullTitle({ journal, config, task }: PlannedRun): string {
  const { proposed } = journal.delivery;
  const issue = task.kind !== "direct" && task.subject?.isPull === false && task.subject.number;
  return oneLine(proposed?.title || `${issue ? `Fix #${issue}: ` : ""}${titleOf(task, config)}`, 200);
}

function opening({ journal }: PlannedRun): string {
  const { subject, kind } = journal.task;
  const link = subject && `${subject.isPull || kind === "direct" ? "Requested in" : "Resolves"} #${subject.number}`;
  return paragraphs(marker("pull"), link);
}

function summary({ journal, config, job }: PlannedRun, first: boolean): string {
  const { agent, task } = journal;
  const { files, proposed } = journal.delivery;
  const text = proposed?.body || agent.answer;
  return paragraphs(
    first ? text && "## Summary" : `## Follow-up: ${plainLine(askedFor(task, config))}`,
    text && sanitizeMarkdown(text, 20_000, `*The rest is in the [job summary](${job.runUrl}).*`),
    files?.length && `${first ? "##" : "###"} Changes\n\n${fileList(files)}`,
  );
}

function status({ journal, job }: PlannedRun): string {
  const { agent } = journal;
  const { ending } = journal.run;
  const remaining = isAgentDone(agent) ? [] : openTodos(agent);
  if (!ending) return `## Status\n\nThe agent is [still working](${job.runUrl}) on this.`;
  return paragraphs(
    "## Status",
    ending.kind !== "done" && `The agent stopped before it had finished. The [job](${job.runUrl}) says why.`,
    remaining.length > 0 && `What remains:\n\n${checklist(remaining)}`,
    secretsLeftOut(journal)?.cause,
    checksText(journal),
  );
}

const section = (name: string, text: string) => `${marker(name)}\n${text}\n${END}`;

function without(body: string, name: string): string {
  const start = body.indexOf(marker(name));
  const end = body.indexOf(END, start);
  return start < 0 || end < 0 ? body : paragraphs(body.slice(0, start).trim(), body.slice(end + END.length).trim());
}

/** Replaces this run's part and the status. What earlier runs and people wrote stays. */
export function pullBody(run: PlannedRun, current = ""): string {
  const own = `run ${run.journal.key}`;
  const rest = without(without(current, own), "status") || opening(run);
  const parts = [
    section(own, summary(run, !rest.includes("<!-- infer-action:run "))),
    section("status", status(run)),
  ].map((part) => asPostable(part, run.job.serverUrl));
  const candidates = [paragraphs(rest, ...parts), paragraphs(rest, parts[1])];
  return candidates.find((body) => body.length < MOST_CHARACTERS) ?? current;
}

// The state of the work, as both the comment and the pull request show it.

export function checklist(todos: Todo[], live = false): string {
  const line = ({ content, status }: Todo) =>
    `[${status === "completed" ? "x" : " "}] ${plainLine(content)}${live && status === "in_progress" ? " ⏳" : ""}`;
  return bullets(todos.map(line), 40);
}

export function lineCounts(files: ChangedFile[]): string {
  const sum = (key: "added" | "removed") => count(files.reduce((total, file) => total + (file[key] ?? 0), 0));
  return `+${sum("added")} −${sum("removed")}`;
}

export const fileList = (files: ChangedFile[]) =>
  bullets(
    files.map((file) => `${code(file.path, 150)} (${file.added === undefined ? "binary" : lineCounts([file])})`),
    50,
  );

export const checkName = ({ hook, name }: CheckResult) =>
  !hook ? code(name, 200) : name === "git" ? "The git hooks" : `The ${name} hook`;

function checkResult(check: CheckResult, commit: string): string {
  const { passed, altered, before, note } = check;
  const recipe = altered && `The change alters what it runs, in ${codeList(altered)}`;
  const sentences = [
    passed || !altered
      ? `${passed ? "✅" : "❌"} ${checkName(check)} ${passed ? "passed" : "failed"} on ${commit}.`
      : `❌ ${checkName(check)} failed on ${commit} as the base defines it.`,
    recipe && `${recipe}, and ${passed ? "the base's version passes too" : "only the new version passes"}.`,
    before?.passed && `It passed before this change, on ${shortSha(before.commit)}.`,
    before?.passed === false && `It fails on ${shortSha(before.commit)} too, but the cause may differ.`,
    note,
  ];
  return paragraphs(
    sentences.filter(Boolean).join(" "),
    !passed && check.output && details("The end of its output", fenced(clipStart(check.output, 3000))),
    before?.passed === false &&
      before.output &&
      details("Its output before this change", fenced(clipStart(before.output, 3000))),
  );
}

export function checksText(journal: Journal): string {
  const { checks } = journal.workspace;
  const { heads, sent } = journal.delivery;
  if (!checks) return "No check ran, as the work is unfinished.";
  if (checks.results.length === 0) return "No check ran on this change. Set `verify-command` to have it tested.";
  if (checksAreStale(journal)) return "The checks have not run on the latest commit.";
  // A signed commit has the same tree under another id.
  const twin = [...Object.values(heads), ...sent].find(({ local }) => local === checks.commit);
  const commit = shortSha(journal.delivery.workflowsRefused ? checks.commit : (twin?.remote ?? checks.commit));
  return paragraphs(...checks.results.map((check) => checkResult(check, commit)));
}
