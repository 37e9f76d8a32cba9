import type { RememberedFinding } from "../github/record.js";
import { messageOf } from "../lib/errors.js";
import { clip, firstThatFit, paragraphs } from "../lib/format.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import type { RunContext } from "../run/context.js";
import type { EarlierFinding } from "./earlier-findings.js";
import { type Finding, gistOf } from "./finding.js";
import { closeThread, inlineAmong, lookAtPull, type PostedReview, postReview } from "./post.js";
import type { PullDiff } from "./pull-diff.js";
import { type PlacedFinding, type ReviewScope, sortFindings } from "./sort.js";

/** The record shares a comment with the answer and the findings. */
const RECORD_CHARACTERS = 10_000;
const SUPERSEDED = "A newer push superseded this one.";

/** Shortens the texts before it forgets any finding, and then forgets the last ones. */
function fitted(findings: RememberedFinding[]): RememberedFinding[] {
  const each = Math.max(80, Math.floor(RECORD_CHARACTERS / findings.length) - 100);
  const short = findings.map(({ key, path, line, body }) => ({ key, path, line, body: clip(gistOf(body), each) }));
  // The record spells these characters with six each.
  return firstThatFit(short, RECORD_CHARACTERS, (one) => JSON.stringify(one).replace(/[<>@-]/g, "escape").length);
}

async function tryToPost(
  run: RunContext,
  review: ReviewScope,
  fresh: PlacedFinding[],
): Promise<PostedReview | undefined> {
  try {
    return await postReview(run, review, fresh);
  } catch (error) {
    const note = `The findings are listed here because the review could not be posted (${code(messageOf(error))}). \`review-inline\` needs the \`pull-requests: write\` permission.`;
    log.warning(note);
    run.journal.note(note);
    return undefined;
  }
}

/** The newer push has usually cancelled this run, and its own review must not be overwritten with that news. */
async function skipIfOvertaken(run: RunContext): Promise<void> {
  const now = await lookAtPull(run).catch(() => undefined);
  if (now && now.head !== run.journal.task.subject?.headSha) run.journal.save("review", { skipped: SUPERSEDED });
}

/** Posts the findings that are new, and leaves what the comment must say in the journal. Safe to repeat. */
export async function deliverReview(run: RunContext): Promise<void> {
  const { journal, config, job } = run;
  const { task, agent } = journal;
  const { scope: review, result: reviewResult, skipped } = journal.review;
  const { ending } = journal.run;
  if (reviewResult || skipped) return;
  const automatic = task.kind === "automatic";
  // Findings that are paid for are posted however the run ended.
  if (!review || (ending && ending.kind !== "done" && !agent.findings?.length)) {
    return automatic ? skipIfOvertaken(run) : undefined;
  }
  const [{ fresh, standing, fixed }, now] = await Promise.all([
    sortFindings(run.hostGit, job.workspace, review, agent),
    // A review that is paid for is worth more than the certainty that it is the latest.
    automatic || config["review-inline"] ? lookAtPull(run).catch(() => undefined) : undefined,
  ]);
  if (automatic && now && now.head !== review.head && !now.posted)
    return journal.save("review", { skipped: SUPERSEDED });

  if (fresh.length > 0) {
    await log.group("The review's findings", async () => {
      for (const { path, line, severity, body, suggestion } of fresh.map(({ finding }) => finding)) {
        log.info(paragraphs(`${path}${line ? `:${line}` : ""} (${severity})`, body, suggestion));
      }
    });
  }
  const wanted = config["review-inline"] && fresh.length > 0;
  const posted = wanted ? (now?.posted ?? (await tryToPost(run, review, fresh))) : undefined;
  for (const { threadId } of fixed) if (threadId) await closeThread(run, threadId, review.head);

  const inline = posted?.onLines ? inlineAmong(fresh) : [];
  const threadless = fresh.filter((placed) => !inline.includes(placed));
  journal.save("review", {
    result: {
      listed: posted ? [] : fresh.map(({ finding }) => finding),
      inline: posted ? fresh.length : 0,
      url: posted?.url,
      remembered: fitted([
        ...threadless.map(({ finding, key }) => ({ ...finding, key })),
        ...standing.filter(({ threadId }) => !threadId),
      ]),
      standing: standing.map(({ key, path, line, body }) => ({ key, path, line, body })),
      fixed: fixed.length,
    },
  });
}

export interface ReviewResult {
  /** Findings that are not on a line of the diff, and so belong in the comment. */
  listed: Finding[];
  inline: number;
  url?: string;
  /** The findings that no review thread holds, this review's and the earlier ones that still stand. */
  remembered: RememberedFinding[];
  standing: RememberedFinding[];
  fixed: number;
}

/** The journal's part about a review. */
export interface ReviewState {
  scope?: ReviewScope;
  result?: ReviewResult;
  /** Why an automatic review posts nothing after all. */
  skipped?: string;
}

/** Records what is under review. An automatic review that would have nothing to read is skipped. */
export function beginReview({ journal, task }: RunContext, diff: PullDiff, earlier: EarlierFinding[]): void {
  const { text, files, ...range } = diff;
  const leftOut = diff.skipped.length > 0 || diff.from !== diff.mergeBase;
  const idle = task.kind === "automatic" && leftOut && !text && diff.unshown.length === 0;
  const skipped = idle ? "Nothing but lock files, generated files or binaries has changed." : undefined;
  journal.save("review", { scope: { ...range, earlier }, skipped });
}
