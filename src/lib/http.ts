import { subscribe } from "node:diagnostics_channel";
import { Agent, EnvHttpProxyAgent, fetch as undiciFetch } from "undici";

// A model may think in silence for longer than the default five minutes, so callers set their own deadlines.
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

const proxied = Object.keys(process.env).some((name) => /^https?_proxy$/i.test(name));
// For curl and git an entry covers its subdomains. undici wants a leading dot for that.
const noProxy = (process.env.no_proxy ?? process.env.NO_PROXY ?? "").replace(/(?<![^,\s])\w[^,\s]*/g, "$&,.$&");
const dispatcher = proxied ? new EnvHttpProxyAgent({ ...NO_TIMEOUTS, noProxy }) : new Agent(NO_TIMEOUTS);

/** `fetch` for every request that leaves the action: it honours the runner's proxy. */
export const httpFetch = ((url: string | URL, init?: object) =>
  undiciFetch(url, { ...init, dispatcher })) as unknown as typeof fetch;

/** Settles once a request is on its way, so that work which holds the thread can fill the wait for its reply. */
export const nextRequestSent = () =>
  new Promise<void>((resolve) => subscribe("undici:request:bodySent", () => setImmediate(resolve)));

/** Reads a stream to its end, and gives up as soon as it passes the limit. */
export async function readUpTo(stream: AsyncIterable<Uint8Array> | null, mebibytes: number, what: string) {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream ?? []) {
    size += chunk.length;
    if (size > mebibytes * 1024 * 1024) throw new Error(`${what} is larger than ${mebibytes} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
