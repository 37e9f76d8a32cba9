import { createHash } from "node:crypto";
import { HtmlRenderer, Parser } from "commonmark";
import { currentLine } from "./anchors.js";
import { threadOf } from "./changes.js";
import type { Comment, Issue, Post, Pull, Release, Review, ReviewComment } from "./records.js";
import { found, isBot, isPull } from "./records.js";
import { FULL_NAME, type State } from "./state.js";

export const userId = (login: string) =>
  login === "github-actions[bot]" ? 41898282 : createHash("sha1").update(login).digest().readUIntBE(0, 3);

export const pageOf = (state: State, issue: Issue) =>
  `${state.repoUrl}/${isPull(issue) ? "pull" : "issues"}/${issue.number}`;

export function bodyHtml(state: State, body: string) {
  let html = new HtmlRenderer().render(new Parser().parse(body));
  for (const [id, { type, signature }] of state.attachments) {
    const signed = `${state.url}/private-user-images/1/2-${id}.${type.split("/")[1]}?jwt=${signature}`;
    html = html.replaceAll(`${state.url}/user-attachments/assets/${id}`, signed);
  }
  return html;
}

/** The records as REST replies and webhook payloads show them. */
export function shapes(state: State, accept = "") {
  const api = `${state.apiUrl}/repos/${FULL_NAME}`;

  const user = (name: string | null) => {
    const login = name ?? "ghost";
    const type = isBot(login) ? "Bot" : "User";
    return { login, id: userId(login), node_id: `U_${userId(login)}`, type, html_url: `${state.url}/${login}` };
  };

  const repository = (fullName = FULL_NAME) => ({
    id: userId(fullName),
    node_id: `R_${userId(fullName)}`,
    name: fullName.split("/")[1],
    full_name: fullName,
    owner: user(fullName.split("/")[0] ?? null),
    private: state.settings.private,
    fork: fullName !== FULL_NAME,
    default_branch: state.defaultBranch,
    url: `${state.apiUrl}/repos/${fullName}`,
    html_url: `${state.url}/${fullName}`,
    clone_url: `${state.url}/${fullName}.git`,
  });

  const post = (record: Post) => ({
    id: record.id,
    node_id: record.nodeId,
    user: user(record.author),
    author_association: record.association,
    body: record.body,
    ...(/\.(full|html)\b/.test(accept) && { body_html: bodyHtml(state, record.body) }),
    created_at: record.createdAt,
    updated_at: record.updatedAt,
  });

  const label = (name: string) => ({ id: userId(name), name, color: "ededed", archived_at: null });

  const thread = (record: Issue) => ({
    ...post(record),
    body: record.body || null,
    number: record.number,
    title: record.title,
    state: record.state,
    labels: record.labels.map(label),
    assignees: record.assignees.map(user),
    comments: state.comments(record.number).length,
    html_url: pageOf(state, record),
  });

  const issue = (record: Issue) => ({
    ...thread(record),
    url: `${api}/issues/${record.number}`,
    ...(isPull(record) && {
      draft: record.draft,
      pull_request: {
        url: `${api}/pulls/${record.number}`,
        html_url: pageOf(state, record),
        merged_at: record.merged ? record.updatedAt : null,
      },
    }),
  });

  const end = (ref: string, sha: string, fullName: string) => {
    const repo = repository(fullName);
    return { ref, sha, label: `${repo.owner.login}:${ref}`, user: repo.owner, repo };
  };

  const pull = (record: Pull) => ({
    ...thread(record),
    url: `${api}/pulls/${record.number}`,
    draft: record.draft,
    merged: record.merged,
    merged_at: record.merged ? record.updatedAt : null,
    closed_at: record.state === "closed" ? record.updatedAt : null,
    merge_commit_sha: record.mergeSha,
    head: { ...end(record.head, record.headSha, record.fork ?? FULL_NAME), ...(record.forkDeleted && { repo: null }) },
    base: end(record.base, record.baseSha, FULL_NAME),
  });

  const link = (record: Comment, fragment: string) =>
    `${pageOf(state, state.issue(record.number))}#${fragment}${record.id}`;

  const comment = (record: Comment) => ({
    ...post(record),
    url: `${api}/issues/comments/${record.id}`,
    issue_url: `${api}/issues/${record.number}`,
    html_url: link(record, "issuecomment-"),
  });

  const review = (record: Review) => ({
    ...post(record),
    state: record.state,
    commit_id: record.commitId,
    submitted_at: record.state === "PENDING" ? undefined : record.createdAt,
    html_url: link(record, "pullrequestreview-"),
  });

  const reviewComment = (record: ReviewComment) => {
    const place = found(threadOf(state, record.id));
    return {
      ...post(record),
      pull_request_review_id: record.reviewId,
      in_reply_to_id: place.comments[0] === record ? undefined : place.comments[0]?.id,
      path: place.path,
      side: place.side,
      line: currentLine(state.repository, state.pull(record.number), place) ?? undefined,
      original_line: place.line,
      start_line: place.startLine ?? null,
      diff_hunk: place.diffHunk,
      commit_id: place.commitId,
      original_commit_id: place.commitId,
      url: `${api}/pulls/comments/${record.id}`,
      pull_request_url: `${api}/pulls/${record.number}`,
      html_url: link(record, "discussion_r"),
    };
  };

  const release = ({ tag, createdAt, ...record }: Release) => ({
    ...record,
    node_id: `RE_${record.id}`,
    tag_name: tag,
    target_commitish: state.defaultBranch,
    author: user(state.settings.viewer),
    created_at: createdAt,
    published_at: record.draft ? null : createdAt,
    url: `${api}/releases/${record.id}`,
    html_url: `${state.repoUrl}/releases/tag/${tag}`,
  });

  return { user, repository, label, issue, pull, comment, review, reviewComment, release };
}

export type Shapes = ReturnType<typeof shapes>;
