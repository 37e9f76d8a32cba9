import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo, Server, Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export interface Received {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface Sent {
  status?: number;
  headers?: Record<string, string>;
  /** Anything but a string or bytes is sent as JSON. */
  body?: string | Buffer | object;
}

async function listen(server: Server) {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Listens on loopback until the test ends, and returns the port. */
export async function listenForTest(server: Server) {
  const { port, close } = await listen(server);
  onTestFinished(close);
  return port;
}

/** A small server that records its requests. An answer that never resolves makes it hang. */
export async function serveOnLoopback(answer: (request: Received) => Sent | Promise<Sent>) {
  const requests: Received[] = [];
  const server = createServer(async (incoming, response) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return; // The client went away.
    const { method = "GET", headers } = incoming;
    const request = { method, url: new URL(incoming.url ?? "/", url), headers, body };
    requests.push(request);
    const sent = await answer(request);
    const isJson = typeof sent.body === "object" && !Buffer.isBuffer(sent.body);
    response
      .writeHead(sent.status ?? 200, { ...(isJson && { "content-type": "application/json" }), ...sent.headers })
      .end(isJson ? JSON.stringify(sent.body) : sent.body);
  });
  const { port, close } = await listen(server);
  const url = `http://127.0.0.1:${port}`;
  return { url, requests, close };
}
