import { setTimeout as sleep } from "node:timers/promises";
import { request as octokitRequest } from "@octokit/request";
import type { Job } from "../config/job.js";
import { messageOf } from "../lib/errors.js";
import { httpFetch } from "../lib/http.js";
import { log } from "../lib/log.js";
import { redact } from "../lib/redact.js";

type Parameters = Record<string, unknown>;

export interface CallOptions<T> {
  /**
   * For a write that must not be doubled. When it is unclear whether an attempt took effect, this looks for the
   * result before the next one.
   */
  find?: () => Promise<T | undefined>;
  attempts?: number;
}

export interface GitHub {
  /** `route` is as in GitHub's reference, such as `GET /repos/{owner}/{repo}/pulls`. Owner and repo are filled in. */
  rest<T>(route: string, parameters?: Parameters, options?: CallOptions<T>): Promise<T>;
  graphql<T>(query: string, variables?: Parameters, options?: CallOptions<T>): Promise<T>;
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

/** The fields that carry prose. Others, such as a blob's content, must go out byte for byte. */
const PROSE = new Set(["body", "title", "message"]);

function redactProse(parameters: Parameters): Parameters {
  return JSON.parse(
    JSON.stringify(parameters, (key, value) => (PROSE.has(key) && typeof value === "string" ? redact(value) : value)),
  );
}

type Headers = Record<string, string | number | undefined>;

function rateLimitWait(status: number, headers: Headers, message: string): number | undefined {
  if (headers["retry-after"] !== undefined) return Number(headers["retry-after"]) * 1000;
  if (status !== 429 && !/rate limit/i.test(message)) return undefined;
  if (headers["x-ratelimit-remaining"] !== "0") return 60_000;
  return Math.max(1000, Number(headers["x-ratelimit-reset"]) * 1000 - Date.now());
}

function toGitHubError(error: unknown): GitHubError {
  if (error instanceof GitHubError) return error;
  const { response } = error as { response?: { status: number; headers: Headers } };
  const message = messageOf(error).replace(/ - https:\/\/docs\.github\.com\S*/, "");
  if (!response) return new GitHubError(`GitHub could not be reached: ${message}`, 0);
  const { status, headers } = response;
  return new GitHubError(`GitHub answered ${status}: ${message}`, status, rateLimitWait(status, headers, message));
}

async function withRetries<T>(name: string, call: () => Promise<T>, options: CallOptions<T> = {}): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await call();
    } catch (thrown) {
      const error = toGitHubError(thrown);
      log.debug(`${name}: ${error.message}`);
      const unclear = error.status === 0 || error.status >= 500;
      const waitMs = error.waitMs ?? (unclear ? 250 * 3 ** (attempt - 1) : Number.POSITIVE_INFINITY);
      if (attempt >= (options.attempts ?? ATTEMPTS) || !(waitMs <= LONGEST_WAIT_MS)) throw error;
      await sleep(waitMs);
      const found = unclear ? await options.find?.() : undefined;
      if (found !== undefined) return found;
    }
  }
}

export function connectGitHub(job: Job, token: string): GitHub {
  const request = octokitRequest.defaults({
    baseUrl: job.apiUrl,
    headers: { "user-agent": "infer-action", ...(token && { authorization: `Bearer ${token}` }) },
  });
  async function send(route: string, parameters: Parameters) {
    const reply = await request(route, {
      ...redactProse(parameters),
      request: { fetch: httpFetch, signal: AbortSignal.timeout(TIMEOUT_MS) },
    });
    // The library passes a broken-off body on as text.
    if (typeof reply.data === "string" && reply.headers["content-type"]?.startsWith("application/json"))
      throw new Error("The reply was cut short.");
    return reply;
  }

  return {
    rest(route, parameters = {}, options) {
      const repository = route.includes("{owner}") ? { owner: job.owner, repo: job.repo } : {};
      return withRetries(route, async () => (await send(route, { ...repository, ...parameters })).data, options);
    },
    graphql(query, variables = {}, options) {
      const call = async () => {
        const { data: reply, headers } = await send(`POST ${job.graphqlUrl}`, { query, variables });
        if (!reply.errors) return reply.data;
        const message = reply.errors.map((error: Error) => error.message).join("; ");
        // This is how GraphQL reports a failure of the server's own.
        const status = message.startsWith("Something went wrong") ? 502 : 200;
        throw new GitHubError(`GitHub answered: ${message}`, status, rateLimitWait(200, headers, message), reply.data);
      };
      return withRetries("graphql", call, options);
    },
  };
}
