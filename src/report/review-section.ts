import type { Job } from "../config/job.js";
import { paragraphs, plural, shortSha } from "../lib/format.js";
import { bullets, code, details, plainLine } from "../lib/markdown.js";
import { findingList, placeLink, type ReviewedRange } from "../review/finding.js";
import type { Journal } from "../run/journal.js";

const SECTION_CHARACTERS = 30_000;

function fileList(paths: string[], summary: string): string {
  const names = paths.map((path) => code(path));
  return paths.length > 0 ? details(`${plural(paths.length, "file")} ${summary}`, bullets(names, 50, 2000)) : "";
}

function rangeOf({ repoUrl, from, head }: ReviewedRange, mergeBase: string): string {
  const link = (text: string) => `[${text}](${repoUrl}/compare/${from}...${head})`;
  return from === mergeBase
    ? `Reviewed ${link("the whole pull request")} at ${shortSha(head)}.`
    : `Reviewed ${link("what changed")} from ${shortSha(from)} to ${shortSha(head)}.`;
}

/** The part of the comment that follows a review's answer. */
export function reviewSection({ review: { scope: review, result: reviewResult } }: Journal, { repoUrl }: Job): string {
  if (!review || !reviewResult) return "";
  const { listed, inline, url, standing, fixed } = reviewResult;
  const reviewed = { ...review, repoUrl };
  const open = standing.map((finding) => `${placeLink(finding, reviewed)}: ${plainLine(finding.body, 400)}`);
  const rest = paragraphs(
    url && `**[${plural(inline, "finding")} in the review](${url})**`,
    open.length > 0 && `### Still open from earlier reviews\n\n${bullets(open, 50, 10_000)}`,
    fixed > 0 && `✅ ${plural(fixed, "earlier finding")} fixed.`,
    rangeOf(reviewed, review.mergeBase),
    fileList(review.skipped, "skipped: lock files, generated or binary"),
    fileList(review.unshown, "left out of the diff for size, which the agent had to open itself"),
  );
  const heading = `### ${plural(listed.length, review.earlier.length > 0 ? "new finding" : "finding")}`;
  const room = SECTION_CHARACTERS - rest.length - heading.length - 4;
  return paragraphs(listed.length > 0 && `${heading}\n\n${findingList(listed, reviewed, room)}`, rest);
}
