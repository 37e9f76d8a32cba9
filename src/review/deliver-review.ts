import type { AgentState } from "../agent/state.js";
import { AUTHORSHIP, statusOf } from "../github/client.js";
import { resolveThread } from "../github/posts.js";
import { marker, type RememberedFinding } from "../github/record.js";
import { messageOf } from "../lib/errors.js";
import { clip, firstThatFit, paragraphs, shortSha } from "../lib/format.js";
import { pathMatcher } from "../lib/globs.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { sanitizeMarkdown } from "../lib/prose.js";
import type { RunContext } from "../run/context.js";
import type { EarlierFinding } from "./earlier-findings.js";
import { countBySeverity, countsText, findingList, gistOf, inlineComment, isAtLeast, markedFixed } from "./finding.js";
import { type PlacedFinding, sortFindings } from "./sort.js";
import { progressOf, type ReviewScope } from "./state.js";

/** GitHub times out on reviews with very many comments. */
const MOST_INLINE = 50;
const LIST_CHARACTERS = 50_000;
const VERDICT_CHARACTERS = 8000;

const PULL_NOW = `query Reviews($owner: String!, $repo: String!, $number: Int!) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) {
    headRefOid reviews(last: 50) { nodes { url body ${AUTHORSHIP} comments { totalCount } } }
  } }
}`;

type ReviewNode = { url: string; body: string; viewerDidAuthor: boolean; comments: { totalCount: number } };
type PullNow = { repository: { pullRequest: { headRefOid: string; reviews: { nodes: ReviewNode[] } } } };

interface PostedReview {
  url: string;
  /** False when GitHub refused the line comments, and all findings are in the body. */
  onLines: boolean;
}

const markerOf = ({ journal }: RunContext) => marker(`review ${journal.key}`);

/** The pull request's head now, and this run's review if it is there already. */
async function lookAtPull(run: RunContext): Promise<{ head: string; posted?: PostedReview }> {
  const variables = { ...run.job.repo, number: run.journal.task.subject?.number };
  const { headRefOid, reviews } = (await run.github.graphql<PullNow>(PULL_NOW, variables)).repository.pullRequest;
  const own = reviews.nodes.find((node) => node.viewerDidAuthor && node.body.startsWith(markerOf(run)));
  return { head: headRefOid, posted: own && { url: own.url, onLines: own.comments.totalCount > 0 } };
}

const inlineAmong = (fresh: PlacedFinding[]) => fresh.filter(({ anchor }) => anchor).slice(0, MOST_INLINE);

function commentOf({ finding, key, anchor }: PlacedFinding) {
  const range = anchor && anchor.start < anchor.line && { start_line: anchor.start, start_side: anchor.side };
  const body = inlineComment(finding, key, anchor?.replacement);
  return { path: finding.path, side: anchor?.side, line: anchor?.line, ...range, body };
}

async function send(
  run: RunContext,
  review: ReviewScope,
  fresh: PlacedFinding[],
  inline: PlacedFinding[],
): Promise<PostedReview> {
  const { task, agent } = run.journal;
  const others = fresh.filter((placed) => !inline.includes(placed)).map(({ finding }) => finding);
  const body = paragraphs(
    `${markerOf(run)}\n**Infer found ${countsText(countBySeverity(fresh.map(({ finding }) => finding)))} in ${shortSha(review.head)}.**`,
    // The comment that automatic reviews share is far up the page, and its edits notify no one.
    task.kind === "automatic" && sanitizeMarkdown(agent.answer, VERDICT_CHARACTERS),
    others.length > 0 && inline.length > 0 && "### Not shown on a line",
    others.length > 0 && findingList(others, { ...review, repoUrl: run.job.repoUrl }, LIST_CHARACTERS),
  );
  const comments = inline.map(commentOf);
  const onLines = inline.length > 0;
  const find = async () => {
    const { posted } = await lookAtPull(run);
    return posted && { html_url: posted.url };
  };
  const pull = { ...run.job.repo, pull_number: task.subject?.number ?? 0, commit_id: review.head };
  const { data } = await run.github.rest.pulls.createReview({
    ...pull,
    event: "COMMENT",
    body,
    comments,
    request: { find },
  });
  return { url: data.html_url, onLines };
}

/** GitHub does not say which line it objects to, so after a 422 every finding goes in the body. */
async function postReview(
  run: RunContext,
  review: ReviewScope,
  fresh: PlacedFinding[],
  inline = inlineAmong(fresh),
): Promise<PostedReview | undefined> {
  try {
    return await send(run, review, fresh, inline);
  } catch (error) {
    if (statusOf(error) === 422 && inline.length > 0) {
      log.info(`The findings go in the review's body, as its line comments were refused. ${messageOf(error)}`);
      return postReview(run, review, fresh, []);
    }
    const note = `The findings are listed here because the review could not be posted (${code(messageOf(error))}). \`review-inline\` needs the \`pull-requests: write\` permission.`;
    log.warning(note);
    run.journal.note(note);
    return undefined;
  }
}

/** The record shares a comment with the answer and the findings. */
const RECORD_CHARACTERS = 10_000;
const SUPERSEDED = "A newer push superseded this one.";

const asRemembered = ({ key, path, line, severity, body }: RememberedFinding) => ({ key, path, line, severity, body });

/** Shortens the texts before it forgets any finding, and then forgets the last ones. */
function fitted(findings: RememberedFinding[]): RememberedFinding[] {
  const each = Math.max(80, Math.floor(RECORD_CHARACTERS / findings.length) - 100);
  const short = findings.map((finding) => ({ ...asRemembered(finding), body: clip(gistOf(finding.body), each) }));
  // The record spells these characters with six each.
  return firstThatFit(short, RECORD_CHARACTERS, (one) => JSON.stringify(one).replace(/[<>@-]/g, "escape").length);
}

/** The newer push has usually cancelled this run, and its own review must not be overwritten with that news. */
async function skipIfOvertaken(run: RunContext): Promise<void> {
  const now = await lookAtPull(run).catch(() => undefined);
  if (now && now.head !== run.journal.task.subject?.headSha) run.journal.save("review", { skipped: SUPERSEDED });
}

/**
 * Posts the findings that are new, and leaves what the comment must say in the journal. Safe to repeat.
 * `delivered` is the commit with which a run that changed the pull request finished.
 */
export async function deliverReview(run: RunContext, delivered?: string): Promise<void> {
  const { journal, config, job } = run;
  const { task, agent } = journal;
  const { scope: review, result: reviewResult, skipped } = journal.review;
  const { ending } = journal.run;
  if (reviewResult || skipped) return;
  const automatic = task.kind === "automatic";
  const reviewing = task.intent === "review";
  const isIgnored = pathMatcher(config["review-ignore"]);
  const findings = agent.findings?.filter(
    (one) => isAtLeast(config["review-min-severity"], one) && !isIgnored(one.path),
  );
  const claimed = reviewing || delivered ? claimedFixed(agent, review?.earlier ?? []) : [];
  const hasRead = reviewing && (!ending || ending.kind === "done" || review?.ahead);
  // Findings that are paid for are posted however the run ended.
  if (!review || !(hasRead || findings?.length || claimed.length > 0))
    return automatic ? skipIfOvertaken(run) : undefined;
  const [{ fresh, standing, fixed }, now] = await Promise.all([
    sortFindings(run.hostGit, job.workspace, review, { findings, fixed: claimed }),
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
  const posted = wanted ? (now?.posted ?? (await postReview(run, review, fresh))) : undefined;
  for (const finding of fixed) await closeThread(run, finding, delivered ?? review.head);

  const inline = posted?.onLines ? inlineAmong(fresh) : [];
  const threadless = fresh.filter((placed) => !inline.includes(placed));
  journal.save("review", {
    result: {
      listed: posted ? [] : fresh.map(({ finding }) => finding),
      inline: posted ? fresh.length : 0,
      url: posted?.url,
      hasVerdict: automatic && posted !== undefined,
      counts: countBySeverity([...fresh.map(({ finding }) => finding), ...standing]),
      ...progressOf(journal, review),
      remembered: fitted([
        ...threadless.map(({ finding, key }) => ({ ...finding, key })),
        ...standing.filter(({ threadId }) => !threadId),
      ]),
      standing: standing.map(asRemembered),
      fixed: fixed.map(asRemembered),
    },
  });
}

// Closing the findings that the code now fixes.

/** The ids of the earlier findings that the model calls fixed, in its block or by a reply to their thread. */
function claimedFixed({ fixed = [], outcome }: AgentState, earlier: EarlierFinding[]): string[] {
  const answered = outcome.replies?.filter(({ resolve }) => resolve).map(({ thread }) => thread) ?? [];
  return [...fixed, ...earlier.filter(({ rootId }) => rootId && answered.includes(rootId)).map(({ id }) => id)];
}

/**
 * Resolving needs `contents: write`, which a review workflow rarely has. So the comment is marked first, which also
 * lets later reviews tell a fixed finding, which may come back, from a dismissed one.
 */
async function closeThread(run: RunContext, { threadId, rootId }: EarlierFinding, commit: string): Promise<void> {
  if (!threadId || !rootId) return;
  const { pulls } = run.github.rest;
  const first = { ...run.job.repo, comment_id: rootId };
  try {
    const { data } = await pulls.getReviewComment(first);
    const body = markedFixed(data.body, commit);
    if (body !== data.body) await pulls.updateReviewComment({ ...first, body });
    await resolveThread(run, threadId);
  } catch (error) {
    log.info(`A fixed finding's thread stays open. Resolving needs \`contents: write\`. ${messageOf(error)}`);
  }
}
