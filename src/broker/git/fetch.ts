// The reading half of git's and LFS's HTTP protocols, for the run's repository alone.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { Env, Job } from "../../config/job.js";
import { basicAuthorization } from "../../github/token.js";
import { forwardReply, forwardRequest, readBody, sendJson } from "../server.js";

export interface Origin {
  job: Job;
  token: string;
  /** Where the broker serves this. */
  base: string;
}

interface LfsDownload {
  href: string;
  header?: Env;
}

interface LfsObject {
  oid: string;
  size: number;
  error?: unknown;
  actions?: { download?: LfsDownload };
}

const FETCHING = ["GET info/refs?service=git-upload-pack", "POST git-upload-pack"];
const LFS_TYPE = "application/vnd.git-lfs+json";

/** The server's links may carry a credential, so they stay here. */
const downloads = new Map<string, LfsDownload>();

const login = ({ token }: Origin): Env => (token ? { authorization: basicAuthorization(token) } : {});

async function serveBatch(origin: Origin, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { operation, objects } = JSON.parse((await readBody(request)).toString());
  const answer = (listed: LfsObject[]) =>
    response.writeHead(200, { "content-type": LFS_TYPE }).end(JSON.stringify({ transfer: "basic", objects: listed }));
  // An object with no action counts as uploaded. The action uploads it with the commit that needs it.
  if (operation !== "download") return void answer(objects);
  const reply = await forwardRequest(`${origin.job.repoUrl}.git/info/lfs/objects/batch`, request, response, {
    headers: login(origin),
    body: JSON.stringify({ operation, objects, transfers: ["basic"] }),
  });
  if (!reply.ok) return forwardReply(reply, response);
  const found = ((await reply.json()) as { objects: LfsObject[] }).objects.map(({ oid, size, error, actions }) => {
    if (!actions?.download) return { oid, size, error };
    downloads.set(oid, actions.download);
    return { oid, size, authenticated: true, actions: { download: { href: `${origin.base}lfs/objects/${oid}` } } };
  });
  answer(found);
}

export async function serveFetch(origin: Origin, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const path = request.url?.slice(new URL(origin.base).pathname.length) ?? "";
  const route = `${request.method} ${path}`;
  if (route === "POST lfs/objects/batch") return serveBatch(origin, request, response);
  const download = downloads.get(/^GET lfs\/objects\/(\w+)$/.exec(route)?.[1] ?? "");
  if (download)
    return forwardReply(
      await forwardRequest(download.href, request, response, { headers: { ...download.header } }),
      response,
    );
  if (!FETCHING.includes(route)) return sendJson(response, 403, { message: "The agent can only fetch this way." });
  const encoding = request.headers["content-encoding"];
  const headers = { ...login(origin), ...(encoding && { "content-encoding": encoding }) };
  const body = await readBody(request);
  await forwardReply(
    await forwardRequest(`${origin.job.repoUrl}/${path}`, request, response, { headers, body }),
    response,
  );
}
