import { setTimeout as sleep } from "node:timers/promises";
import { Octokit } from "@octokit/rest";
import type { Job } from "../config/job.js";
import { messageOf } from "../lib/errors.js";
import { httpFetch } from "../lib/http.js";
import { log } from "../lib/log.js";
import { asPostable } from "../lib/outside-images.js";
import { redact } from "../lib/redact.js";
import type { Token } from "./token.js";

/** Goes in a call's `request` option. */
export interface RetryOptions {
  /**
   * For a write that must not be doubled. When it is unclear whether an attempt took effect, this looks for the
   * reply's data before the next one.
   */
  find?: () => Promise<unknown>;
  attempts?: number;
}

export class GitHubError extends Error {
  constructor(
    message: string,
    /** 0 when no reply came. */
    readonly status: number,
    /** How long GitHub asked us to wait, if this was a rate limit. */
    readonly waitMs?: number,
    /** What a GraphQL query returned beside its errors. */
    readonly data?: unknown,
  ) {
    super(message);
  }
}

export const statusOf = (error: unknown) => (error instanceof GitHubError ? error.status : undefined);

const TIMEOUT_MS = 30_000;
const LONGEST_WAIT_MS = 90_000;
const ATTEMPTS = 4;

const LONGEST_BODY = 65_536;

/** Only the fields that carry prose change. Others, such as a blob's content, must go out byte for byte. */
function withSafeProse(parameters: object, { serverUrl }: Job, keepsImages = false): object {
  function safe(key: string, value: unknown): unknown {
    if (typeof value !== "string" || !["body", "title", "message"].includes(key)) return value;
    if (key === "message" || (key === "body" && keepsImages)) return redact(value);
    const text = asPostable(value, serverUrl);
    // Defusing adds characters. A cut inside a line could turn a code span into markup.
    const overflows = text.length > Math.max(value.length, LONGEST_BODY);
    return overflows ? text.slice(0, Math.max(0, text.lastIndexOf("\n", LONGEST_BODY))) : text;
  }
  return JSON.parse(JSON.stringify(parameters, safe));
}

type ReplyHeaders = Record<string, string | number | undefined>;

function rateLimitWait(status: number, headers: ReplyHeaders, message: string): number | undefined {
  if (headers["retry-after"] !== undefined) return Number(headers["retry-after"]) * 1000;
  if (status !== 429 && !/rate limit/i.test(message)) return undefined;
  if (headers["x-ratelimit-remaining"] !== "0") return 60_000;
  return Math.max(1000, Number(headers["x-ratelimit-reset"]) * 1000 - Date.now());
}

function toGitHubError(error: unknown): GitHubError {
  if (error instanceof GitHubError) return error;
  const { response } = error as { response?: { status: number; headers: ReplyHeaders } };
  const message = messageOf(error).replace(/ - https:\/\/docs\.github\.com\S*/, "");
  if (!response) return new GitHubError(`GitHub could not be reached: ${message}`, 0);
  const { status, headers } = response;
  return new GitHubError(`GitHub answered ${status}: ${message}`, status, rateLimitWait(status, headers, message));
}

type Reply = Awaited<ReturnType<Octokit["request"]>>;

export const isGraphql = ({ url }: { url?: string }) => Boolean(url?.endsWith("/graphql"));

export const replyWith = (data: unknown): Reply => ({ status: 200, url: "", headers: {}, data });

async function retryRequest(name: string, send: () => Promise<Reply>, options: RetryOptions): Promise<Reply> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await send();
    } catch (thrown) {
      const error = toGitHubError(thrown);
      log.debug(`${name}: ${error.message}`);
      const unclear = error.status === 0 || error.status >= 500;
      const waitMs = error.waitMs ?? (unclear ? 250 * 3 ** (attempt - 1) : Number.POSITIVE_INFINITY);
      if (attempt >= (options.attempts ?? ATTEMPTS) || !(waitMs <= LONGEST_WAIT_MS)) throw error;
      await sleep(waitMs);
      const found = unclear ? await options.find?.() : undefined;
      if (found !== undefined) return replyWith(found);
    }
  }
}

function throwGraphqlErrors({ data: { data, errors }, headers }: Reply): void {
  if (!errors) return;
  const message = errors.map((error: Error) => error.message).join("; ");
  // This is how GraphQL reports a failure of the server's own.
  const status = message.startsWith("Something went wrong") ? 502 : 200;
  throw new GitHubError(`GitHub answered: ${message}`, status, rateLimitWait(200, headers, message), data);
}

/** Asks who wrote something, so that `viewerDidAuthor` can be trusted in the reply. */
export const AUTHORSHIP = "viewerDidAuthor author { login __typename }";

/** GitHub does not promise `viewerDidAuthor` for a bot's token. No person can be a `Bot`, whatever their name. */
function claimOwnPosts(node: unknown, bot: string): void {
  if (!node || typeof node !== "object") return;
  const post = node as { viewerDidAuthor?: boolean; author?: { login?: string; __typename?: string } | null };
  if (post.author?.__typename === "Bot" && post.author.login?.toLowerCase() === bot) post.viewerDidAuthor = true;
  for (const child of Object.values(node)) claimOwnPosts(child, bot);
}

/** Octokit with the current token, prose that is safe to post, and retries that never double a write. It throws `GitHubError`. */
export function connectGitHub(job: Job, token: Token, bot?: string): Octokit {
  const github = new Octokit({
    baseUrl: job.apiUrl,
    userAgent: "infer-action",
    request: { fetch: httpFetch },
    log: { debug() {}, info() {}, warn: log.debug, error() {} },
  });
  github.hook.wrap("request", (send, options) => {
    const { request, ...parameters } = options;
    // The inner hooks hold this very object, so it is changed in place.
    // `keepsImages` is for a body that holds what people wrote, and whose new parts are safe already.
    Object.assign(
      options,
      withSafeProse(parameters, job, request?.keepsImages),
      isGraphql(options) && { url: job.graphqlUrl },
    );
    function sendWith(current: string) {
      if (current) options.headers.authorization = `Bearer ${current}`;
      options.request = { ...request, signal: AbortSignal.timeout(TIMEOUT_MS) };
      return send(options);
    }
    async function attempt(): Promise<Reply> {
      const used = await token();
      const reply = await Promise.resolve(sendWith(used)).catch(async (error) => {
        const renewed = error.status === 401 ? await token(used) : used;
        if (renewed === used) throw error;
        return sendWith(renewed);
      });
      // The library passes a broken-off body on as text.
      if (typeof reply.data === "string" && reply.headers["content-type"]?.startsWith("application/json"))
        throw new Error("The reply was cut short.");
      if (isGraphql(parameters) && bot) claimOwnPosts(reply.data, bot);
      if (isGraphql(parameters)) throwGraphqlErrors(reply);
      return reply;
    }
    return retryRequest(`${options.method} ${options.url}`, attempt, request as RetryOptions);
  });
  return github;
}
