// The state of the work, as both the comment and the pull request show it.
import type { RunState } from "../values/journal.js";
import { checksAreStale } from "../values/readiness.js";
import type { Todo } from "../values/run.js";
import type { ChangedFile, Check } from "../values/work.js";
import { clipStart, count, paragraphs, shortSha } from "./format.js";
import { bullets, code, details, fenced, plain } from "./markdown.js";

export function checklist(todos: Todo[], live = false): string {
  const line = ({ content, status }: Todo) =>
    `[${status === "completed" ? "x" : " "}] ${plain(content)}${live && status === "in_progress" ? " ⏳" : ""}`;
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

export const checkName = ({ hook, name }: Check) =>
  !hook ? code(name, 200) : name === "git" ? "The git hooks" : `The ${name} hook`;

function checkResult(check: Check, commit: string): string {
  if (check.passed) return `✅ ${checkName(check)} passed on ${commit}.`;
  return paragraphs(
    `❌ ${checkName(check)} failed on ${commit}.${check.failedBefore ? " It also failed before this change." : ""}`,
    check.output && details("The end of its output", fenced(clipStart(check.output, 3000))),
  );
}

export function checksText(state: RunState): string {
  const { checks, heads, sent } = state;
  if (!checks) return "The checks did not run, as the work is unfinished.";
  if (checks.results.length === 0) return "No check ran on this change. Set `verify-command` to have it tested.";
  if (checksAreStale(state)) return "The checks have not run on the latest commit.";
  // A signed commit has the same tree under another id.
  const twin = [...Object.values(heads), ...sent].find(({ local }) => local === checks.commit);
  const commit = shortSha(state.workflowsRefused ? checks.commit : (twin?.remote ?? checks.commit));
  return paragraphs(...checks.results.map((check) => checkResult(check, commit)));
}
