import type { Config } from "../config/config.js";
import { NOT_TESTED_FOOTNOTE } from "../delivery/status-text.js";
import type { PullHistory } from "../git/diff.js";
import type { FailedCheck } from "../github/failed-checks.js";
import type { Pull, Thread } from "../github/thread.js";
import { fillTemplate, oneLine, paragraphs, plural, shortSha } from "../lib/format.js";
import { bullets } from "../lib/markdown.js";
import { visibleText } from "../lib/prose.js";
import type { EarlierFinding } from "../review/earlier-findings.js";
import { filesByFolder, type PullDiff } from "../review/pull-diff.js";
import { isInsider, type Subject, type Task } from "../trigger/task.js";
import type { WorkPlan } from "../workspace/plan.js";
import { EARLIER_FINDINGS, FORK_NOTICE, FURTHER_REQUEST, partOfReview, REPLIES_FORMAT } from "./prompts.js";
import {
  commentsSection,
  hunkText,
  linkedIssuesSection,
  reviewThreadsText,
  ThreadBudget,
  untrusted,
} from "./thread-text.js";

export const THREAD_BUDGET = 100_000;

export interface TaskParts {
  task: Task;
  thread: Thread;
  plan: WorkPlan;
  history?: PullHistory;
  diff?: PullDiff;
  failedChecks: FailedCheck[];
  earlier: EarlierFinding[];
  budget: number;
  /** The part of the diff that this conversation is about, and for the last of several, what the others came to. */
  part?: { index: number; soFar: string };
}

function requestSection({ task, thread }: Pick<TaskParts, "task" | "thread">, budget: ThreadBudget): string {
  const { actor, line, kind, source } = task;
  if (kind === "direct") return "";
  const heading = kind === "automatic" || !actor ? "## The request" : `## The request, from ${actor.login}`;
  if (kind !== "automatic" && source?.type === "issue")
    return `${heading}\n\nDo what the title and description above ask.`;
  const around = thread.reviewThreads.find(({ rootId }) => rootId === line?.rootId);
  const lines = around?.range || line?.line;
  return paragraphs(
    heading,
    line &&
      `It was written on ${line.path}${lines ? `, line ${lines}` : ""} (thread ${line.rootId}), at the end of this hunk:`,
    line && hunkText(task, line.hunk, 40, budget.postCharacters),
    around &&
      around.posts.length > 1 &&
      `${reviewThreadsText(task, [{ ...around, hunk: "" }], budget)}\n\n### The request itself`,
    visibleText(task.text),
  );
}

function description(task: Task, subject: Subject, budget: ThreadBudget): { title: string; body: string } {
  const title = oneLine(visibleText(subject.title), 300);
  const text = visibleText(subject.body.replace(NOT_TESTED_FOOTNOTE, ""));
  // A description that is the request is never cut.
  const body = task.source?.type === "issue" && task.intent === "change" ? text : budget.share(text, 0.4);
  if (isInsider(task, subject)) return { title, body };
  return { title: untrusted(title).replaceAll("\n", ""), body: untrusted(body) };
}

function existingWork({ plan, thread }: TaskParts): string {
  const others = thread.linked.filter(({ number }) => number !== plan.pull?.number).map(({ number }) => `#${number}`);
  const continued = plan.route !== "none" && plan.start !== plan.trusted;
  const text = paragraphs(
    continued &&
      `The checkout is on ${plan.branch}, with the earlier work${plan.pull ? ` of open pull request #${plan.pull.number}` : ""}. Carry on from there. \`git diff origin/${plan.base}...HEAD\` shows it.`,
    others.length > 0 && `Other open pull requests for this issue: ${others.join(", ")}.`,
  );
  return text && `## Existing work\n\n${text}`;
}

const FILE_LIST_CHARACTERS = 12_000;

function diffSection({ diff, plan, task, part }: TaskParts): string {
  if (!diff) return "";
  const { index = 0, soFar = "" } = part ?? {};
  const { text, paths = [] } = diff.parts[index] ?? {};
  const inParts = diff.parts.length > 1;
  const range = `git diff ${shortSha(diff.from)} ${shortSha(diff.head)} -- PATH`;
  const renamed = diff.files
    .filter((file) => file.oldPath && (!inParts || paths.includes(file.path)))
    .map((file) => `${file.oldPath} to ${file.path}`);
  const change = paragraphs(
    inParts &&
      `All changed files:\n${filesByFolder(
        diff.files.map(({ path }) => path),
        FILE_LIST_CHARACTERS,
      )}`,
    text,
    renamed.length > 0 && `Renamed:\n${bullets(renamed, 50)}`,
    !inParts && diff.unshown.length > 0 && `Too long to show here; see \`${range}\`:\n${bullets(diff.unshown, 200)}`,
    diff.skipped.length > 0 && `Left out as lock files, generated, binary or ignored:\n${bullets(diff.skipped, 20)}`,
  );
  return paragraphs(
    diff.from === diff.mergeBase ? "## The diff" : `## What changed since the last review (${shortSha(diff.from)})`,
    plan.start !== diff.head &&
      `The pull request is closed. The checkout is on ${plan.base}, and a change gets a new pull request.`,
    `${plural(diff.files.length, "file")}. Each line has its number, then +, - or a space. Removed lines have their old number.`,
    change && (task.subject && isInsider(task, task.subject) ? change : untrusted(change)),
    inParts && partOfReview(index + 1, diff.parts.length, soFar),
  );
}

/** Each goes to the part that has its file, and to the first if none has. */
function findingsOfPart({ earlier, diff, part }: TaskParts): EarlierFinding[] {
  const partOf = (path: string) => Math.max(0, diff?.parts.findIndex(({ paths }) => paths.includes(path)) ?? 0);
  return earlier.filter(({ path }) => partOf(path) === (part?.index ?? 0));
}

/** A reviewer gets these so that it does not raise them again. */
const MOST_SETTLED = 10;

function reviewSections(parts: TaskParts, budget: ThreadBudget): string {
  const { task, thread, earlier } = parts;
  const reviewing = task.intent === "review";
  const open = thread.reviewThreads.filter(
    ({ resolved, rootId, posts }) =>
      !resolved && posts.length > 0 && rootId !== task.line?.rootId && !(reviewing && posts.every((post) => post.own)),
  );
  const threads = reviewThreadsText(task, open, budget);
  const settled = thread.reviewThreads.filter(({ resolved, posts }) => reviewing && resolved && !posts[0]?.own);
  const settledText = reviewThreadsText(task, settled.slice(-MOST_SETTLED), budget);
  // A change sees the others as review threads.
  const listed = earlier.filter(({ threadId }) => !threadId && task.intent === "change");
  // Their text and their place then are in the review's comment, so a change needs only enough to tell them apart.
  const findings = (reviewing ? findingsOfPart(parts) : listed).map(
    ({ id, resolved, path, line, body }) =>
      `${id} (${resolved ? "dismissed or fixed" : "open"}) ${path}${line && reviewing ? `:${line}` : ""}: ${oneLine(body, reviewing ? 300 : 100)}`,
  );
  return paragraphs(
    threads && `## Open review threads\n\n${threads}`,
    settledText && `## Resolved review threads\n\n${settledText}`,
    task.intent === "change" && (threads || task.line) && REPLIES_FORMAT,
    findings.length > 0 &&
      `## Earlier findings\n\n${EARLIER_FINDINGS[reviewing ? "review" : "change"]}\n${budget.share(findings.join("\n"), 0.5)}`,
  );
}

function historySection(
  { history, task, plan }: TaskParts,
  subject: Subject,
  pull: Pull,
  budget: ThreadBudget,
): string {
  const { commits = [], conflicts = [] } = history ?? {};
  const listed = (lines: string[]) => {
    const shown = lines.map((line) => oneLine(line, 200));
    const text = budget.share(bullets(shown, 50), 0.1);
    return isInsider(task, subject) ? text : untrusted(text);
  };
  const advice = plan.pull
    ? ` If the request is about that, run \`git merge origin/${pull.baseRef}\` and edit them.`
    : "";
  return paragraphs(
    commits.length > 0 && `## Latest commits, oldest first\n\n${listed(commits)}`,
    conflicts.length > 0 && `## Conflicts\n\nThese files conflict with ${pull.baseRef}.${advice}\n${listed(conflicts)}`,
  );
}

/** Each failure gets an equal share, so that none is left as a bare heading. */
function checksSection(failures: FailedCheck[], budget: ThreadBudget): string {
  const texts = failures.slice(0, 20).map(({ name, summary }) => `### ${name}\n${summary}`);
  const text = texts.map((one) => budget.share(one, 0.4 / texts.length)).join("\n\n");
  const more = text.includes("[job ") && "A whole log: `gh api repos/{owner}/{repo}/actions/jobs/ID/logs`.";
  return text && paragraphs("## Failing checks", untrusted(text), more);
}

function pullTask(parts: TaskParts, subject: Subject, pull: Pull, template: string): string {
  const { task, thread, failedChecks } = parts;
  const budget = new ThreadBudget(parts.budget);
  const triggerSection = requestSection(parts, budget);
  const { title, body } = description(task, subject, budget);

  const values = {
    prNumber: pull.number,
    prTitle: title,
    prBody: body,
    headRef: pull.headRef,
    baseRef: pull.baseRef,
    forkNotice: pull.fork ? FORK_NOTICE : "",
    triggerSection,
    ciChecksSection: checksSection(failedChecks, budget),
    diffStatSection: paragraphs(historySection(parts, subject, pull, budget), diffSection(parts)),
    otherCommentsSection: paragraphs(
      linkedIssuesSection(task, thread, budget),
      reviewSections(parts, budget),
      commentsSection(task, thread.posts, thread.unfetched, budget),
    ),
  };
  if (template) return fillTemplate(template, values);
  return paragraphs(
    `# Pull request #${pull.number}: ${title}`,
    `By ${subject.author}. It would merge ${pull.headRef} into ${pull.baseRef}. ${values.forkNotice}`.trim(),
    body,
    values.diffStatSection,
    values.ciChecksSection,
    values.otherCommentsSection,
    triggerSection,
  );
}

function issueTask(parts: TaskParts, subject: Subject, template: string): string {
  const { task, thread } = parts;
  const budget = new ThreadBudget(parts.budget);
  const { title, body } = description(task, subject, budget);
  const values = {
    issueNumber: subject.number,
    issueTitle: title,
    issueBody: body,
    existingWorkSection: existingWork(parts),
    triggeringCommentSection: requestSection(parts, budget),
    recentCommentsSection: commentsSection(task, thread.posts, thread.unfetched, budget),
  };
  if (template) return fillTemplate(template, values);
  const { existingWorkSection, recentCommentsSection, triggeringCommentSection } = values;
  return paragraphs(
    `# Issue #${subject.number}: ${title}`,
    body,
    existingWorkSection,
    recentCommentsSection,
    triggeringCommentSection,
  );
}

/** A request that reached the running agent. */
export const furtherRequest = (task: Task, thread: Thread) =>
  paragraphs(
    requestSection({ task, thread }, new ThreadBudget(THREAD_BUDGET / 4)),
    FURTHER_REQUEST,
    task.line && REPLIES_FORMAT,
  );

/** The first message: the context, fitted to its budget, and then the request in full. */
export function buildTask(config: Config, parts: TaskParts): string {
  const { subject, kind, text } = parts.task;
  const { pull } = parts.thread;
  const direct = kind === "direct";
  const context =
    subject &&
    (pull
      ? pullTask(parts, subject, pull, direct ? "" : config["task-pr"])
      : issueTask(parts, subject, direct ? "" : config["task-issue"]));
  const prompt = direct && fillTemplate(config["task-direct"] || "{{prompt}}", { prompt: text });
  return paragraphs(context, context && prompt && "## The request", prompt);
}
