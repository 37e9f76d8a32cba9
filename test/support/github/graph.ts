import { currentLine } from "./anchors.js";
import type { Check, Comment, Issue, Post, Pull, Review, ReviewComment, Thread } from "./records.js";
import { forbidden, found, isBot, isPull, Refusal } from "./records.js";
import { bodyHtml, pageOf, shapes, userId } from "./shapes.js";
import { FULL_NAME, NAME, OWNER, type State } from "./state.js";

const stateOf = (issue: Issue) => (isPull(issue) && issue.merged ? "MERGED" : issue.state.toUpperCase());
const closes = (pull: Pull, issue: Issue) =>
  new RegExp(`\\b(close[sd]?|fix(e[sd])?|resolve[sd]?):? #${issue.number}\\b`, "i").test(pull.body);

function ordered<T extends Post>(posts: T[], orderBy?: { field: string; direction: string }) {
  const key = orderBy?.field === "UPDATED_AT" ? "updatedAt" : "createdAt";
  const sorted = posts.toSorted((a, b) => a[key].localeCompare(b[key]));
  return orderBy?.direction === "DESC" ? sorted.reverse() : sorted;
}

interface Filter {
  headRefName?: string;
  baseRefName?: string;
  states?: string[];
  orderBy?: Parameters<typeof ordered>[1];
}

export function notFound(what: string): never {
  throw new Refusal(404, `Could not resolve to ${what}.`);
}

/** The records as GraphQL shows them. A function is a field's resolver; an array stands for a connection. */
export function graph(state: State) {
  const { repository: bare, settings } = state;
  const rest = shapes(state);

  const actor = (login?: string | null) =>
    login && {
      __typename: isBot(login) ? "Bot" : "User",
      id: `U_${userId(login)}`,
      databaseId: userId(login),
      login: login.replace("[bot]", ""),
    };

  const post = (__typename: string, record: Post) => ({
    __typename,
    id: record.nodeId,
    databaseId: record.id,
    fullDatabaseId: String(record.id),
    body: record.body,
    bodyHTML: () => bodyHtml(state, record.body),
    author: actor(record.author),
    authorAssociation: record.association,
    viewerDidAuthor: settings.knowsViewer && record.author === settings.viewer,
    createdAt: record.createdAt,
    publishedAt: record.createdAt,
    updatedAt: record.updatedAt,
    lastEditedAt: record.edits.at(-1)?.at ?? null,
    editor: actor(record.edits.at(-1)?.editor),
    // Newest first, down to the original. `diff` is the whole text of that version.
    userContentEdits: () =>
      (record.edits.length
        ? [{ editor: record.author, at: record.createdAt, body: record.history[0] }, ...record.edits]
        : []
      )
        .map(({ editor, at, body }) => ({ editor: actor(editor), editedAt: at, createdAt: at, diff: body }))
        .reverse(),
  });

  const comment = (record: Comment) => ({
    ...post("IssueComment", record),
    isMinimized: record.isMinimized,
    url: () => rest.comment(record).html_url,
  });

  const place = (record: Thread) => {
    const line = () => currentLine(bare, state.pull(record.number), record);
    const startLine = record.startLine ?? null;
    const outdated = () => line() === null;
    return { path: record.path, line, originalLine: record.line, startLine, originalStartLine: startLine, outdated };
  };

  const reviewComment = (record: ReviewComment, thread: Thread) => ({
    ...post("PullRequestReviewComment", record),
    ...place(thread),
    isMinimized: record.isMinimized,
    state: state.reviews.find(({ id }) => id === record.reviewId)?.state === "PENDING" ? "PENDING" : "SUBMITTED",
    diffHunk: thread.diffHunk,
    originalCommit: () => commit(thread.commitId),
    replyTo: () => (thread.comments[0] === record ? null : reviewComment(found(thread.comments[0]), thread)),
    pullRequestReview: () => review(found(state.reviews.find(({ id }) => id === record.reviewId))),
    url: () => rest.reviewComment(record).html_url,
  });

  const reviewThread = (record: Thread) => ({
    __typename: "PullRequestReviewThread",
    id: record.nodeId,
    ...place(record),
    diffSide: record.side,
    isResolved: record.isResolved,
    isOutdated: place(record).outdated,
    comments: () => record.comments.map((each) => reviewComment(each, record)),
  });

  const reviewComments = () => state.threads.flatMap((thread) => thread.comments.map((each) => ({ each, thread })));

  const review = (record: Review) => ({
    ...post("PullRequestReview", record),
    state: record.state,
    isMinimized: record.isMinimized,
    submittedAt: record.state === "PENDING" ? null : record.createdAt,
    url: () => rest.review(record).html_url,
    commit: () => commit(record.commitId),
    comments: () =>
      reviewComments()
        .filter(({ each }) => each.reviewId === record.id)
        .map(({ each, thread }) => reviewComment(each, thread)),
  });

  const check = ({ id, name, kind, conclusion, log, run = 1, workflow = "CI" }: Check) => {
    const url = kind === "actions" ? `${state.repoUrl}/actions/runs/${run}/job/${id}` : `${state.url}/checks/${id}`;
    if (kind === "status") {
      return {
        __typename: "StatusContext",
        context: name,
        state: conclusion ?? "PENDING",
        description: log,
        targetUrl: url,
      };
    }
    const isJob = kind === "actions";
    return {
      __typename: "CheckRun",
      ...{ id: `CR_${id}`, databaseId: id, name, conclusion, url, detailsUrl: url, summary: isJob ? null : log },
      status: conclusion ? "COMPLETED" : "IN_PROGRESS",
      checkSuite: {
        app: { slug: isJob ? "github-actions" : "other-ci" },
        workflowRun: () => {
          if (isJob && settings.private && !settings.canReadActions) throw forbidden();
          return isJob ? { databaseId: run, event: "pull_request", workflow: { name: workflow } } : null;
        },
      },
    };
  };

  const commit = (oid: string) => ({
    __typename: "Commit",
    oid,
    abbreviatedOid: oid.slice(0, 7),
    committer: () => ({ name: bare.git("log", "-1", "--format=%cn", oid) }),
    message: () => bare.git("log", "-1", "--format=%B", oid),
    messageHeadline: () => bare.git("log", "-1", "--format=%s", oid),
    history: ({ first }) => (bare.git("rev-list", `-${first}`, oid).match(/\w+/g) ?? []).map(commit),
    statusCheckRollup: () => {
      const checks = state.checks.filter(({ sha }) => sha === oid);
      if (checks.length && settings.private && !settings.canReadChecks) throw forbidden();
      const worst = checks.find(({ conclusion }) => conclusion !== "SUCCESS");
      const overall = worst ? (worst.conclusion ? "FAILURE" : "PENDING") : "SUCCESS";
      return checks.length ? { state: overall, contexts: checks.map(check) } : null;
    },
  });

  const ref = (qualifiedName: string) => {
    const full = qualifiedName.startsWith("refs/") ? qualifiedName : `refs/heads/${qualifiedName}`;
    const oid = bare.sha(full);
    const [, prefix, name = ""] = /^(refs\/\w+\/)(.*)/.exec(full) ?? [];
    const rule = settings.protectedBranches.includes(name) ? { pattern: name, viewerCanPush: false } : null;
    if (!oid) return null;
    const associatedPullRequests = (filter) => pullRequests({ ...filter, headRefName: name }, (pull) => !pull.fork);
    return {
      id: `REF_${full}`,
      name,
      prefix,
      target: commit(oid),
      branchProtectionRule: rule,
      refUpdateRule: rule,
      rules: (settings.rules[name] ?? []).map((type) => ({ type })),
      associatedPullRequests,
    };
  };

  const thread = (typename: string, record: Issue) => ({
    ...post(typename, record),
    number: record.number,
    title: record.title,
    url: pageOf(state, record),
    state: stateOf(record),
    closed: record.state === "closed",
    repository,
    labels: record.labels.map((name) => ({ id: `LA_${name}`, name })),
    assignees: record.assignees.map(actor),
    comments: ({ orderBy }) => ordered(state.comments(record.number), orderBy).map(comment),
    // Of the timeline, only changes of title are modelled.
    timelineItems: ({ itemTypes }) =>
      (itemTypes?.includes("RENAMED_TITLE_EVENT") === false ? [] : record.renames).map((rename) => ({
        __typename: "RenamedTitleEvent",
        ...{ actor: actor(rename.actor), createdAt: rename.at, previousTitle: rename.from, currentTitle: rename.to },
      })),
  });

  const issue = (record: Issue) => ({
    ...thread("Issue", record),
    closedByPullRequestsReferences: ({ includeClosedPrs }) =>
      pullRequests({}, (pull) => closes(pull, record) && (includeClosedPrs || stateOf(pull) !== "CLOSED")),
  });

  const pull = (record: Pull) => ({
    ...thread("PullRequest", record),
    ...{ isDraft: record.draft, merged: record.merged, mergedAt: record.merged ? record.updatedAt : null },
    ...{ headRefName: record.head, headRefOid: record.headSha, baseRefName: record.base, baseRefOid: record.baseSha },
    isCrossRepository: record.fork !== null,
    mergeCommit: record.mergeSha && commit(record.mergeSha),
    baseRef: () => ref(record.base),
    baseRepository: repository,
    headRef: () => {
      if (!record.fork) return ref(record.head);
      return record.forkDeleted ? null : { name: record.head, target: commit(record.headSha) };
    },
    headRepository: () => (record.forkDeleted ? null : record.fork ? named(record.fork) : repository()),
    headRepositoryOwner: record.forkDeleted ? null : named(record.fork ?? FULL_NAME).owner,
    closingIssuesReferences: () => state.issues.filter((each) => closes(record, each)).map(issue),
    reviews: ({ states }) =>
      state.reviews
        .filter((each) => each.number === record.number && (states?.includes(each.state) ?? true))
        .map(review),
    reviewThreads: () => state.threads.filter((each) => each.number === record.number).map(reviewThread),
    commits: () => {
      const oids = bare.git("rev-list", "--reverse", `${record.baseSha}..${record.headSha}`).match(/\w+/g) ?? [];
      return oids.map((oid) => ({ commit: commit(oid) }));
    },
    statusCheckRollup: commit(record.headSha).statusCheckRollup,
  });

  const pullRequests = ({ headRefName, baseRefName, states, orderBy }: Filter, keep?: (pull: Pull) => boolean) =>
    ordered(state.pulls, orderBy)
      .filter((each) => (headRefName ?? each.head) === each.head && (baseRefName ?? each.base) === each.base)
      .filter((each) => (states?.includes(stateOf(each)) ?? true) && (keep?.(each) ?? true))
      .map(pull);

  const named = (nameWithOwner: string) => {
    const [owner, name] = nameWithOwner.split("/");
    const url = `${state.url}/${nameWithOwner}`;
    return {
      __typename: "Repository",
      id: `R_${userId(nameWithOwner)}`,
      name,
      nameWithOwner,
      url,
      owner: actor(owner),
    };
  };

  const numbered = (records: Issue[], what: string, number: number) => {
    const record = records.find((each) => each.number === number) ?? notFound(`${what} with the number of ${number}`);
    return isPull(record) ? pull(record) : issue(record);
  };

  const repository = () => ({
    ...named(FULL_NAME),
    ...{ isPrivate: settings.private, hasIssuesEnabled: true, viewerPermission: settings.readOnly ? "READ" : "WRITE" },
    defaultBranchRef: () => ref(state.defaultBranch),
    ref: ({ qualifiedName }) => ref(qualifiedName),
    object: ({ oid }) => (bare.sha(oid) ? commit(oid) : null),
    refs: ({ refPrefix, query = "" }) =>
      [...bare.refs().keys()]
        .filter((name) => name.startsWith(refPrefix) && name.slice(refPrefix.length).includes(query))
        .map((name) => ({ ...ref(name), name: name.slice(refPrefix.length), prefix: refPrefix })),
    issue: ({ number }) => numbered(state.issues, "an Issue", number),
    pullRequest: ({ number }) => numbered(state.pulls, "a PullRequest", number),
    issueOrPullRequest: ({ number }) => numbered([...state.issues, ...state.pulls], "an issue or pull request", number),
    issues: ({ states, orderBy }) =>
      ordered(state.issues, orderBy)
        .filter((each) => states?.includes(stateOf(each)) ?? true)
        .map(issue),
    pullRequests: (filter) => pullRequests(filter),
    release: ({ tagName }) => {
      const release = state.releases.find(({ tag }) => tag === tagName);
      return release ? { databaseId: release.id, tagName, name: release.name, isDraft: release.draft } : null;
    },
  });

  const node = ({ id }) =>
    [
      ...[repository(), ...state.issues.map(issue), ...state.pulls.map(pull), ...state.issueComments.map(comment)],
      ...[...state.reviews.map(review), ...state.threads.map(reviewThread)],
      ...reviewComments().map(({ each, thread }) => reviewComment(each, thread)),
    ].find((each) => each.id === id) ?? notFound(`a node with the global id of '${id}'`);

  return {
    node,
    // Unlike an author's, the viewer's login keeps its `[bot]`.
    viewer: () => ({ ...actor(settings.viewer), __typename: "User", login: settings.viewer }),
    repository: ({ owner, name }) =>
      owner === OWNER && name === NAME ? repository() : notFound(`a Repository with the name '${owner}/${name}'`),
  };
}
