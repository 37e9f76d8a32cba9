import { statusOf } from "../github/client.js";
import { marker } from "../github/record.js";
import { messageOf } from "../lib/errors.js";
import { paragraphs, plural, shortSha } from "../lib/format.js";
import { log } from "../lib/log.js";
import { sanitizeMarkdown } from "../lib/prose.js";
import type { RunContext } from "../run/context.js";
import { findingList, inlineComment, markedFixed } from "./finding.js";
import type { PlacedFinding, ReviewScope } from "./sort.js";

/** GitHub times out on reviews with very many comments. */
const MOST_INLINE = 50;
const LIST_CHARACTERS = 50_000;
const VERDICT_CHARACTERS = 8000;

const PULL_NOW = `query Reviews($owner: String!, $repo: String!, $number: Int!) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) {
    headRefOid reviews(last: 50) { nodes { url body viewerDidAuthor comments { totalCount } } }
  } }
}`;

type ReviewNode = { url: string; body: string; viewerDidAuthor: boolean; comments: { totalCount: number } };
type PullNow = { repository: { pullRequest: { headRefOid: string; reviews: { nodes: ReviewNode[] } } } };

export interface PostedReview {
  url: string;
  /** False when GitHub refused the line comments, and all findings are in the body. */
  onLines: boolean;
}

const markerOf = ({ journal }: RunContext) => marker(`review ${journal.key}`);

/** The pull request's head now, and this run's review if it is there already. */
export async function lookAtPull(run: RunContext): Promise<{ head: string; posted?: PostedReview }> {
  const variables = { ...run.job.repo, number: run.journal.task.subject?.number };
  const { headRefOid, reviews } = (await run.github.graphql<PullNow>(PULL_NOW, variables)).repository.pullRequest;
  const own = reviews.nodes.find((node) => node.viewerDidAuthor && node.body.startsWith(markerOf(run)));
  return { head: headRefOid, posted: own && { url: own.url, onLines: own.comments.totalCount > 0 } };
}

export const inlineAmong = (fresh: PlacedFinding[]) => fresh.filter(({ anchor }) => anchor).slice(0, MOST_INLINE);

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
    `${markerOf(run)}\n**Infer found ${plural(fresh.length, "problem")} in ${shortSha(review.head)}.**`,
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
export async function postReview(run: RunContext, review: ReviewScope, fresh: PlacedFinding[]): Promise<PostedReview> {
  const inline = inlineAmong(fresh);
  try {
    return await send(run, review, fresh, inline);
  } catch (error) {
    if (statusOf(error) !== 422 || inline.length === 0) throw error;
    log.info(`The findings go in the review's body, as its line comments were refused. ${messageOf(error)}`);
    return send(run, review, fresh, []);
  }
}

const FIRST_COMMENT = `query Finding($id: ID!) {
  node(id: $id) { ... on PullRequestReviewThread { comments(first: 1) { nodes { id body } } } }
}`;
const EDIT = `mutation Fixed($id: ID!, $body: String!) {
  updatePullRequestReviewComment(input: { pullRequestReviewCommentId: $id, body: $body }) { clientMutationId }
}`;
const RESOLVE = "mutation Resolve($id: ID!) { resolveReviewThread(input: { threadId: $id }) { clientMutationId } }";

type FirstComment = { node: { comments: { nodes: { id: string; body: string }[] } } };

/**
 * Resolving needs `contents: write`, which a review workflow rarely has. So the comment is marked first, which also
 * lets later reviews tell a fixed finding, which may come back, from a dismissed one.
 */
export async function closeThread({ github }: RunContext, id: string, head: string): Promise<void> {
  try {
    const [first] = (await github.graphql<FirstComment>(FIRST_COMMENT, { id })).node.comments.nodes;
    const body = first && markedFixed(first.body, head);
    if (body !== first?.body) await github.graphql(EDIT, { id: first?.id, body });
    await github.graphql(RESOLVE, { id });
  } catch (error) {
    log.info(`A fixed finding's thread stays open. Resolving needs \`contents: write\`. ${messageOf(error)}`);
  }
}
