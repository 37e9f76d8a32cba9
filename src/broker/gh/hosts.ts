import type { Job } from "../../edges/job.js";

export interface Destination {
  api: "graphql" | "rest" | "uploads";
  /** Built from the job's own address, never from the agent's. */
  url: URL;
  /** Below the API's root, with dot segments resolved. */
  path: string;
}

const uploadsUrl = (apiUrl: string) =>
  apiUrl.endsWith("/api/v3") ? apiUrl.replace(/v3$/, "uploads") : apiUrl.replace("://api.", "://uploads.");

/** Which of the job's APIs a request is for, if any. gh leaves a port out, unless it follows a link that has one. */
export function destinationOf(job: Job, host: string, target: string): Destination | undefined {
  if (!target.startsWith("/")) return undefined;
  const { pathname, search } = new URL(`http://host${target}`);
  const roots = { graphql: job.graphqlUrl, rest: job.apiUrl, uploads: uploadsUrl(job.apiUrl) };
  for (const [api, root] of Object.entries(roots) as [Destination["api"], string][]) {
    const base = new URL(root);
    const prefix = base.pathname.replace(/\/$/, "");
    if ([base.host, base.hostname].includes(host.toLowerCase()) && `${pathname}/`.startsWith(`${prefix}/`)) {
      const path = pathname.slice(prefix.length);
      // Any other spelling of the GraphQL endpoint must not pass as a REST read.
      const isGraphql = api === "graphql" || /^(\/|%2f)+graphql/i.test(path);
      if (isGraphql) return { api: "graphql", url: new URL(job.graphqlUrl), path: "" };
      return { api, url: new URL(base.origin + pathname + search), path };
    }
  }
  return undefined;
}
