import type { Comment, Issue, Post, Pull, Review, ReviewComment } from "./records.js";
import { shapes } from "./shapes.js";
import type { State } from "./state.js";

export interface GitHubEvent {
  name: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests bend payloads freely
  payload: any;
}

interface Options {
  action?: string;
  sender?: string;
  /** Adds the label, and makes the action `labeled`. */
  label?: string;
  /** Adds the assignee, and makes the action `assigned`. */
  assignee?: string;
  /** For `edited`. By default, what the latest `github.edit` changed. */
  changes?: { title?: { from: string }; body?: { from: string } };
}

function latestEdit(post: Post & Partial<Issue>) {
  const [edit, rename] = [post.edits.at(-1), post.renames?.at(-1)];
  const renamed = rename && rename.at === post.updatedAt;
  if (renamed) return { editor: rename.actor, changes: { title: { from: rename.from } } };
  return { editor: edit?.editor, changes: edit ? { body: { from: post.history.at(-2) } } : {} };
}

/** Webhook payloads, as snapshots of the state at the moment of the call. */
export function events(state: State) {
  const show = shapes(state);
  const event = (name: string, sender: string | null, fields: object): GitHubEvent => ({
    name,
    payload: JSON.parse(JSON.stringify({ ...fields, repository: show.repository(), sender: show.user(sender) })),
  });

  function about(name: string, post: Post, options: Options, usual: string, fields: object) {
    const action = options.action ?? (options.changes ? "edited" : usual);
    const edit = action === "edited" ? latestEdit(post) : undefined;
    const changes = options.changes ?? edit?.changes;
    return event(name, options.sender ?? edit?.editor ?? post.author, { action, changes, ...fields });
  }

  function aboutThread(name: string, issue: Issue, options: Options, fields: () => object) {
    const { label, assignee } = options;
    if (label && !issue.labels.includes(label)) issue.labels.push(label);
    if (assignee && !issue.assignees.includes(assignee)) issue.assignees.push(assignee);
    const triage = label ? "labeled" : assignee && "assigned";
    if (triage) issue.updatedAt = state.now();
    return about(name, issue, triage ? { sender: "maintainer", ...options } : options, triage || "opened", {
      ...fields(),
      label: label && show.label(label),
      assignee: assignee && show.user(assignee),
    });
  }

  const pullOf = (comment: Comment) => ({ pull_request: show.pull(state.pull(comment.number)) });

  return {
    issues: (issue: Issue, options: Options = {}) =>
      aboutThread("issues", issue, options, () => ({ issue: show.issue(issue) })),

    pullRequest: (pull: Pull, options: Options = {}) =>
      aboutThread("pull_request", pull, options, () => ({
        number: pull.number,
        pull_request: show.pull(pull),
        ...(options.action === "synchronize" && {
          before: state.repository.sha(`${pull.headSha}^`),
          after: pull.headSha,
        }),
      })),

    issueComment: (comment: Comment, options: Options = {}) =>
      about("issue_comment", comment, options, "created", {
        issue: show.issue(state.issue(comment.number)),
        comment: show.comment(comment),
      }),

    review: (review: Review, options: Options = {}) =>
      about("pull_request_review", review, options, "submitted", {
        ...pullOf(review),
        review: { ...show.review(review), body: review.body || null, state: review.state.toLowerCase() },
      }),

    reviewComment: (comment: ReviewComment, options: Options = {}) =>
      about("pull_request_review_comment", comment, options, "created", {
        ...pullOf(comment),
        comment: show.reviewComment(comment),
      }),

    /** CI has ended on the pull request's head. GitHub lists no pull request for a fork's run. */
    workflowRun(pull: Pull, { conclusion = "failure", sender = "maintainer" } = {}) {
      const { number, head, base } = show.pull(pull);
      const ci = { conclusion, head_sha: head.sha, head_branch: head.ref, head_repository: head.repo };
      return event("workflow_run", sender, {
        action: "completed",
        workflow_run: { ...ci, updated_at: state.now(), pull_requests: pull.fork ? [] : [{ number, head, base }] },
      });
    },

    workflowDispatch: ({ inputs = {}, branch = state.defaultBranch, sender = "maintainer" } = {}) =>
      event("workflow_dispatch", sender, {
        inputs,
        ref: `refs/heads/${branch}`,
        workflow: ".github/workflows/infer.yml",
      }),

    /** A scheduled run's payload cannot be relied on for a repository or a sender. */
    schedule: (cron = "0 6 * * 1"): GitHubEvent => ({ name: "schedule", payload: { schedule: cron } }),

    /** Creates the tag at the default branch's tip, unless it exists. */
    pushTag(tag: string, { sender = "maintainer" } = {}) {
      const { git, sha } = state.repository;
      const ref = `refs/tags/${tag}`;
      if (!sha(ref)) git("update-ref", ref, "HEAD");
      const head_commit = { id: sha(ref), message: git("log", "-1", "--format=%B", ref) };
      return event("push", sender, {
        ref,
        before: "0".repeat(40),
        after: sha(ref),
        created: true,
        commits: [],
        head_commit,
      });
    },
  };
}
