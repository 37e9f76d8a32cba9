// A pull request's title and body. The action replaces what it wrote itself, and a person's text only when they ask.

import { createHash } from "node:crypto";
import { marker } from "../github/record.js";
import { oneLine, paragraphs } from "../lib/format.js";
import { plainLine } from "../lib/markdown.js";
import { asPostable } from "../lib/outside-images.js";
import { proseOf, sanitizeMarkdown, visibleText } from "../lib/prose.js";
import { redact } from "../lib/redact.js";
import type { PlannedRun } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import type { Task } from "../trigger/task.js";
import { askedFor, titleOf } from "../trigger/words.js";
import { CLOSES, CONVENTIONAL } from "../workspace/commit-message.js";
import { hasWork } from "../workspace/state.js";
import type { PullText } from "./state.js";
import { answerProse, fileList, NOT_TESTED_FOOTNOTE, pullStatus } from "./status-text.js";

const MOST_CHARACTERS = 65_000;
const END = marker("end");
const PART_OF = String.raw`\b(?:part of|towards?|partially \w+) +`;

/** `sanitizeMarkdown` puts this after a word that would close an issue. */
const JOINER = "\u2060";

type Part = "title" | "description";

/** What the agent gave gh counts before its outcome block. */
const given = ({ delivery, agent }: Journal, part: Part) => delivery.proposed?.[part] ?? agent.outcome[part];

/** A person asked for a new version of this part of a pull request that was there before the run. */
export function isAskedFor({ journal, plan }: PlannedRun, part: Part): boolean {
  const names = [journal.delivery.proposed, journal.agent.outcome].flatMap((source) => source?.reword ?? []);
  return Boolean(plan.pull && given(journal, part) && names.includes(part));
}

/** A model may fill its block in after a mere question, so with no change it counts only if the request names the part. */
export function hasNew(run: PlannedRun, part: Part): boolean {
  const { journal, task } = run;
  const named = part === "title" ? /title|renam|reword/i : /description|reword/i;
  return isAskedFor(run, part) || Boolean(given(journal, part) && (hasWork(journal) || named.test(task.text)));
}

/** Tells later whether someone edited the text. GitHub's editor changes every line end. */
const digest = (text: string) =>
  createHash("sha256").update(text.replaceAll(JOINER, "").replace(/\s+/g, " ").trim()).digest("hex").slice(0, 12);

const issueOf = ({ kind, subject }: Task) =>
  kind !== "direct" && subject?.isPull === false ? subject.number : undefined;

/** Nothing if the agent did not say. */
function closesIssue({ journal, task }: PlannedRun): boolean | undefined {
  const isPart = new RegExp(`${PART_OF}#${issueOf(task)}\\b`, "i").test(given(journal, "description") ?? "");
  return issueOf(task) ? !isPart && journal.agent.outcome.closes : undefined;
}

function pullTitle(run: PlannedRun): string {
  const { journal, config, task } = run;
  const [issue, asked] = [issueOf(task), titleOf(task, config)];
  const title = given(journal, "title") ?? (issue && !CONVENTIONAL.test(asked) ? `Fix #${issue}: ${asked}` : asked);
  // A squash merge makes the title a commit's subject, which can close the issue too.
  const closing = new RegExp(`${CLOSES}(?=#${issue}\\b)`, "gi");
  return oneLine(redact(closesIssue(run) === false ? title.replace(closing, "Part of ") : title), 200);
}

function opening({ task }: PlannedRun): string {
  const link = task.subject && `${issueOf(task) ? "Resolves" : "Requested in"} #${task.subject.number}`;
  return paragraphs(marker("pull"), link);
}

function withLink(run: PlannedRun, body: string): string {
  const closes = closesIssue(run);
  const link = new RegExp(String.raw`(?<=${marker("pull")}\s{1,4})(?:Resolves|Part of)(?= #${issueOf(run.task)}\b)`);
  return closes === undefined ? body : body.replace(link, closes ? "Resolves" : "Part of");
}

/** A description that closes the issue itself, as a template may ask, stands as written in place of our own line. */
function linkedOnce(body: string): string {
  const [line = "", issue] = new RegExp(String.raw`(?<=${marker("pull")}\s{1,4})Resolves #(\d+)`).exec(body) ?? [];
  const closing = body.replace(new RegExp(`${JOINER}(?=:? +#${issue}\\b)`, "g"), "");
  return closing === body ? body : closing.replace(line, marker(`issue ${issue}`));
}

/** Undoes `linkedOnce`, as the description may be about to change. */
function withOwnLink(body: string): string {
  const [mark, issue] = new RegExp(marker(String.raw`issue (\d+)`)).exec(body) ?? [];
  const closing = new RegExp(`${CLOSES}(?=#${issue}\\b)`, "gi");
  return mark
    ? body.replace(closing, (word) => word.replace(/\w+/, `$&${JOINER}`)).replace(mark, `Resolves #${issue}`)
    : body;
}

const postable = ({ job }: PlannedRun, text: string) =>
  sanitizeMarkdown(redact(text), 20_000, `*The rest is in the [job summary](${job.runUrl}).*`);

/** Without the template's comments, the status that the agent read in the old body, or a second link to the issue. */
function description(run: PlannedRun): string {
  const link = `(?:${CLOSES}|${PART_OF})#${issueOf(run.task) ?? "\\d+"}\\.?`;
  const atEitherEnd = new RegExp(String.raw`^${link}(?:\n|$)|(?=\n\n)(?<!^#.*\n*|\n#.*\n*)\n\n${link}$`, "gi");
  const text = visibleText(given(run.journal, "description") ?? "");
  const withoutStatus = text
    .replace(NOT_TESTED_FOOTNOTE, "")
    .replace(/\n## Status\n+(?=[✅❌]|No check|The (?:action|agent|checks))[\s\S]*/u, "")
    .trim();
  return postable(run, withoutStatus.replace(atEitherEnd, "").trim());
}

/** Stands in for a description. */
function summary(run: PlannedRun, first: boolean): string {
  const { agent, task, delivery } = run.journal;
  const text = answerProse(agent);
  return paragraphs(
    first ? text && "## Summary" : `## Follow-up: ${plainLine(askedFor(task, run.config))}`,
    text && postable(run, text),
    delivery.files?.length && `${first ? "##" : "###"} Changes\n\n${fileList(delivery.files)}`,
  );
}

export const pullSection = (name: string, text: string) => `${marker(name)}\n${text}\n${END}`;

const STATUS = new RegExp(String.raw`${marker("status")}[\s\S]*?${END}`);
const TITLE_MARK = new RegExp(marker(String.raw`title \w+`));
/** A run's part of the body. One without a digest is from an older release, and may have been edited. */
const RUN_PART = new RegExp(String.raw`${marker(String.raw`run (\S+)(?: (\w+))?`)}([\s\S]*?)${END}`, "g");

const without = (body: string, part: string) =>
  part ? paragraphs(...body.split(part).map((piece) => piece.trim())) : body;

/** The body up to the status. A description covers the whole change, so it replaces what earlier runs wrote. */
function withRunPart(run: PlannedRun, body: string): string {
  const { journal, job } = run;
  const parts = [...body.matchAll(RUN_PART)].map(([whole, key, sum, text = ""]) => ({
    whole,
    ours: key === journal.key,
    edited: sum !== digest(text),
  }));
  const [asked, described] = [isAskedFor(run, "description"), hasNew(run, "description")];
  // A model that gives its outcome block with no description means that the old one still holds.
  const stillHolds = run.plan.pull && journal.agent.outcome.status;
  if (!described && (stillHolds || !hasWork(journal))) return body;
  if (described && !asked && parts.some(({ ours, edited }) => edited && !ours)) {
    journal.note("The pull request's description was edited, so it stays as it is. Ask for a new one to replace it.");
    return body;
  }
  const replaced = parts.filter(({ ours, edited }) => asked || (!edited && (described || ours)));
  const isFirst = parts.every(({ ours }) => ours);
  const text = asPostable(described ? description(run) : summary(run, isFirst), job.serverUrl);
  const rest = replaced.reduce((left, { whole }) => without(left, whole), body);
  return paragraphs(rest, pullSection(`run ${journal.key} ${digest(text)}`, text));
}

/** The title and body of the action's own pull request, given what they are now. The title is without `WIP`. */
export function ownPullText(run: PlannedRun, current?: PullText): PullText {
  const { body = "", title: old = "" } = current ?? {};
  const [oldMark = "", oldStatus = ""] = [TITLE_MARK, STATUS].map((pattern) => pattern.exec(body)?.[0]);
  const markOf = (text: string) => marker(`title ${digest(text)}`);
  const asked = isAskedFor(run, "title");
  const retitled = !current || asked || (oldMark === markOf(old) && (!run.plan.pull || hasNew(run, "title")));
  const title = retitled ? pullTitle(run) : old;
  // A title that was asked for is that person's from now on.
  const mark = !asked && (retitled ? markOf(title) : oldMark);
  const status = hasWork(run.journal)
    ? pullSection("status", asPostable(pullStatus(run), run.job.serverUrl))
    : oldStatus;
  const rest = withLink(run, without(without(withOwnLink(body), oldMark), oldStatus) || opening(run));
  const candidates = [withRunPart(run, rest), rest].map((text) => paragraphs(linkedOnce(text), status, mark));
  return { title, body: candidates.find((text) => text.length < MOST_CHARACTERS) ?? body };
}

/** The same for a person's pull request. A new description still closes the issues that theirs did. */
export function theirPullText(run: PlannedRun, current: PullText): PullText {
  const links = proseOf(current.body).match(new RegExp(String.raw`${CLOSES}[\w./-]{0,100}#\d+`, "gi")) ?? [];
  return {
    title: isAskedFor(run, "title") ? pullTitle(run) : current.title,
    body: isAskedFor(run, "description")
      ? paragraphs(asPostable(description(run), run.job.serverUrl), ...new Set(links))
      : current.body,
  };
}
