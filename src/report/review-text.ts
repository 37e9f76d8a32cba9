// A review in the comment: its heading, its findings, and what it read.

import type { Job } from "../config/job.js";
import { paragraphs, plural, shortSha } from "../lib/format.js";
import { bullets, code, details, plainLine } from "../lib/markdown.js";
import { countsText, findingList, placeLink } from "../review/finding.js";
import type { ReviewScope } from "../review/state.js";
import type { Journal } from "../run/journal.js";
import { hasWork } from "../workspace/state.js";
import type { Report } from "./report.js";

const SECTION_CHARACTERS = 30_000;

/** Says what was found. Only a review that read everything and has no open finding gets a tick. */
export function reviewHeading({ journal, status }: Report): string | undefined {
  const { result } = journal.review;
  const found = result && countsText(result.counts);
  const isReview = journal.task.intent === "review" || (found && !hasWork(journal));
  if (!result || !isReview || status === "failed" || status === "needs-input") return undefined;
  if (status === "stopped-early") return `⚠️ Infer Review: Stopped early${found && `, with ${found}`}`;
  if (found) return `🔍 Infer Review: ${found}`;
  return journal.agent.unlisted ? "🔍 Infer Review" : "✅ Infer Review: No findings";
}

function whatWasRead(scope: ReviewScope, unreadFiles: string[], repoUrl: string): string {
  const { from, head, mergeBase, resumed, skipped } = scope;
  const link = (text: string) => `[${text}](${repoUrl}/compare/${from}...${head})`;
  const names = (paths: string[]) =>
    bullets(
      paths.map((path) => code(path)),
      200,
      6000,
    );
  const whole = resumed
    ? `${link("what the last review had not read")}, and what changed since,`
    : link(unreadFiles.length > 0 ? "part of the pull request" : "the whole pull request");
  return paragraphs(
    from === mergeBase
      ? `Reviewed ${whole} at ${shortSha(head)}.`
      : `Reviewed ${link("what changed")} from ${shortSha(from)} to ${shortSha(head)}.`,
    unreadFiles.length > 0 &&
      `**Not read: ${plural(unreadFiles.length, "file")}.** The next review starts with them.\n\n${names(unreadFiles)}`,
    skipped.length > 0 &&
      details(`${plural(skipped.length, "file")} skipped: lock files, generated, binary or ignored`, names(skipped)),
  );
}

/** The part of the comment that follows the answer. */
export function reviewSection({ review: { scope, result }, task, run }: Journal, { repoUrl }: Job): string {
  if (!scope || !result) return "";
  const { listed, inline, url, standing, fixed, unreadFiles } = result;
  const reviewed = { ...scope, repoUrl };
  const open = standing.map((finding) => `${placeLink(finding, reviewed)}: ${plainLine(finding.body, 400)}`);
  const done = fixed.map(({ path, body }) => `${code(path)}: ${plainLine(body, 150)}`);
  const finishedAPart = !run.ending || run.ending.kind === "done" || scope.ahead;
  const rest = paragraphs(
    url && `**[${plural(inline, "finding")} in the review](${url})**`,
    open.length > 0 && `### Still open from earlier reviews\n\n${bullets(open, 50, 10_000)}`,
    done.length > 0 && details(`${plural(done.length, "earlier finding")} fixed.`, bullets(done, 20, 3000)),
    task.intent === "review" && finishedAPart && whatWasRead(scope, unreadFiles, repoUrl),
  );
  const heading = `### ${plural(listed.length, scope.earlier.length > 0 ? "new finding" : "finding")}`;
  const room = SECTION_CHARACTERS - rest.length - heading.length - 4;
  return paragraphs(listed.length > 0 && `${heading}\n\n${findingList(listed, reviewed, room)}`, rest);
}
