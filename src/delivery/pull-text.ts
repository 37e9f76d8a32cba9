import type { AgentState, Todo } from "../agent/state.js";
import type { ChangedFile } from "../git/diff.js";
import { clipStart, count, paragraphs, parseJson, shortSha } from "../lib/format.js";
import { bullets, code, codeList, details, fenced, plainLine } from "../lib/markdown.js";
import { codeBlocksOf, withoutBlocks } from "../lib/prose.js";
import type { PlannedRun } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { type CheckResult, checksAreStale } from "../workspace/state.js";
import { secretsLeftOut } from "./problems.js";
import { isAgentDone, openTodos } from "./state.js";

// The state of the work, as both the comment and the pull request show it.

/** The answer without its structured output, which is for later steps to read. */
export function answerProse({ answer, structured }: AgentState): string {
  if (!structured) return answer;
  const isOutput = (text: string) => JSON.stringify(parseJson(text)) === structured;
  const blocks = codeBlocksOf(answer).filter(({ info, text }) => info.toLowerCase() === "json" || isOutput(text));
  const rest = withoutBlocks(answer, blocks);
  const bare = [...rest.matchAll(/(?<=^|\n\n)[[{]/g)].find(({ index }) => isOutput(rest.slice(index)));
  return rest.slice(0, bare?.index).trim();
}

export function pullStatus({ journal, job }: PlannedRun): string {
  const { agent } = journal;
  const { ending } = journal.run;
  const remaining = isAgentDone(agent) ? [] : openTodos(agent);
  if (!ending) return `## Status\n\nThe agent is [still working](${job.runUrl}) on this.`;
  return paragraphs(
    "## Status",
    ending.kind !== "done" && `The agent stopped before it had finished. The [job](${job.runUrl}) says why.`,
    agent.outcome.status === "question" && "The agent has asked a question, and waits for the answer.",
    remaining.length > 0 && `What remains:\n\n${checklist(remaining)}`,
    secretsLeftOut(journal)?.cause,
    checksText(journal),
  );
}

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

const withoutDurations = (output: string) => output.replace(/[\d.]+ ?m?s\b|duration_ms:? [\d.]+/g, "");

export function checkResult(check: CheckResult, commit: string): string {
  const { passed, altered, before, note } = check;
  const failedBefore = before?.passed === false && before;
  const alike = failedBefore && withoutDurations(failedBefore.output) === withoutDurations(check.output);
  const recipe = altered && `The change alters what it runs, in ${codeList(altered)}`;
  const sentences = [
    passed || !altered
      ? `${passed ? "✅" : "❌"} ${checkName(check)} ${passed ? "passed" : "failed"} on ${commit}.`
      : `❌ ${checkName(check)} failed on ${commit} as the base defines it.`,
    recipe && `${recipe}, and ${passed ? "the base's version passes too" : "only the new version passes"}.`,
    before?.passed && `It passed before this change, on ${shortSha(before.commit)}.`,
    alike && `It failed the same way before this change, on ${shortSha(before.commit)}.`,
    failedBefore && !alike && `It fails on ${shortSha(before.commit)} too, but the cause may differ.`,
    note,
  ];
  return paragraphs(
    sentences.filter(Boolean).join(" "),
    !passed && check.output && details("The end of its output", fenced(clipStart(check.output, 3000))),
    failedBefore &&
      !alike &&
      before.output &&
      details("Its output before this change", fenced(clipStart(before.output, 3000))),
  );
}

export function checksText(journal: Journal): string {
  const { checks } = journal.workspace;
  const { heads, sent } = journal.delivery;
  if (!checks) return "No check ran, as the work is unfinished.";
  if (checks.results.length === 0) return "No check ran on this change.";
  if (checksAreStale(journal)) return "The checks have not run on the latest commit.";
  // A signed commit has the same tree under another id.
  const twin = [...Object.values(heads), ...sent].find(({ local }) => local === checks.commit);
  const commit = shortSha(journal.delivery.workflowsRefused ? checks.commit : (twin?.remote ?? checks.commit));
  return paragraphs(...checks.results.map((check) => checkResult(check, commit)));
}
