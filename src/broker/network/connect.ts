// The connections that the action makes for the sandbox.

import type { LookupAddress } from "node:dns";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { connect, isIP, type NetConnectOpts, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import type { Target } from "./rules.js";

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
