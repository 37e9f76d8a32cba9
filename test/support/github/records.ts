/** Anything with an author and a body that can be edited. */
export interface Post {
  id: number;
  nodeId: string;
  /** Null for a deleted account. */
  author: string | null;
  association: string;
  body: string;
  /** Every body it has had, the current one last. */
  history: string[];
  edits: { editor: string | null; at: string; body: string }[];
  reactions: { id: number; content: string; user: string }[];
  createdAt: string;
  updatedAt: string;
}

export interface Issue extends Post {
  number: number;
  title: string;
  state: "open" | "closed";
  labels: string[];
  assignees: string[];
  renames: { actor: string | null; at: string; from: string; to: string }[];
}

export interface Pull extends Issue {
  head: string;
  base: string;
  headSha: string;
  /** The base's tip; it stops moving when the pull request closes. */
  baseSha: string;
  draft: boolean;
  /** Every value `draft` has had. */
  draftHistory: boolean[];
  /** Each request for a review, by login or team. */
  reviewers?: string[];
  merged: boolean;
  mergeSha: string | null;
  /** The head's repository as `owner/name`, if that is a fork. */
  fork: string | null;
  forkDeleted: boolean;
}

export interface Comment extends Post {
  number: number;
  isMinimized: boolean;
}

export interface Review extends Comment {
  state: string;
  commitId: string;
}

export interface ReviewComment extends Comment {
  reviewId: number;
}

export type Side = "LEFT" | "RIGHT";

export interface Anchor {
  path: string;
  line: number;
  side?: Side;
  startLine?: number;
  startSide?: Side;
}

export interface Thread extends Anchor {
  nodeId: string;
  number: number;
  commitId: string;
  diffHunk: string;
  isResolved: boolean;
  comments: ReviewComment[];
}

export interface Check {
  /** Also the id of its job. */
  id: number;
  name: string;
  sha: string;
  log: string;
  conclusion: string | null;
  /** `actions` is a job with a log, `app` another app's check run, `status` a commit status. */
  kind: "actions" | "app" | "status";
  /** The workflow run that a job belongs to. */
  run?: number;
  workflow?: string;
}

export interface Release {
  id: number;
  tag: string;
  name: string;
  body: string;
  draft: boolean;
  prerelease: boolean;
  createdAt: string;
}

/** A refusal by GitHub, whichever API asked. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly errors?: unknown[],
  ) {
    super(message);
  }
}

export const invalid = (resource: string, message: string) =>
  new Refusal(422, "Validation Failed", [{ resource, code: "custom", message }]);

export const forbidden = () => new Refusal(403, "Resource not accessible by integration");

export function found<T>(value: T | undefined): T {
  if (value === undefined) throw new Refusal(404, "Not Found");
  return value;
}

export const isPull = (issue: Issue): issue is Pull => "head" in issue;
export const isBot = (login: string) => login.endsWith("[bot]") || login === "Copilot";
