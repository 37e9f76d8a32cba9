// GitHub in a dry run: writes are only printed, and reads are real but need not succeed.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Octokit } from "@octokit/rest";
import type { Job } from "../config/job.js";
import { createHostGit, type Git, identityEnv } from "../git/git.js";
import { GitHubError, isGraphql, replyWith, statusOf } from "../github/client.js";
import type { Token } from "../github/token.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { Folders } from "../sandbox/folders.js";

type EndpointDefaults = Octokit["request"]["endpoint"]["DEFAULTS"];
type Fields = Record<string, unknown>;

/** The id and number of all that a dry run pretends to create. No repository has that many. */
const MADE_UP = 999_999_999;

const ACTIONS: [route: RegExp, action: string][] = [
  [/^POST .*\/reactions$/, "add a reaction"],
  [/^POST .*\/(comments|replies)$/, "post a comment"],
  [/^PATCH .*\/comments\/\d+$/, "update the comment"],
  [/^DELETE .*\/comments\/\d+$/, "delete a comment"],
  [/^POST .*\/pulls$/, "open a pull request"],
  [/^PATCH .*\/pulls\/\d+$/, "update the pull request"],
  [/^POST .*\/reviews$/, "post a review"],
];

function shown({ body, ...rest }: Fields): string {
  const fields = Object.entries(rest).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  return [...fields, ...(body ? [body] : [])].join("\n");
}

function pretendRest(job: Job, folders: Folders, call: string, fields: Fields) {
  would(`${ACTIONS.find(([pattern]) => pattern.test(call))?.[1] ?? "write"} (${call})`, shown(fields));
  if (/\/pulls(\/\d+)?$/.test(call)) remember(folders, { pull: fields });
  const html_url = `${job.repoUrl}/pull/${/\/pulls\/(\d+)/.exec(call)?.[1] ?? MADE_UP}`;
  return { ...fields, id: MADE_UP, number: MADE_UP, node_id: "dry-run", html_url };
}

/** Without its status, as a 401 would end the run. */
const unread = (error: unknown) => new GitHubError(messageOf(error), 0);

export function dryGitHub(github: Octokit, job: Job, folders: Folders, token: Token): Octokit {
  const warn = (what: string, error: unknown) => log.warning(`[dry-run] ${what} ${messageOf(error)}`);

  async function restRead(url: string, read: () => Promise<unknown>): Promise<unknown> {
    try {
      return await read();
    } catch (error) {
      // With a token, a 404 is GitHub's real answer.
      if (statusOf(error) === 404 && (await token())) throw error;
      if (!url.endsWith("/permission")) throw unread(error);
      warn("The sender is taken to have write access, as that could not be checked.", error);
      return { permission: "write" };
    }
  }

  async function graphql(query: string, variables: Fields, read: () => Promise<{ data: unknown }>): Promise<unknown> {
    const mutation = /^\s*mutation\b[^{]*\{\s*(\w+)/.exec(query)?.[1];
    if (mutation) {
      would(`call ${mutation}`, shown(variables));
      if (/ToDraft|ReadyForReview/.test(mutation)) remember(folders, { pull: { draft: mutation.endsWith("Draft") } });
      return { [mutation]: {} };
    }
    if (variables.number === MADE_UP) return { repository: { pullRequest: pretendedPull(folders) } };
    try {
      if (!(await token())) throw new Error("GitHub's GraphQL API needs a token.");
      return (await read()).data;
    } catch (error) {
      if (query.startsWith("query PullState")) return { repository: {} };
      if (!query.startsWith("query Thread")) throw unread(error);
      warn("The thread could not be read, so the task has only what the event holds.", error);
      return standInThread(job, folders, query.includes("pullRequest(") ? Number(variables.number) : undefined);
    }
  }

  github.hook.wrap("request", async (send, options) => {
    options.request = { ...options.request, attempts: 1 };
    const read = async () => (await send(options)).data;
    const { method, url, body } = github.request.endpoint.parse(options as EndpointDefaults);
    if (isGraphql(options)) return replyWith({ data: await graphql(body.query, body.variables ?? {}, read) });
    if (method === "GET") return replyWith(await restRead(url, read));
    return replyWith(pretendRest(job, folders, `${method} ${url.replace(job.apiUrl, "")}`, body || {}));
  });
  return github;
}

// The pull request that a dry run pretends to open. Delivery reads it back, in main or in post.

interface Pretended {
  /** The fields as they were last written. */
  pull: Record<string, unknown>;
  /** By branch, the commit last pushed. */
  heads: Record<string, string>;
}

const fileIn = (folders: Folders) => join(folders.private, "dry-run.json");

const read = (folders: Folders): Pretended =>
  existsSync(fileIn(folders)) ? JSON.parse(readFileSync(fileIn(folders), "utf8")) : { pull: {}, heads: {} };

export function remember(folders: Folders, change: Partial<Pretended>): void {
  const { pull, heads } = read(folders);
  const next = { pull: { ...pull, ...change.pull }, heads: { ...heads, ...change.heads } };
  writeFileSync(fileIn(folders), JSON.stringify(next));
}

/** As GraphQL gives it. */
function pretendedPull(folders: Folders): object {
  const { pull, heads } = read(folders);
  const { title, body, draft, head } = pull;
  return { state: "OPEN", title, body, isDraft: draft, headRefOid: heads[String(head)] };
}

/** Says what a real run would do. The log redacts it, as it does every line. */
export function would(action: string, detail = ""): void {
  log.info(`[dry-run] would ${action}${detail && `:\n${detail.replace(/^/gm, "  | ")}`}`);
}

type PullSide = { ref?: string; sha?: string };
type EventItem = { title?: string; head?: PullSide; base?: PullSide };

const commitNamed = async (git: Git, name = "") =>
  (await git.attempt(["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`])).stdout.trim();

/** An automatic review needs the very head that its event names. Where that cannot be had, the checkout poses as it. */
async function provideHead(git: Git, repoUrl: string, sha: string): Promise<void> {
  if (await commitNamed(git, sha)) return;
  if ((await git.attempt(["fetch", "--quiet", "--end-of-options", repoUrl, sha])).code === 0) return;
  const env = identityEnv({ name: "dry-run", email: "dry-run@localhost" });
  const posing = await git(["commit-tree", "-m", "Dry run", "-p", "HEAD", "HEAD^{tree}"], { env });
  await git.attempt(["update-ref", `refs/replace/${sha}`, posing]);
}

/** The reply to the thread query when GitHub cannot give one: no comments, no branches, and the event's pull request. */
async function standInThread(job: Job, folders: Folders, pullNumber?: number): Promise<object> {
  if (!pullNumber) return { repository: {} };
  const event: Record<string, EventItem> = JSON.parse(readFileSync(job.env.GITHUB_EVENT_PATH ?? "", "utf8"));
  const { title = "", head, base } = event.pull_request ?? event.issue ?? {};
  const git = createHostGit(job, folders, async () => "");
  if (head?.sha) await provideHead(git, job.repoUrl, head.sha);
  const last = await commitNamed(git, "HEAD");
  const item = {
    id: "dry-run",
    number: pullNumber,
    url: `${job.repoUrl}/pull/${pullNumber}`,
    title,
    state: "OPEN",
    headRepository: { nameWithOwner: job.repository },
    headRefName: head?.ref ?? `pull-${pullNumber}`,
    headRefOid: (await commitNamed(git, head?.sha)) ? head?.sha : last,
    baseRefName: base?.ref ?? "main",
    baseRefOid: (await commitNamed(git, base?.sha)) || (await commitNamed(git, "HEAD^")) || last,
  };
  return { repository: { item } };
}
