import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { Check, Comment, Issue, Post, Pull, Release, Review, Thread } from "./records.js";
import { found, Refusal } from "./records.js";
import { createRepository } from "./repository.js";

export const OWNER = "acme";
export const NAME = "widgets";
export const FULL_NAME = `${OWNER}/${NAME}`;

const LONGEST_BODY = 65_536;

export function checkLength(body: string | null | undefined) {
  if ([...(body ?? "")].length <= LONGEST_BODY) return;
  const message = `Body is too long (maximum is ${LONGEST_BODY} characters)`;
  throw new Refusal(422, "Validation Failed", [{ code: "unprocessable", field: "data", message }]);
}

export function createState(root: string, url: string, defaultBranch: string) {
  let lastId = 1000;
  let lastSecond = 0;
  const issues: Issue[] = [];
  const pulls: Pull[] = [];
  const issueComments: Comment[] = [];
  const permissions = new Map<string, "admin" | "maintain" | "write" | "triage" | "read" | "none">();
  permissions.set("maintainer", "write");

  const nextId = () => ++lastId;
  /** GitHub's timestamps are whole seconds. Each here is later than the last, so order never depends on speed. */
  const now = () => {
    lastSecond = Math.max(lastSecond + 1, Math.floor(Date.now() / 1000));
    return new Date(lastSecond * 1000).toISOString().replace(".000", "");
  };

  return {
    root,
    url,
    apiUrl: `${url}/api/v3`,
    graphqlUrl: `${url}/api/graphql`,
    repoUrl: `${url}/${FULL_NAME}`,
    defaultBranch,
    repository: createRepository(join(root, `${FULL_NAME}.git`), defaultBranch),
    token: `ghs_15368_canary${randomBytes(16).toString("hex")}`,
    /** More tokens that work, such as a memory repository's. */
    otherTokens: new Set<string>(),
    /** Set by `installApp`. */
    app: undefined,
    settings: {
      /** Whose token it is. A login without `[bot]` makes it a personal token. */
      viewer: "github-actions[bot]",
      /** A public repository can be fetched without a token. */
      private: true,
      protectedBranches: [] as string[],
      /** By branch, the types of the rules that rulesets apply to it. */
      rules: {} as Record<string, string[]>,
      /** False plays a GitHub whose `viewerDidAuthor` is never true for a bot. */
      knowsViewer: true,
      canReadChecks: true,
      canPushWorkflows: false,
      canCreatePulls: true,
      canReadActions: true,
      canResolveThreads: true,
      draftsSupported: true,
      readOnly: false,
      tokenExpired: false,
    },
    permissions,
    nonUsers: new Set(["Copilot"]),
    issues,
    pulls,
    issueComments,
    deletedComments: [] as Comment[],
    reviews: [] as Review[],
    threads: [] as Thread[],
    checks: [] as Check[],
    releases: [] as Release[],
    /** Status by run id. Any other run is `completed`; `missing` gives 404. */
    runs: new Map<number, string>(),
    /** Every ref that a client moved, by git or the API. `before` or `after` is undefined where it did not exist. */
    pushes: [] as { ref: string; before?: string; after?: string }[],
    verifiedCommits: new Set<string>(),
    attachments: new Map<string, { bytes: Buffer; type: string; signature: string }>(),
    lfsObjects: new Map<string, Buffer>(),
    /** Requests and replies that break GitHub's published descriptions, and routes the stand-in lacks. */
    violations: [] as string[],
    /** GraphQL fields that were asked for and got a neutral value, as `Type.field`. */
    unmodelled: new Set<string>(),
    nextId,
    now,
    /** An issue or a pull request. */
    issue: (number: number): Issue => found([...issues, ...pulls].find((issue) => issue.number === Number(number))),
    pull: (number: number) => found(pulls.find((pull) => pull.number === Number(number))),
    comments: (number: number) => issueComments.filter((comment) => comment.number === Number(number)),

    newPost(prefix: string, body: string, author: string | null, association?: string): Post {
      const id = nextId();
      const at = now();
      const isMember = ["admin", "maintain", "write"].includes(permissions.get(author ?? "") ?? "");
      return {
        id,
        nodeId: `${prefix}_${id}`,
        author,
        association: association ?? (isMember ? "MEMBER" : "NONE"),
        body,
        history: [body],
        edits: [],
        reactions: [],
        createdAt: at,
        updatedAt: at,
      };
    },
  };
}

export type State = ReturnType<typeof createState>;
