// Every write that can pass, under the gh command that makes it. What is not listed here never passes.
import { marker } from "../../github/record.js";
import { paragraphs } from "../../lib/format.js";
import { withoutOutsideImages } from "../../lib/outside-images.js";
import { redact } from "../../lib/redact.js";

export type WriteFields = Record<string, unknown>;

/** gh shows the message to the agent. */
export class Refused extends Error {}

export const NEVER =
  "The action never lets this through, whatever the allow-list says: the agent cannot merge, approve, or change refs, contents, secrets or settings.";

/**
 * By mutation: the input's field that holds the id of what it changes, and the commands of which one must be allowed.
 * `gh issue` works on pull requests too, but a `pr` command counts only for a pull request.
 */
export const MUTATIONS = new Map<string, [subject: string, ...commands: string[]]>(
  Object.entries({
    createIssue: ["repositoryId", "issue create"],
    updateIssue: ["id", "issue edit"],
    closeIssue: ["issueId", "issue close"],
    reopenIssue: ["issueId", "issue reopen"],
    pinIssue: ["issueId", "issue pin"],
    unpinIssue: ["issueId", "issue unpin"],
    addComment: ["subjectId", "issue comment", "pr comment"],
    updateIssueComment: ["id", "issue comment", "pr comment"],
    deleteIssueComment: ["id", "issue comment", "pr comment"],
    addLabelsToLabelable: ["labelableId", "issue edit", "pr edit"],
    removeLabelsFromLabelable: ["labelableId", "issue edit", "pr edit"],
    replaceActorsForAssignable: ["assignableId", "issue edit", "pr edit"],
    lockLockable: ["lockableId", "issue lock", "pr lock"],
    unlockLockable: ["lockableId", "issue unlock", "pr unlock"],
    createPullRequest: ["repositoryId", "pr create"],
    updatePullRequest: ["pullRequestId", "pr edit"],
    closePullRequest: ["pullRequestId", "pr close"],
    reopenPullRequest: ["pullRequestId", "pr reopen"],
    markPullRequestReadyForReview: ["pullRequestId", "pr ready"],
    convertPullRequestToDraft: ["pullRequestId", "pr ready"],
    requestReviews: ["pullRequestId", "pr edit"],
    requestReviewsByLogin: ["pullRequestId", "pr edit"],
    addPullRequestReview: ["pullRequestId", "pr review"],
  }),
);

const ROUTES: Record<string, string[]> = {
  "POST /issues": ["issue create"],
  "PATCH /issues/#": ["issue edit", "pr edit"],
  "POST /issues/#/comments": ["issue comment", "pr comment"],
  "(PATCH|DELETE) /issues/comments/#": ["issue comment", "pr comment"],
  "(POST|PUT|DELETE) /issues/#/(labels|labels/NAME|assignees)": ["issue edit", "pr edit"],
  "PATCH /pulls/#": ["pr edit"],
  "(POST|DELETE) /pulls/#/requested_reviewers": ["pr edit"],
  "POST /pulls/#/(comments|comments/#/replies)": ["pr comment", "pr review"],
  "POST /pulls/#/reviews": ["pr review"],
  "POST /labels": ["label create"],
  "PATCH /labels/NAME": ["label edit", "label create"],
  "DELETE /labels/NAME": ["label delete"],
  "POST /releases": ["release create"],
  // `create` attaches files to a draft, and then publishes it.
  "PATCH /releases/#": ["release edit", "release create"],
  "POST /releases/#/assets": ["release upload", "release create"],
  "DELETE /releases/#": ["release delete"],
  "DELETE /releases/assets/#": ["release delete-asset", "release upload"],
  "POST /actions/workflows/NAME/dispatches": ["workflow run"],
  "POST /actions/(runs|jobs)/#/(rerun|rerun-failed-jobs)": ["run rerun"],
  "POST /actions/runs/#/(cancel|force-cancel)": ["run cancel"],
};

/** `path` is below the repository. A name may hold an encoded slash, but no way up. */
export function commandsForRoute(method: string, path: string): string[] | undefined {
  if (/(\.|%2e){2}/i.test(path)) return undefined;
  const matches = (route: string) =>
    new RegExp(`^${route.replaceAll("#", "\\d+").replace("NAME", "[^/]+")}$`).test(`${method} ${path}`);
  return Object.entries(ROUTES).find(([route]) => matches(route))?.[1];
}

/** A review without an event stays pending, and could be submitted as an approval later. */
export function mayApprove({ event }: WriteFields): boolean {
  return event !== "COMMENT" && event !== "REQUEST_CHANGES";
}

/** The fields that GitHub shows as Markdown, or puts into release notes. */
const SHOWN = ["body", "title", "name"];

const AGENT_MARKER = marker("agent");

/** Without secrets, and without anything that reads as one of the action's markers. */
export const cleaned = (text: string) =>
  redact(text.replaceAll(AGENT_MARKER, "")).replace(/<!--(?=\s*infer-action:)/g, "&lt;!--");

export const isAgentText = (text: string) => text.trimEnd().endsWith(AGENT_MARKER);

/** The input as it may be sent. With `marked`, each body in it gets the marker that keeps it from starting a run. */
export function asPosted(input: WriteFields, marked: boolean, serverUrl: string): WriteFields {
  const posted = (key: string, value: unknown) => {
    if (typeof value !== "string") return value;
    const text = SHOWN.includes(key) ? withoutOutsideImages(cleaned(value), serverUrl) : cleaned(value);
    return marked && key === "body" ? paragraphs(text.trimEnd(), AGENT_MARKER) : text;
  };
  return JSON.parse(JSON.stringify(input, posted));
}
