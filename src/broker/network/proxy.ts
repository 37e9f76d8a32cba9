// The HTTP proxy through which the sandbox reaches the hosts of `network-allow`. It listens only inside the wall.

import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { createServer, request as httpRequest, type IncomingMessage, type ServerResponse } from "node:http";
import { request as httpsRequest } from "node:https";
import { connect, isIP, type NetConnectOpts, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { getProxyUrl } from "@actions/http-client";
import { type Destination, readDestination } from "../../config/parsers.js";
import { messageOf } from "../../lib/errors.js";
import { holdsSecret, redact } from "../../lib/redact.js";
import { blockedNotice } from "./blocked.js";
import { type BlockedHost, blockedHost, isListed, mayConnect, type Target, withoutBrackets } from "./rules.js";

export interface ProxyRules {
  entries: Destination[];
  /** The job's service containers, which are reached by name on any port. */
  services: string[];
  onBlocked(blocked: BlockedHost): void;
  resolve?(host: string): Promise<string[]>;
}

class Refusal extends Error {}

const resolveName = async (host: string) => (await lookup(host, { all: true })).map(({ address }) => address);

/** The name is resolved once, and only after it is found on the list: a look-up would carry it out. */
async function dial(rules: ProxyRules, authority: string, scheme: string): Promise<Socket> {
  const { entries, services, onBlocked, resolve = resolveName } = rules;
  const destination = readDestination(authority);
  if (!destination) throw new Refusal("The sandbox's proxy takes a host name and a port.");
  const target = { port: 80, ...destination };
  const { host, port } = target;
  function refuse(address?: string): never {
    // A name is put in lower case, in which a secret would no longer be recognised.
    const blocked = holdsSecret(authority) ? { host: "***" } : blockedHost(target, address);
    onBlocked(blocked);
    throw new Refusal(blockedNotice([blocked.host]));
  }

  if (services.includes(host)) return connected({ host, port });
  if (!isListed(entries, target)) refuse();
  // Behind a proxy, the runner often cannot resolve outside names at all.
  const proxy = getProxyUrl(`${scheme}://${host}:${port}`);
  if (proxy) return tunnelThrough(new URL(proxy), target);
  const addresses = await resolve(withoutBrackets(host));
  const allowed = addresses.filter((address) => mayConnect(entries, address, port));
  return allowed.length > 0 ? connectToAny(allowed, port) : refuse(addresses[0]);
}

/** Clients give up at a 403, and try again after a 502. */
const failure = (error: unknown) =>
  error instanceof Refusal
    ? { status: 403, reason: "Blocked by the sandbox", body: `${error.message}\n` }
    : { status: 502, reason: "Bad Gateway", body: `The connection failed: ${redact(messageOf(error))}\n` };

async function tunnel(rules: ProxyRules, request: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
  try {
    const server = await dial(rules, request.url ?? "", "https");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    server.write(head);
    joinSockets(client, server);
  } catch (error) {
    const { status, reason, body } = failure(error);
    client.resume().end(`HTTP/1.1 ${status} ${reason}\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  }
}

/** Node throws when it is given a `Trailer` header for a body that it does not chunk. */
const HOP_BY_HOP = /^(proxy-.*|connection|keep-alive|trailer)$/;

const endToEnd = ({ headers }: IncomingMessage) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));

async function forward(rules: ProxyRules, request: IncomingMessage, response: ServerResponse): Promise<void> {
  function fail(error: unknown): void {
    const { status, reason, body } = failure(error);
    if (response.headersSent) response.destroy();
    else response.writeHead(status, reason, { "content-type": "text/plain" }).end(body);
  }
  try {
    const [, authority = "", path = ""] = /^http:\/\/(?:[^/?]*@)?([^/?]*)\/?(.*)/i.exec(request.url ?? "") ?? [];
    const server = await dial(rules, authority, "http");
    if (request.socket.destroyed) return void server.destroy();
    response.on("close", () => server.destroy());
    // Another `Host` would reach another site on the same server.
    const headers = { ...endToEnd(request), host: authority };
    const outgoing = httpRequest({ method: request.method, path: `/${path}`, headers, createConnection: () => server });
    outgoing.on("error", fail).on("response", (reply) => {
      // Whether the reply is chunked depends on the client's version of HTTP.
      const { "transfer-encoding": _, ...returned } = endToEnd(reply);
      // Node reads a status below 100, and throws when asked to write one.
      pipeline(reply, response.writeHead(Math.max(reply.statusCode ?? 0, 200), returned), () => {});
    });
    request.pipe(outgoing);
  } catch (error) {
    fail(error);
  }
}

/** Returns what serves one connection. */
export function networkProxy(rules: ProxyRules): (socket: Socket) => void {
  const server = createServer({ requestTimeout: 0 }, (request, response) => forward(rules, request, response));
  server.on("connect", (request, client, head) => tunnel(rules, request, client, head));
  return (socket) => server.emit("connection", socket);
}

// The connections that the action makes for the sandbox.

export async function connected(options: NetConnectOpts): Promise<Socket> {
  const socket = connect({ ...options, allowHalfOpen: true, noDelay: true });
  await once(socket, "connect");
  return socket.on("error", () => {});
}

/** Connects to the first of these addresses that answers, and asks no resolver. */
export function connectToAny(addresses: string[], port: number): Promise<Socket> {
  const all = addresses.map((address): LookupAddress => ({ address, family: isIP(address) }));
  return connected({ host: "resolved", port, autoSelectFamily: true, lookup: (_, __, done) => done(null, all) });
}

/**
 * A tunnel through the job's own proxy, also for plain HTTP. The login is in no request that the agent wrote and the
 * proxy's own replies stay here, since an error page may repeat the request's headers.
 */
export async function tunnelThrough(proxy: URL, { host, port }: Target): Promise<Socket> {
  const login = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const path = `${host}:${port}`;
  const headers = {
    host: path,
    ...(proxy.username && { "proxy-authorization": `Basic ${Buffer.from(login).toString("base64")}` }),
  };
  const request = proxy.protocol === "https:" ? httpsRequest : httpRequest;
  const asking = request(proxy.origin, { method: "CONNECT", path, headers, agent: false }).end();
  const [{ statusCode }, socket, head] = await once(asking, "connect");
  socket.on("error", () => {}).unshift(head);
  if (statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`the runner's proxy answered ${statusCode}`);
}

/** Passes bytes both ways. Each direction ends by itself, and a failure ends both. */
export function joinSockets(one: Duplex, other: Duplex): void {
  const ended = (error: unknown) => error && [one.destroy(), other.destroy()];
  pipeline(one, other, ended);
  pipeline(other, one, ended);
}
