// The jobs that the matrix disturbs, and the calls to GitHub that each makes.
import type { LoggedRequest } from "../support/github/traffic.js";
import type { Stage } from "../support/stage.js";

export interface Call {
  name: string;
  is(request: LoggedRequest): boolean;
  /** Which of the matching requests, counted from 1. */
  nth?: number;
}

export interface Job {
  name: string;
  inputs?: object;
  /** Prepares the repository, and returns the thread to ask in. */
  thread(github: Stage["github"]): { number: number };
  /** What someone else does just before the agent's last edit. */
  meanwhile?(github: Stage["github"]): unknown;
  /** The calls that no earlier job makes, or that mean something else here. */
  calls: Call[];
}

const rest = (name: string, route: RegExp, body = ""): Call => ({
  name,
  is: (request) =>
    request.kind === "rest" &&
    route.test(`${request.method} ${request.path}`) &&
    String(request.body?.body).includes(body),
});
const graphql = (name: string, query: RegExp): Call => ({
  name,
  is: (request) => request.kind === "graphql" && query.test(request.body.query),
});
const refs = (name: string, service: string, nth = 1): Call => ({
  name,
  nth,
  is: ({ query }) => query.service === `git-${service}-pack`,
});
const pack = (name: string, service: string, nth = 1): Call => ({
  name,
  nth,
  is: ({ path }) => path.endsWith(`/git-${service}-pack`),
});

export const JOBS: Job[] = [
  {
    name: "issue",
    thread: (github) => github.openIssue(),
    calls: [
      rest("the permission look-up", /^GET .*\/permission$/),
      graphql("the thread", /^query Thread/),

      rest("the first comment", /^POST .*\/comments$/),
      rest("the reaction", /^POST .*\/reactions$/),
      rest("a progress edit", /^PATCH .*\/comments\/\d+$/, "I'm cooking"),
      refs("the start of the first push", "receive"),
      pack("the first push", "receive"),
      rest("the draft", /^POST .*\/pulls$/),
      pack("the last push", "receive", 2),
      graphql("the pull request's state", /^query PullState/),
      rest("the description", /^PATCH .*\/pulls\/\d+$/),
      graphql("ready for review", /markPullRequestReadyForReview/),
      rest("the result", /^PATCH .*\/comments\/\d+$/, "Infer Result"),
    ],
  },
  {
    name: "signed",
    inputs: { "sign-commits": true },
    thread: (github) => github.openIssue(),
    calls: [
      rest("a blob", /^POST .*\/git\/blobs$/),
      rest("a tree", /^POST .*\/git\/trees$/),
      rest("a commit", /^POST .*\/git\/commits$/),
      rest("the new branch", /^POST .*\/git\/refs$/),
      rest("the branch's move", /^PATCH .*\/git\/refs\//),
    ],
  },
  {
    name: "a person's branch",
    thread: (github) => github.openPull(),
    meanwhile: (github) => github.commit("feature", { "THEIRS.md": "Pushed meanwhile.\n" }),
    calls: [
      graphql("the failed checks", /^query Checks/),
      refs("the first fetch", "upload"),
      pack("the push to the wip branch", "receive"),
      refs("the look at their head", "upload", 2),
      refs("the fetch of their commit", "upload", 3),
      pack("the push to their branch", "receive", 3),
      pack("the wip branch's deletion", "receive", 4),
    ],
  },
  {
    name: "follow-up",
    thread: (github) =>
      github.openPull({ head: "fix/issue-9", author: github.settings.viewer, body: "<!-- infer-action:pull -->" }),
    calls: [graphql("back to draft", /convertPullRequestToDraft/)],
  },
];
