import { writeFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import type { Env, Job } from "../config/job.js";
import { gitSettings } from "../git/git.js";
import { basicAuthorization } from "../github/token.js";
import type { PlannedRun } from "../run/context.js";
import { gitConfigFile } from "../sandbox/folders.js";
import { configText, type GitSetting } from "../sandbox/git-directory.js";
import { shellQuote } from "../sandbox/shell.js";
import { PUSH_HELPER } from "./git-push.js";
import { type Broker, type BrokerAddress, forwardReply, forwardRequest, readBody, sendJson } from "./server.js";

const ROUTE = "/git/";

/** `origin` keeps its real URL, by which gh knows the repository, and two remote helpers stand in for the network. */
function remoteSettings({ job, plan }: PlannedRun, broker: BrokerAddress): GitSetting[] {
  const pushUrl = `infer-push::${job.repoUrl}`;
  const upstream: GitSetting[] = [
    [`branch.${plan.branch}.remote`, "origin"],
    [`branch.${plan.branch}.merge`, `refs/heads/${plan.branch}`],
  ];
  return [
    ["remote.origin.vcs", "infer-fetch"],
    ["remote.origin.pushurl", pushUrl],
    [`url.${pushUrl}.pushInsteadOf`, job.repoUrl],
    ["remote.origin.lfsurl", `${broker.url}${ROUTE}lfs`],
    ["remote.origin.lfspushurl", `${broker.url}${ROUTE}lfs`],
    ["lfs.locksverify", "false"],
    [`http.${broker.url}/.extraHeader`, `Authorization: Bearer ${broker.token}`],
    [`http.${broker.url}/.proxy`, ""],
    ["fetch.recurseSubmodules", "false"],
    ["pull.rebase", "false"],
    ["push.default", "current"],
    ...(plan.pull ? upstream : []),
  ];
}

/** Call this before the branch is checked out, as a partial clone fetches files right then. */
export function serveOrigin(run: PlannedRun, broker: Broker): { env: Env } {
  const { folders, job, plan, token } = run;
  const base = broker.url + ROUTE;
  writeFileSync(gitConfigFile(folders, "remote"), configText(remoteSettings(run, broker)));
  const install = (name: string, script: string) => writeFileSync(join(folders.bin, name), script, { mode: 0o755 });
  install("git-remote-infer-fetch", fetchHelper(base));
  install("git-remote-infer-push", PUSH_HELPER);
  broker.routes[ROUTE] = async (request, response) =>
    serveFetch({ job, token: await token(), base }, request, response);
  // A fork can commit a folder that git takes for a repository, with a config that makes `git log` run a program.
  return { env: plan.fork ? gitSettings([["safe.bareRepository", "explicit"]]) : {} };
}

/** A remote helper, as gitremote-helpers(7) describes them. */
const fetchHelper = (url: string) => `#!/bin/sh\nexec git remote-http "$1" ${shellQuote(url)}\n`;

// The reading half of git's and LFS's HTTP protocols, for the run's repository alone.

interface Origin {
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

async function serveFetch(origin: Origin, request: IncomingMessage, response: ServerResponse): Promise<void> {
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
