import { addComment, addReply, addReview, createPull, editBody, editIssue, syncPulls, threadOf } from "./changes.js";
import { found, invalid, type Post, Refusal } from "./records.js";
import type { Call, Routes } from "./rest.js";
import { OWNER } from "./state.js";
import { plain } from "./traffic.js";

const viewer = ({ state }: Call) => ({ author: state.settings.viewer });
const withId = <T extends Post>(posts: T[], id: string) => found(posts.find((post) => post.id === Number(id)));
const pullOf = ({ state, params }: Call) => state.pull(params.pull_number);
const issueComment = ({ state, params }: Call) => withId(state.issueComments, params.comment_id);
const reviewThread = ({ state, params }: Call) => found(threadOf(state, params.comment_id));
const reviewComment = (call: Call) => withId(reviewThread(call).comments, call.params.comment_id);
const since = (call: Call) => (post: Post) => Date.parse(post.updatedAt) >= Date.parse(call.query.since ?? "1970");
const inState = ({ query }: Call, state: string) => ["all", state].includes(query.state ?? "open");

function react(call: Call, post: Post) {
  const { state, body, show } = call;
  const user = state.settings.viewer;
  const earlier = post.reactions.find((reaction) => reaction.user === user && reaction.content === body.content);
  const reaction = earlier ?? { id: state.nextId(), content: body.content, user };
  if (earlier) call.status = 200;
  else post.reactions.push(reaction);
  return { ...reaction, user: show.user(user) };
}

function unreact({ params }: Call, post: Post) {
  post.reactions = post.reactions.filter((reaction) => reaction.id !== Number(params.reaction_id));
}

const reactionRoutes = (path: string, postOf: (call: Call) => Post): Routes => ({
  [`POST ${path}/reactions`]: (call) => react(call, postOf(call)),
  [`DELETE ${path}/reactions/{reaction_id}`]: (call) => unreact(call, postOf(call)),
});

const ISSUES = "/repos/{owner}/{repo}/issues";
const PULLS = "/repos/{owner}/{repo}/pulls";

export const threadRoutes: Routes = {
  [`GET ${ISSUES}`]: (call) =>
    [...call.state.issues, ...call.state.pulls]
      .filter((issue) => inState(call, issue.state))
      .sort((a, b) => b.number - a.number)
      .map(call.show.issue),
  [`POST ${ISSUES}`]: ({ state, body }) => {
    if (body.title) state.violations.push("The stand-in does not open issues through the API");
    throw new Refusal(422, "Validation Failed", [{ resource: "Issue", field: "title", code: "missing_field" }]);
  },
  [`GET ${ISSUES}/{issue_number}`]: ({ state, params, show }) => show.issue(state.issue(params.issue_number)),
  [`GET ${ISSUES}/{issue_number}/comments`]: (call) =>
    call.state.comments(call.state.issue(call.params.issue_number).number).filter(since(call)).map(call.show.comment),
  [`POST ${ISSUES}/{issue_number}/comments`]: (call) =>
    call.show.comment(addComment(call.state, call.params.issue_number, call.body.body, viewer(call))),
  [`GET ${ISSUES}/comments/{comment_id}`]: (call) => call.show.comment(issueComment(call)),
  [`PATCH ${ISSUES}/comments/{comment_id}`]: (call) =>
    call.show.comment(editBody(call.state, issueComment(call), call.body.body, viewer(call).author)),
  [`DELETE ${ISSUES}/comments/{comment_id}`]: (call) => {
    const { issueComments, deletedComments } = call.state;
    deletedComments.push(...issueComments.splice(issueComments.indexOf(issueComment(call)), 1));
  },
  [`POST ${ISSUES}/{issue_number}/labels`]: ({ state, params, body, show }) => {
    const issue = state.issue(params.issue_number);
    issue.labels = [...new Set([...issue.labels, ...body.labels])];
    return issue.labels.map(show.label);
  },
  [`POST ${PULLS}/{pull_number}/requested_reviewers`]: (call) => {
    const { reviewers = [], team_reviewers: teams = [] } = call.body;
    if (reviewers.some((login) => !call.state.permissions.has(login))) {
      throw new Refusal(422, "Reviews may only be requested from collaborators.");
    }
    const pull = pullOf(call);
    pull.reviewers = [...(pull.reviewers ?? []), ...reviewers, ...teams.map((team) => `${OWNER}/${team}`)];
    return call.show.pull(pull);
  },
  ...reactionRoutes(`${ISSUES}/{issue_number}`, ({ state, params }) => state.issue(params.issue_number)),
  ...reactionRoutes(`${ISSUES}/comments/{comment_id}`, issueComment),
  ...reactionRoutes(`${PULLS}/comments/{comment_id}`, reviewComment),

  [`GET ${PULLS}`]: (call) => {
    const { head, base, direction } = call.query;
    const pulls = call.state.pulls
      .filter((pull) => inState(call, pull.state) && (!base || pull.base === base))
      // GitHub ignores a `head` that lacks its owner.
      .filter((pull) => !head?.includes(":") || head === `${pull.fork?.split("/")[0] ?? OWNER}:${pull.head}`);
    return (direction === "asc" ? pulls : pulls.reverse()).map(call.show.pull);
  },
  [`POST ${PULLS}`]: ({ state, body, show }) => show.pull(createPull(state, body)),
  [`GET ${PULLS}/{pull_number}`]: (call) => {
    const pull = pullOf(call);
    if (!call.accept.includes("diff")) return call.show.pull(pull);
    const diff = `${call.state.repository.git("diff", "-M", `${pull.baseSha}...${pull.headSha}`)}\n`;
    const tooLarge = diff.split("\ndiff --git ").length > 300 || diff.split("\n").length > 20_000;
    if (tooLarge) throw new Refusal(406, "Sorry, the diff exceeded the maximum number of files or lines.");
    call.reply = plain(200, diff);
    return undefined;
  },
  [`PATCH ${PULLS}/{pull_number}`]: (call) => {
    const { state, body } = call;
    const pull = pullOf(call);
    editIssue(state, pull, body, viewer(call).author);
    Object.assign(pull, { state: body.state ?? pull.state, base: body.base ?? pull.base });
    syncPulls(state);
    return call.show.pull(pull);
  },

  [`GET ${PULLS}/{pull_number}/reviews`]: (call) =>
    call.state.reviews.filter((review) => review.number === pullOf(call).number).map(call.show.review),
  [`GET ${PULLS}/{pull_number}/reviews/{review_id}`]: ({ state, params, show }) =>
    show.review(withId(state.reviews, params.review_id)),
  [`POST ${PULLS}/{pull_number}/reviews`]: (call) => {
    const { body, event, commit_id: commitId } = call.body;
    const comments = call.body.comments?.map(({ start_line, start_side, ...comment }) => ({
      ...comment,
      ...(start_line !== undefined && { startLine: start_line, startSide: start_side }),
    }));
    return call.show.review(addReview(call.state, pullOf(call), { body, event, commitId, comments }, viewer(call)));
  },
  [`GET ${PULLS}/{pull_number}/comments`]: (call) =>
    call.state.threads
      .filter((thread) => thread.number === pullOf(call).number)
      .flatMap((thread) => thread.comments)
      .filter(since(call))
      .sort((a, b) => (call.query.direction === "desc" ? b.id - a.id : a.id - b.id))
      .map(call.show.reviewComment),
  [`POST ${PULLS}/{pull_number}/comments/{comment_id}/replies`]: (call) => {
    const thread = reviewThread(call);
    if (thread.number !== pullOf(call).number) throw new Refusal(404, "Parent comment not found");
    if (thread.comments[0] !== reviewComment(call)) {
      throw invalid("PullRequestReviewComment", "Replies to replies are not supported");
    }
    return call.show.reviewComment(addReply(call.state, thread, call.body.body, viewer(call)));
  },
  [`GET ${PULLS}/comments/{comment_id}`]: (call) => call.show.reviewComment(reviewComment(call)),
  [`PATCH ${PULLS}/comments/{comment_id}`]: (call) =>
    call.show.reviewComment(editBody(call.state, reviewComment(call), call.body.body, viewer(call).author)),
  [`DELETE ${PULLS}/comments/{comment_id}`]: (call) => {
    const { threads, deletedComments } = call.state;
    const thread = reviewThread(call);
    deletedComments.push(...thread.comments.splice(thread.comments.indexOf(reviewComment(call)), 1));
    if (!thread.comments.length) threads.splice(threads.indexOf(thread), 1);
  },
};
