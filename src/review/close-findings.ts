// Closing the findings that the code now fixes.
import type { AgentState } from "../agent/state.js";
import { resolveThread } from "../github/posts.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { RunContext } from "../run/context.js";
import type { EarlierFinding } from "./earlier-findings.js";
import { markedFixed } from "./finding.js";

const FIRST_COMMENT = `query Finding($id: ID!) {
  node(id: $id) { ... on PullRequestReviewThread { comments(first: 1) { nodes { id body } } } }
}`;
const EDIT = `mutation Fixed($id: ID!, $body: String!) {
  updatePullRequestReviewComment(input: { pullRequestReviewCommentId: $id, body: $body }) { clientMutationId }
}`;

type FirstComment = { node: { comments: { nodes: { id: string; body: string }[] } } };

/** The ids of the earlier findings that the model calls fixed, in its block or by a reply to their thread. */
export function claimedFixed({ fixed = [], outcome }: AgentState, earlier: EarlierFinding[]): string[] {
  const answered = outcome.replies?.filter(({ resolve }) => resolve).map(({ thread }) => thread) ?? [];
  return [...fixed, ...earlier.filter(({ rootId }) => rootId && answered.includes(rootId)).map(({ id }) => id)];
}

/**
 * Resolving needs `contents: write`, which a review workflow rarely has. So the comment is marked first, which also
 * lets later reviews tell a fixed finding, which may come back, from a dismissed one.
 */
export async function closeThread(run: RunContext, id: string, commit: string): Promise<void> {
  const { github } = run;
  try {
    const [first] = (await github.graphql<FirstComment>(FIRST_COMMENT, { id })).node.comments.nodes;
    const body = first && markedFixed(first.body, commit);
    if (body !== first?.body) await github.graphql(EDIT, { id: first?.id, body });
    await resolveThread(run, id);
  } catch (error) {
    log.info(`A fixed finding's thread stays open. Resolving needs \`contents: write\`. ${messageOf(error)}`);
  }
}
