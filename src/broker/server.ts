import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../lib/errors.js";
import { httpFetch, readUpTo } from "../lib/http.js";
import { log } from "../lib/log.js";

export type Broker = Awaited<ReturnType<typeof startBroker>>;

export const readBody = (request: IncomingMessage) => readUpTo(request, 128, "The request");

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** Serves the routes to callers that have the token, and to no one else. */
function guarded(token: string, routes: Record<string, Route>): RequestListener {
  const expected = Buffer.from(token);
  return async (request, response) => {
    const given = Buffer.from(request.headers.authorization?.replace(/^(Bearer|token) /i, "") ?? "");
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
      return sendJson(response, 401, { error: "This is not the run's token." });
    }
    const route = Object.entries(routes).find(([prefix]) => request.url?.startsWith(prefix))?.[1];
    if (!route) return sendJson(response, 404, { error: "The action does not serve this." });
    try {
      await route(request, response);
    } catch (error) {
      log.debug(`broker: ${request.url}: ${messageOf(error)}`);
      if (response.headersSent) response.destroy();
      else sendJson(response, 502, { error: messageOf(error) });
    }
  };
}

export const randomToken = () => randomBytes(24).toString("hex");

/** Listens on a socket's path, or on a free port of a host. */
export async function serve(at: { path: string } | { host: string }, token: string, routes: Record<string, Route>) {
  // The CLI does not retry, so an idle connection must not close just as it sends the next request.
  const server = createServer({ keepAliveTimeout: 0 }, guarded(token, routes));
  await once(server.listen("host" in at ? { ...at, port: 0 } : at), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    /** Stops listening on the runner, where set-up runs online. Connections then come only through what this returns. */
    moveBehindWall() {
      server.close();
      return (socket: Socket) => void server.emit("connection", socket);
    },
    async stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** The agent's only way to anything that needs a credential. */
export async function startBroker() {
  const token = randomToken();
  // By path prefix. Features add theirs as they become ready.
  const routes: Record<string, Route> = {};
  const host = "127.0.0.1";
  const { port, ...server } = await serve({ host }, token, routes);
  return { url: `http://${host}:${port}`, at: { host, port }, token, routes, ...server };
}

/** Fires when the caller hangs up. */
export function callerGone(response: ServerResponse): AbortSignal {
  const gone = new AbortController();
  response.on("close", () => gone.abort(new Error("The caller went away.")));
  return gone.signal;
}

/** Serves the broker's requests whose path starts with the route's key. The run's token is already checked. */
export type Route = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/** Where the agent finds the broker. The token is good for this run's broker and nothing else. */
export type BrokerAddress = Pick<Broker, "url" | "token">;

type Outgoing = { body?: string | Buffer; headers: Record<string, string> };

/** Only these of the agent's headers go on, so that none can change the method or the target. */
const SENT = /^(accept|content-type|user-agent|time-zone|git-protocol|graphql-features|x-github-api-version)$/;
const RETURNED = /^(content-(type|disposition)|link|retry-after|x-(ratelimit|github|oauth|accepted)-.*)$/;

/** Makes the agent's request for it. `fetch` follows redirects, and drops the credential when one leaves the origin. */
export function forwardRequest(url: string, request: IncomingMessage, response: ServerResponse, outgoing: Outgoing) {
  const given = Object.entries(request.headers as Record<string, string>).filter(([name]) => SENT.test(name));
  return httpFetch(url, {
    method: request.method,
    headers: { ...Object.fromEntries(given), ...outgoing.headers },
    body: outgoing.body?.length ? outgoing.body : undefined,
    signal: callerGone(response),
  });
}

/** Streams the reply to the agent, or sends `body` in place of its own. */
export async function forwardReply(reply: Response, response: ServerResponse, body?: string): Promise<void> {
  response.writeHead(reply.status, Object.fromEntries([...reply.headers].filter(([name]) => RETURNED.test(name))));
  if (body === undefined && reply.body) await pipeline(Readable.fromWeb(reply.body as never), response);
  else response.end(body);
}
