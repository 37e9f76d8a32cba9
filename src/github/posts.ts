// What differs between the places where people write: how to reply there, and how to reach one post.

import type { Job } from "../config/job.js";
import type { RunContext } from "../run/context.js";
import type { RetryOptions } from "./client.js";

/** Where the run's comment goes. */
export type ReplyTarget =
  | { type: "conversation"; number: number }
  /** Only a review thread's first comment takes replies. */
  | { type: "line"; number: number; rootId: number };

/** A description, a comment or a review, on the issue or pull request `number`. */
export interface PostAddress {
  type: "issue" | "comment" | "review-comment" | "review";
  id: number;
  number: number;
}

type Connected = Pick<RunContext, "github" | "job">;
type Replying<T> = Promise<{ data: T }>;

export interface ReplyApi {
  list(page: { since: string; page: number; per_page: number }): Replying<{ id: number; body?: string }[]>;
  create(body: string, request: RetryOptions): Replying<{ id: number; user?: { login: string } | null }>;
  update(id: number, body: string, request: RetryOptions): Replying<unknown>;
}

export function repliesAt({ github, job: { repo } }: Connected, target: ReplyTarget): ReplyApi {
  const { issues, pulls } = github.rest;
  if (target.type === "line") {
    const pull = { ...repo, pull_number: target.number };
    return {
      list: (page) => pulls.listReviewComments({ ...pull, ...page }),
      create: (body, request) =>
        pulls.createReplyForReviewComment({ ...pull, comment_id: target.rootId, body, request }),
      update: (comment_id, body, request) => pulls.updateReviewComment({ ...repo, comment_id, body, request }),
    };
  }
  const issue = { ...repo, issue_number: target.number };
  return {
    list: (page) => issues.listComments({ ...issue, ...page }),
    create: (body, request) => issues.createComment({ ...issue, body, request }),
    update: (comment_id, body, request) => issues.updateComment({ ...repo, comment_id, body, request }),
  };
}

/** Adds 👀. A review's summary takes no reaction. */
export async function reactTo({ github, job }: Connected, { type, id, number }: PostAddress): Promise<void> {
  const { reactions } = github.rest;
  const eyes = { ...job.repo, content: "eyes", request: { attempts: 1 } } as const;
  if (type === "issue") await reactions.createForIssue({ ...eyes, issue_number: number });
  if (type === "comment") await reactions.createForIssueComment({ ...eyes, comment_id: id });
  if (type === "review-comment") await reactions.createForPullRequestReviewComment({ ...eyes, comment_id: id });
}

export async function deleteComment({ github, job }: Connected, { type, id }: PostAddress): Promise<void> {
  const remove = type === "comment" ? github.rest.issues.deleteComment : github.rest.pulls.deleteReviewComment;
  await remove({ ...job.repo, comment_id: id, request: { attempts: 1 } });
}

/** The post as GitHub renders it, with signed links to its private attachments. */
export async function renderedPost({ github, job }: Connected, { type, id, number }: PostAddress): Promise<string> {
  const { issues, pulls } = github.rest;
  const full = { ...job.repo, headers: { accept: "application/vnd.github.full+json" }, request: { attempts: 2 } };
  const read = {
    issue: () => issues.get({ ...full, issue_number: number }),
    comment: () => issues.getComment({ ...full, comment_id: id }),
    review: () => pulls.getReview({ ...full, pull_number: number, review_id: id }),
    "review-comment": () => pulls.getReviewComment({ ...full, comment_id: id }),
  }[type];
  return (await read()).data.body_html ?? "";
}

/** Needs `contents: write`. */
export async function resolveThread({ github }: Connected, id: string): Promise<void> {
  const query = "mutation Resolve($id: ID!) { resolveReviewThread(input: { threadId: $id }) { clientMutationId } }";
  await github.graphql(query, { id });
}

const ANCHORS = {
  issue: "issue-",
  comment: "issuecomment-",
  "review-comment": "discussion_r",
  review: "pullrequestreview-",
};

/** GitHub redirects an issue's address to the pull request with that number. */
export const postUrl = ({ repoUrl }: Job, { type, id, number }: PostAddress) =>
  `${repoUrl}/${type.startsWith("review") ? "pull" : "issues"}/${number}#${ANCHORS[type]}${id}`;
