import type { IncomingHttpHeaders } from "node:http";

export interface LoggedRequest {
  method: string;
  /** Decoded, without the query or `/api/v3`. */
  path: string;
  query: Record<string, string>;
  /** LFS counts as git. `web` is an attachment or a job's log. */
  kind: "rest" | "graphql" | "git" | "web";
  /** A REST write, a mutation, or the request that carries a push. */
  isWrite: boolean;
  /** Whether a token that this server issued came with it. */
  hasToken: boolean;
  headers: IncomingHttpHeaders;
  // biome-ignore lint/suspicious/noExplicitAny: whatever JSON the client sent
  body: any;
  /** Unset until the reply is sent, and for good if it never is. */
  status?: number;
}

/** A string or RegExp is tried on `METHOD path`, which for GraphQL is followed by the query. */
export type Match = string | RegExp | ((request: LoggedRequest) => unknown);

export interface Fault {
  match?: Match;
  /** Start at the nth matching request from now. */
  nth?: number;
  times?: number | "always";
  /** 500 when neither this, `drop` nor `hang` is given. */
  status?: number;
  message?: string;
  /** Seconds. */
  retryAfter?: number;
  headers?: Record<string, string>;
  drop?: boolean;
  hang?: boolean;
  /** Let the request take effect first. */
  after?: boolean;
}

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  body?: string | Buffer;
}

export const json = (status: number, value: unknown, headers = {}): Reply => ({
  status,
  headers: { "content-type": "application/json; charset=utf-8", ...headers },
  body: JSON.stringify(value),
});

export const plain = (status: number, body: string, headers = {}): Reply => ({
  status,
  headers: { "content-type": "text/plain; charset=utf-8", ...headers },
  body,
});

function matches(match: Match, request: LoggedRequest) {
  if (typeof match === "function") return Boolean(match(request));
  const line = `${request.method} ${request.path}${request.kind === "graphql" ? ` ${request.body?.query}` : ""}`;
  return typeof match === "string" ? line.includes(match) : line.search(match) >= 0;
}

export function faultReply(fault: Fault, request: LoggedRequest) {
  const { status = 500, retryAfter } = fault;
  const limited = status === 429 || (status === 403 && retryAfter !== undefined);
  const usual = status === 403 ? "Resource not accessible by integration" : "Server Error";
  const message = fault.message ?? (limited ? "You have exceeded a secondary rate limit." : usual);
  const headers = { ...(retryAfter !== undefined && { "retry-after": String(retryAfter) }), ...fault.headers };
  return request.kind === "git" ? plain(status, message, headers) : json(status, { message }, headers);
}

export function createTraffic() {
  const requests: LoggedRequest[] = [];
  const faults = new Set<Fault & { seen: number; hits: number }>();
  const beforeHooks = new Set<(request: LoggedRequest) => unknown>();
  const handled: LoggedRequest[] = [];
  const waiters = new Set<(request: LoggedRequest) => void>();

  return {
    handles: {
      requests,
      requestsTo: (match: Match) => requests.filter((request) => matches(match, request)),

      /** Runs, and is awaited, before each request is handled. Returns a function that removes it. */
      onRequest(hook: (request: LoggedRequest) => unknown) {
        beforeHooks.add(hook);
        return () => beforeHooks.delete(hook);
      },

      /** The first matching request, past or future, once it has taken effect or met its fault. */
      waitFor: (match: Match) =>
        new Promise<LoggedRequest>((resolve) => {
          const past = handled.find((request) => matches(match, request));
          if (past) return resolve(past);
          waiters.add(function waiter(request) {
            if (!matches(match, request)) return;
            waiters.delete(waiter);
            resolve(request);
          });
        }),

      /** The result counts its `hits`, and `clear()` ends it. */
      fault(fault: Fault) {
        const active = { ...fault, seen: 0, hits: 0, clear: () => faults.delete(active) };
        faults.add(active);
        return active;
      },
    },

    /** Logs the request, runs the hooks and picks its fault. */
    async arrive(request: LoggedRequest) {
      requests.push(request);
      for (const hook of beforeHooks) await hook(request);
      const due = [...faults].filter((fault) => {
        const { match = "", nth = 1, times = 1 } = fault;
        return matches(match, request) && ++fault.seen >= nth && (times === "always" || fault.hits < times);
      });
      if (due[0]) due[0].hits++;
      return due[0];
    },

    settle(request: LoggedRequest) {
      handled.push(request);
      for (const waiter of waiters) waiter(request);
    },
  };
}
