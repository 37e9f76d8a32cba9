// The action makes the request, as the sandbox has no network. What comes back is parsed and saved by a worker.
import { messageOf } from "../lib/errors.js";
import { clip, oneLine } from "../lib/format.js";
import { httpFetch, readUpTo } from "../lib/http.js";
import { defineTool, flagParameter, nameParameter } from "./define-tool.js";
import type { Tool } from "./toolbox.js";
import type { AskWorker } from "./worker-pool.js";

const MOST_REDIRECTS = 10;
const MOST_MEBIBYTES = 20;
const LIMIT_SECONDS = 60;
const REDIRECTS = [301, 302, 303, 307, 308];
const HEADERS = { "user-agent": "infer-action", accept: "text/markdown, text/html;q=0.9, */*;q=0.8" };

/** An entry covers its subdomains, and every port unless it names one. */
function isListed({ protocol, hostname, port }: URL, domains: string[]): boolean {
  const names = [hostname, `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`];
  return domains.some((domain) => names.some((name) => name === domain || name.endsWith(`.${domain}`)));
}

function refusalOf(url: URL, domains: string[]): string | undefined {
  if (!/^https?:$/.test(url.protocol)) return "WebFetch takes only http and https addresses.";
  // GitHub signs a proxy link for any image in Markdown that the agent has it render, and the proxy would pass the URL on.
  if (url.hostname.startsWith("camo.")) return "WebFetch does not use GitHub's image proxy.";
  if (!isListed(url, domains)) return `WebFetch may reach only ${domains.join(", ")}.`;
  return url.username || url.password ? "WebFetch sends no login." : undefined;
}

async function follow(first: URL, domains: string[], signal: AbortSignal): Promise<[URL, Response]> {
  let url = first;
  for (let hop = 0; hop <= MOST_REDIRECTS; hop++) {
    const refusal = refusalOf(url, domains);
    if (refusal) throw new Error(hop > 0 ? `The page redirects to ${clip(url.href, 300)}. ${refusal}` : refusal);
    const response = await httpFetch(url, { redirect: "manual", headers: HEADERS, signal });
    const location = REDIRECTS.includes(response.status) && response.headers.get("location");
    if (!location) return [url, response];
    await response.body?.cancel();
    url = new URL(location, url);
  }
  throw new Error(`The page redirects more than ${MOST_REDIRECTS} times.`);
}

async function fetchPage(address: string, domains: string[], signal: AbortSignal) {
  const whole = address.includes("://") ? address : `https://${address}`;
  if (!URL.canParse(whole)) throw new Error("That is not a URL.");
  const timeout = AbortSignal.timeout(LIMIT_SECONDS * 1000);
  try {
    const [url, response] = await follow(new URL(whole), domains, AbortSignal.any([signal, timeout]));
    const bytes = await readUpTo(response.body, MOST_MEBIBYTES, "The answer");
    const contentType = response.headers.get("content-type") ?? "";
    if (response.ok) return { url: url.href, contentType, base64: bytes.toString("base64") };
    const said = /json|plain/.test(contentType) ? oneLine(bytes.toString("utf8", 0, 2000), 300) : "";
    throw new Error(`The server answered ${response.status}. ${said}`.trim());
  } catch (error) {
    if (timeout.aborted) throw new Error(`The server did not finish in ${LIMIT_SECONDS} seconds.`);
    const { cause } = error as Error;
    throw cause ? new Error(`The request failed: ${oneLine(messageOf(cause), 300)}`) : error;
  }
}

export const webFetchTool = (domains: string[], ask: AskWorker): Tool =>
  defineTool({
    name: "WebFetch",
    description: "Fetch a URL on an allowed domain.",
    readsOnly: true,
    parameters: { url: nameParameter, download: flagParameter },
    offered: { url: "", download: "Save it to a file" },
    run: async ({ url, download }, signal) =>
      ask("showFetched", { ...(await fetchPage(url, domains, signal)), download }, signal),
  });
