import { placeAnchor } from "./anchors.js";
import type { Anchor, Comment, Issue, Post, Pull, Review, ReviewComment, Thread } from "./records.js";
import { invalid, Refusal } from "./records.js";
import { checkLength, OWNER, type State } from "./state.js";

// Each change to the state, with GitHub's rules for it. REST, GraphQL and the tests' builders all come through here.

export interface By {
  author: string | null;
  association?: string;
}

export function newIssue(state: State, prefix: string, title: string, body: string, by: By): Issue {
  const number = state.issues.length + state.pulls.length + 1;
  const post = state.newPost(prefix, body, by.author, by.association);
  return { ...post, number, title, state: "open", labels: [], assignees: [], renames: [] };
}

function newComment(state: State, prefix: string, number: number, body: string, by: By): Comment {
  checkLength(body);
  return { ...state.newPost(prefix, body, by.author, by.association), number, isMinimized: false };
}

export function addComment(state: State, number: number, body: string, by: By) {
  if (!body.trim()) throw invalid("IssueComment", "Body cannot be blank");
  const comment = newComment(state, "IC", state.issue(number).number, body, by);
  state.issueComments.push(comment);
  return comment;
}

export function editBody<T extends Post>(state: State, post: T, body: string, editor: string | null) {
  checkLength(body);
  post.updatedAt = state.now();
  post.body = body;
  post.history.push(body);
  post.edits.push({ editor, at: post.updatedAt, body });
  return post;
}

function checkTitle(title: string) {
  if (!title?.trim()) throw invalid("Issue", "title can't be blank");
  if ([...title].length > 256) throw invalid("Issue", "title is too long (maximum is 256 characters)");
}

export function editIssue(state: State, issue: Issue, edit: { title?: string; body?: string }, editor: string | null) {
  if (edit.title != null) checkTitle(edit.title);
  if (edit.body != null) editBody(state, issue, edit.body, editor);
  if (edit.title == null || edit.title === issue.title) return;
  issue.updatedAt = state.now();
  issue.renames.push({ actor: editor, at: issue.updatedAt, from: issue.title, to: edit.title });
  issue.title = edit.title;
}

/** Moves each open pull request to its branches' tips. One whose branch is gone closes. */
export function syncPulls({ pulls, repository }: State) {
  const open = pulls.filter((pull) => pull.state === "open");
  const refs = open.length ? repository.refs() : new Map<string, string>();
  for (const pull of open) {
    const pullRef = `refs/pull/${pull.number}/head`;
    const head = refs.get(pull.fork ? pullRef : `refs/heads/${pull.head}`);
    const base = refs.get(`refs/heads/${pull.base}`);
    if (!head || !base) pull.state = "closed";
    else Object.assign(pull, { headSha: head, baseSha: base });
    if (refs.get(pullRef) !== pull.headSha) repository.git("update-ref", pullRef, pull.headSha);
  }
}

export interface NewPull {
  title: string;
  body?: string;
  head: string;
  base: string;
  draft?: boolean;
}

export function addPull(state: State, { title, body, head, base, draft = false }: NewPull, by: By, fork?: string) {
  const pull: Pull = {
    ...newIssue(state, "PR", title, body ?? "", by),
    ...{ head, base, headSha: "", baseSha: "", draft, draftHistory: [draft] },
    ...{ merged: false, mergeSha: null, fork: fork ?? null, forkDeleted: false },
  };
  state.pulls.push(pull);
  syncPulls(state);
  return pull;
}

function checkDraft(state: State, draft?: boolean) {
  if (!draft || state.settings.draftsSupported) return;
  throw invalid("PullRequest", "Draft pull requests are not supported in this repository.");
}

/** A pull request opened with the token. */
export function createPull(state: State, wanted: NewPull) {
  const { repository, settings } = state;
  const { base } = wanted;
  const head = wanted.head.replace(`${OWNER}:`, "");
  if (!settings.canCreatePulls)
    throw new Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.");
  for (const [field, branch] of Object.entries({ head, base })) {
    if (repository.sha(`refs/heads/${branch}`)) continue;
    throw new Refusal(422, "Validation Failed", [{ resource: "PullRequest", field, code: "invalid" }]);
  }
  if (state.pulls.some((pull) => pull.state === "open" && !pull.fork && pull.head === head && pull.base === base)) {
    throw invalid("PullRequest", `A pull request already exists for ${OWNER}:${head}.`);
  }
  if (repository.isAncestor(`refs/heads/${head}`, `refs/heads/${base}`)) {
    throw invalid("PullRequest", `No commits between ${base} and ${head}`);
  }
  checkDraft(state, wanted.draft);
  checkTitle(wanted.title);
  checkLength(wanted.body);
  return addPull(state, { ...wanted, head }, { author: settings.viewer });
}

export function setDraft(state: State, pull: Pull, draft: boolean) {
  checkDraft(state, draft);
  if (pull.state === "closed") throw new Refusal(422, "Pull request is closed");
  if (pull.draft !== draft) pull.draftHistory.push(draft);
  pull.draft = draft;
}

export function mergePull(state: State, pull: Pull, squash: boolean) {
  const { git, mergeTree } = state.repository;
  const tree = pull.state === "open" && mergeTree(pull.baseSha, pull.headSha);
  if (!tree) throw new Refusal(405, "Pull Request is not mergeable");
  const parents = squash ? ["-p", pull.baseSha] : ["-p", pull.baseSha, "-p", pull.headSha];
  const mergeSha = git("commit-tree", tree, ...parents, "-m", `${pull.title} (#${pull.number})`);
  git("update-ref", `refs/heads/${pull.base}`, mergeSha);
  Object.assign(pull, { state: "closed", merged: true, mergeSha, updatedAt: state.now() });
  syncPulls(state);
}

export interface NewReview {
  body?: string;
  event?: string;
  commitId?: string;
  comments?: (Anchor & { body: string })[];
}

const REVIEW_STATES = { APPROVE: "APPROVED", REQUEST_CHANGES: "CHANGES_REQUESTED", COMMENT: "COMMENTED" };
const unprocessable = (...errors: string[]) => new Refusal(422, "Unprocessable Entity", errors);

function newReview(state: State, pull: Pull, { body = "", event = "", commitId = pull.headSha }: NewReview, by: By) {
  const comment = newComment(state, "PRR", pull.number, body, by);
  const review: Review = { ...comment, state: REVIEW_STATES[event] ?? "PENDING", commitId };
  state.reviews.push(review);
  return review;
}

export function addReview(state: State, pull: Pull, wanted: NewReview, by: By) {
  const { body, event, commitId = pull.headSha, comments = [] } = wanted;
  if (!state.repository.isAncestor(commitId, pull.headSha)) {
    throw unprocessable("The commitOID is not part of the pull request");
  }
  if (by.author === pull.author && (event === "APPROVE" || event === "REQUEST_CHANGES")) {
    throw unprocessable(`Can not ${event === "APPROVE" ? "approve" : "request changes on"} your own pull request`);
  }
  if (event && event !== "APPROVE" && !body && !comments.length) throw unprocessable("Body is required");
  const placed = comments.map(({ body, ...anchor }) => {
    checkLength(body);
    const { problem, diffHunk = "" } = placeAnchor(state.repository, pull, commitId, anchor);
    if (problem) throw unprocessable(problem);
    return { body, anchor: { ...anchor, side: anchor.side ?? "RIGHT", diffHunk } };
  });
  const review = newReview(state, pull, wanted, by);
  for (const { body, anchor } of placed) {
    const first = { ...newComment(state, "PRRC", pull.number, body, by), reviewId: review.id };
    const nodeId = `PRRT_${first.id}`;
    state.threads.push({ ...anchor, nodeId, number: pull.number, commitId, isResolved: false, comments: [first] });
  }
  return review;
}

/** As on GitHub, a reply brings a review of its own, with no text. */
export function addReply(state: State, thread: Thread, body: string, by: By): ReviewComment {
  const comment = newComment(state, "PRRC", thread.number, body, by);
  const reply = { ...comment, reviewId: newReview(state, state.pull(thread.number), { event: "COMMENT" }, by).id };
  thread.comments.push(reply);
  return reply;
}

export const threadOf = (state: State, commentId: number) =>
  state.threads.find((thread) => thread.comments.some((comment) => comment.id === Number(commentId)));

export function addRelease(state: State, wanted) {
  const { tag_name: tag, name = tag, body = "", draft = false, prerelease = false } = wanted;
  if (state.releases.some((release) => release.tag === tag)) {
    throw new Refusal(422, "Validation Failed", [{ resource: "Release", code: "already_exists", field: "tag_name" }]);
  }
  const { sha, git } = state.repository;
  if (!draft && !sha(`refs/tags/${tag}`)) git("tag", "--", tag, wanted.target_commitish || "HEAD");
  const release = { id: state.nextId(), tag, name, body, draft, prerelease, createdAt: state.now() };
  state.releases.push(release);
  return release;
}
