import type { Octokit } from "@octokit/rest";
import type { Job } from "../config/job.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { Task } from "../trigger/task.js";
import { branchesToLookUp, freePrefix } from "./branch-names.js";
import { AUTHORSHIP, GitHubError } from "./client.js";
import { isOwnText, parseRecord } from "./record.js";
import type { Post, Pull, ReviewThread, Thread } from "./thread.js";

const WRITTEN = `fullDatabaseId body createdAt publishedAt lastEditedAt authorAssociation ${AUTHORSHIP}`;
const POST = `${WRITTEN} isMinimized`;
const COMMENTS = `comments(last: 100, before: $before) { totalCount pageInfo { hasPreviousPage startCursor } nodes { ${POST} } }`;
const PULL = `id number url title state isDraft ${AUTHORSHIP} body isCrossRepository headRepository { nameWithOwner }
  headRefName headRefOid headRef { refUpdateRule { pattern } } baseRefName baseRefOid baseRef { target { oid } }`;

const inRepository = (variables: string, fields: string) =>
  `query Thread($owner: String!, $repo: String!${variables}) {
    repository(owner: $owner, name: $repo) { ${fields}
      defaultBranchRef { name target { oid ... on Commit { history(first: 6) { nodes { messageHeadline } } } } }
    }
  }`;

const ISSUE_QUERY = inRepository(
  ", $number: Int!, $before: String, $branch: String!",
  `item: issue(number: $number) { ${COMMENTS} linked: closedByPullRequestsReferences(first: 10) { nodes { number title } } }
  refs(refPrefix: "refs/heads/", query: $branch, first: 30, orderBy: { field: ALPHABETICAL, direction: ASC }) {
    nodes { name target { oid } associatedPullRequests(last: 5) { nodes { ${PULL} } } }
  }`,
);

// Each reply in a review thread counts as a review, with no text.
const PULL_QUERY = inRepository(
  ", $number: Int!, $before: String",
  `item: pullRequest(number: $number) { ${PULL} ${WRITTEN} ${COMMENTS} labels(first: 100) { nodes { name } }
    commits(last: 1) { nodes { commit { committer { name } } } } headRef { rules(first: 100) { nodes { type } } }
    closes: closingIssuesReferences(first: 5) { nodes { ${WRITTEN} number title repository { nameWithOwner } } }
    reviews(last: 100) { nodes { ${POST} state } }
    reviewThreads(last: 100) { nodes { id isResolved isOutdated path line startLine originalLine originalStartLine
      root: comments(first: 1) { nodes { ${POST} state diffHunk } } comments(last: 30) { nodes { ${POST} state } }
    } }
  }`,
);

const OLDER_QUERY = inRepository(
  ", $number: Int!, $before: String",
  `item: issueOrPullRequest(number: $number) { ... on Issue { ${COMMENTS} } ... on PullRequest { ${COMMENTS} } }`,
);

type Nodes<T> = { nodes: T[] };

interface PostNode {
  fullDatabaseId: string;
  body: string;
  createdAt: string;
  publishedAt: string | null;
  lastEditedAt: string | null;
  authorAssociation: string;
  viewerDidAuthor: boolean;
  isMinimized?: boolean;
  /** Of a review and its comments. */
  state?: string;
  author: { login: string; __typename: string } | null;
}

interface ReviewThreadNode extends Record<"line" | "startLine" | "originalLine" | "originalStartLine", number | null> {
  id: string;
  isResolved: boolean;
  isOutdated: boolean;
  path: string;
  root: Nodes<PostNode & { diffHunk: string }>;
  comments: Nodes<PostNode>;
}

interface PullNode extends Pick<Pull, "id" | "number" | "url" | "title"> {
  state: string;
  body: string;
  isDraft: boolean;
  viewerDidAuthor: boolean;
  isCrossRepository: boolean;
  headRepository: { nameWithOwner: string } | null;
  headRefName: string;
  headRefOid: string;
  headRef: { refUpdateRule: object | null; rules?: Nodes<{ type: string }> | null } | null;
  baseRefName: string;
  baseRefOid: string;
  baseRef: { target: { oid: string } } | null;
  commits?: Nodes<{ commit: { committer: { name: string } | null } }>;
}

interface ThreadReply {
  repository: {
    defaultBranchRef: { name: string; target: { oid: string; history?: Nodes<{ messageHeadline: string }> } } | null;
    [tip: `tip${number}`]: { target: { oid: string } } | null;
    refs?: Nodes<{ name: string; target: { oid: string }; associatedPullRequests: Nodes<PullNode> }>;
    item?: Partial<PullNode> & {
      comments?: Nodes<PostNode> & { totalCount: number; pageInfo: { hasPreviousPage: boolean; startCursor: string } };
      linked?: Nodes<{ number: number; title: string }>;
      labels?: Nodes<{ name: string }>;
      reviews?: Nodes<PostNode>;
      closes?: Nodes<PostNode & { number: number; title: string; repository: { nameWithOwner: string } }>;
      reviewThreads?: Nodes<ReviewThreadNode>;
    };
  };
}

function toPosts(type: Post["type"], number: number, nodes: PostNode[] = []): Post[] {
  // A personal token sees its owner's unsent review.
  return nodes
    .filter((node) => node.body && node.state !== "PENDING" && (!node.isMinimized || node.viewerDidAuthor))
    .map((node) => toPost(type, number, node));
}

const toPost = (type: Post["type"], number: number, node: PostNode): Post => ({
  type,
  number,
  id: Number(node.fullDatabaseId),
  author: node.author?.login ?? "ghost",
  association: node.authorAssociation,
  bot: node.author?.__typename === "Bot",
  body: node.body,
  createdAt: node.publishedAt ?? node.createdAt,
  editedAt: node.lastEditedAt ?? undefined,
  own: node.viewerDidAuthor && isOwnText(node.body),
  record: node.viewerDidAuthor ? parseRecord(node.body) : undefined,
});

function toReviewThread(number: number, node: ReviewThreadNode): ReviewThread {
  const [root] = node.root.nodes;
  const replies = node.comments.nodes.filter(({ fullDatabaseId }) => fullDatabaseId !== root?.fullDatabaseId);
  const ends = node.line ? [node.startLine, node.line] : [node.originalStartLine, node.originalLine];
  return {
    id: node.id,
    resolved: node.isResolved,
    rootId: Number(root?.fullDatabaseId),
    path: node.path,
    line: node.line ?? undefined,
    range: [...new Set(ends)].filter(Boolean).join("-"),
    outdated: node.isOutdated,
    hunk: root?.diffHunk,
    posts: toPosts("review-comment", number, [...node.root.nodes, ...replies]),
  };
}

/** The rules of a ruleset that refuse a plain push. `refUpdateRule` knows only branch protection. */
const NO_PUSHES = /^(PULL_REQUEST|UPDATE|LOCK_BRANCH|MERGE_QUEUE|REQUIRED_(STATUS_CHECKS|DEPLOYMENTS))$/;

function toPull(node: PullNode): Pull {
  const { id, number, url, title, headRepository } = node;
  return {
    id,
    number,
    url,
    title,
    open: node.state === "OPEN",
    draft: node.isDraft,
    own: node.viewerDidAuthor && isOwnText(node.body),
    fork: node.isCrossRepository || !headRepository ? (headRepository?.nameWithOwner ?? "a deleted fork") : undefined,
    headRef: node.headRefName,
    headSha: node.headRefOid,
    headProtected: Boolean(
      node.headRef?.refUpdateRule || node.headRef?.rules?.nodes.some(({ type }) => NO_PUSHES.test(type)),
    ),
    headCommitter: node.commits?.nodes[0]?.commit.committer?.name,
    baseRef: node.baseRefName,
    baseSha: node.baseRefOid,
    baseTip: node.baseRef?.target.oid,
  };
}

/** A token without `pull-requests: read` gets an issue's thread, with errors and nulls in place of its pull requests. */
function readablePart(error: unknown): ThreadReply {
  const partial = error instanceof GitHubError ? (error.data as Partial<ThreadReply> | null | undefined) : undefined;
  if (!partial?.repository?.item?.comments) throw error;
  log.info(`Part of the thread could not be read. ${messageOf(error)}`);
  return JSON.parse(JSON.stringify(partial), (key, value) => (key === "nodes" ? (value ?? []).filter(Boolean) : value));
}

/** How far back to look for the comment that automatic reviews share, in pages of 100. */
const OLDER_PAGES = 10;

/** One query brings all that a run needs to know about its thread. */
export async function fetchThread(github: Octokit, job: Job, task: Task, prefix = "", base = ""): Promise<Thread> {
  const { subject, defaultBranch } = task;
  const names = branchesToLookUp(prefix, base);
  const lookUps = names.map(
    (name, index) => `tip${index}: ref(qualifiedName: ${JSON.stringify(`refs/heads/${name}`)}) { target { oid } }`,
  );
  async function ask(query: string, variables?: object) {
    const whole = query.replace("defaultBranchRef", (field) => [...lookUps, field].join(" "));
    return (await github.graphql<ThreadReply>(whole, { ...job.repo, ...variables }).catch(readablePart)).repository;
  }
  const number = subject?.number ?? 0;
  const branchWith = (tips?: Thread["tips"]) => `${freePrefix(prefix, tips, "issue")}issue-${number}`;
  const query = !subject ? inRepository("", "") : subject.isPull ? PULL_QUERY : ISSUE_QUERY;
  const askFor = (branch: string) => ask(query, subject && { number, ...(!subject.isPull && { branch }) });
  const first = await askFor(branchWith());
  const tips = new Map<string, string>();
  for (const [index, name] of names.entries()) {
    const tip = first[`tip${index}`];
    if (tip) tips.set(name, tip.target.oid);
  }
  const branch = branchWith(tips);
  const { item, refs, defaultBranchRef } =
    query === ISSUE_QUERY && branch !== branchWith() ? await askFor(branch) : first;

  let page = item?.comments;
  const comments = [...(page?.nodes ?? [])];
  for (let pages = 0; task.kind === "automatic" && page?.pageInfo.hasPreviousPage && pages < OLDER_PAGES; pages++) {
    if (toPosts("comment", number, page.nodes).some((post) => post.record?.shared)) break;
    page = (await ask(OLDER_QUERY, { number, before: page.pageInfo.startCursor })).item?.comments;
    comments.unshift(...(page?.nodes ?? []));
  }

  return {
    defaultBranch: defaultBranchRef?.name ?? defaultBranch ?? "main",
    defaultTip: defaultBranchRef?.target.oid,
    subjects: defaultBranchRef?.target.history?.nodes.map(({ messageHeadline }) => messageHeadline) ?? [],
    tips,
    posts: [...toPosts("comment", number, comments), ...toPosts("review", number, item?.reviews?.nodes)].sort((a, b) =>
      a.createdAt.localeCompare(b.createdAt),
    ),
    unfetched: (item?.comments?.totalCount ?? 0) - comments.length,
    pull: subject?.isPull ? toPull(item as PullNode) : undefined,
    opening: subject?.isPull ? toPost("issue", number, item as PostNode) : undefined,
    labels: item?.labels?.nodes.map((label) => label.name) ?? [],
    reviewThreads: (item?.reviewThreads?.nodes ?? []).map((node) => toReviewThread(number, node)),
    closes: item?.closes?.nodes
      .filter(({ repository }) => repository.nameWithOwner === job.repository)
      .map((node) => ({ ...toPost("issue", node.number, node), title: node.title })),
    branches: (refs?.nodes ?? [])
      .filter(({ name }) => name.startsWith(branch) && /^([-/]|$)/.test(name.slice(branch.length)))
      .map(({ name, target, associatedPullRequests }) => ({
        name,
        sha: target.oid,
        pulls: associatedPullRequests.nodes.map(toPull).filter((pull) => !pull.fork),
      })),
    linked: item?.linked?.nodes ?? [],
  };
}
