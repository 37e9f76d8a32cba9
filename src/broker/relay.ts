import type { IncomingMessage, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { httpFetch } from "../edges/http.js";

export interface Outgoing {
  method?: string;
  body?: string | Buffer;
  headers: Record<string, string>;
}

/** Only these of the agent's headers go on, so that none can change the method or the target. */
const SENT = /^(accept|content-type|user-agent|time-zone|git-protocol|graphql-features|x-github-api-version)$/;
const RETURNED = /^(content-(type|disposition)|link|retry-after|x-(ratelimit|github|oauth|accepted)-.*)$/;

/** Makes the agent's request for it. `fetch` follows redirects, and drops the credential when one leaves the origin. */
export function ask(url: string, request: IncomingMessage, response: ServerResponse, outgoing: Outgoing) {
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const given = Object.entries(request.headers as Record<string, string>).filter(([name]) => SENT.test(name));
  return httpFetch(url, {
    method: outgoing.method ?? request.method,
    headers: { ...Object.fromEntries(given), ...outgoing.headers },
    body: outgoing.body?.length ? outgoing.body : undefined,
    signal: gone.signal,
  });
}

/** Streams the reply to the agent, or sends `body` in place of its own. */
export async function relay(reply: Response, response: ServerResponse, body?: string): Promise<void> {
  response.writeHead(reply.status, Object.fromEntries([...reply.headers].filter(([name]) => RETURNED.test(name))));
  if (body === undefined && reply.body) await pipeline(Readable.fromWeb(reply.body as never), response);
  else response.end(body);
}
