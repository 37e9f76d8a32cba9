import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { readUpTo } from "../edges/bounded.js";
import { log } from "../edges/log.js";
import type { BrokerAddress, Route } from "../values/addition.js";
import { messageOf } from "../values/error.js";

export interface Broker extends BrokerAddress {
  /** By path prefix. Features add theirs as they become ready. */
  routes: Record<string, Route>;
  close(): void;
}

export const readBody = (request: IncomingMessage) => readUpTo(request, 128, "The request");

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** Serves the routes to callers that have the token, and to no one else. */
export function guarded(token: string, routes: Record<string, Route>): RequestListener {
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

/** The agent's only way to anything that needs a credential. */
export async function startBroker(): Promise<Broker> {
  const token = randomBytes(24).toString("hex");
  const routes: Record<string, Route> = {};
  // The CLI does not retry, so an idle connection must not close just as it sends the next request.
  const server = createServer({ keepAliveTimeout: 0 }, guarded(token, routes)).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    token,
    routes,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
