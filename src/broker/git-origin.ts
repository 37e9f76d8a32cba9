import { writeFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import type { AgentExtras } from "../agent/session.js";
import type { Env, Job } from "../config/job.js";
import type { Checkpoints } from "../delivery/checkpoints.js";
import { gitSettings } from "../git/git.js";
import { basicAuthorization } from "../github/token.js";
import type { PlannedRun } from "../run/context.js";
import { gitConfigFile } from "../sandbox/folders.js";
import { configText, type GitSetting } from "../sandbox/git-directory.js";
import { type CommandResult, shellQuote } from "../sandbox/shell.js";
import type { WorkPlan } from "../workspace/plan.js";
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
  install("git-remote-infer-push", pushHelper(plan));
  broker.routes[ROUTE] = async (request, response) =>
    serveFetch({ job, token: await token(), base }, request, response);
  // A fork can commit a folder that git takes for a repository, with a config that makes `git log` run a program.
  return { env: plan.fork ? gitSettings([["safe.bareRepository", "explicit"]]) : {} };
}

export const agentPush = (run: PlannedRun, checkpoints: Checkpoints): AgentExtras => ({
  commands: { [PUSH_COMMAND]: () => answerAgentPush(run, checkpoints) },
});

// Remote helpers, as gitremote-helpers(7) describes them. They run on the agent's side, and so enforce nothing.

const PUSH_COMMAND = "infer-checkpoint";

const fetchHelper = (url: string) => `#!/bin/sh\nexec git remote-http "$1" ${shellQuote(url)}\n`;

/** Sends no object anywhere. It asks for a checkpoint, and tells git how that went. */
const pushHelper = ({ branch, base, defaultBranch }: WorkPlan) => String.raw`#!/bin/sh
branch=${shellQuote(branch)} base=${shellQuote(base)} default=${shellQuote(defaultBranch)}
land() {
  case $2 in refs/heads/*) ;; *) echo "error $2 only the run's branch can be pushed"; return ;; esac
  if [ -z "$1" ]; then echo "error $2 the agent cannot delete a branch"; return; fi
  if ! git merge-base --is-ancestor "$1" HEAD; then echo "error $2 check this commit out first"; return; fi
  if [ "$dry" != true ] && ! ${PUSH_COMMAND} </dev/null >&2; then echo "error $2 nothing was pushed"; return; fi
  echo "ok $2"
  # Otherwise git would believe that the base has moved.
  case $2 in "refs/heads/$base" | "refs/heads/$default") echo "option refname refs/heads/$branch" ;; esac
}
pushing= dry=
while read -r verb name value; do
  case $verb in
    capabilities) printf 'push\noption\n\n' ;;
    option) [ "$name" = dry-run ] && dry=$value; echo ok ;;
    list) git for-each-ref --format='%(objectname) refs/heads/%(refname:lstrip=3)' refs/remotes/origin; echo ;;
    push) pushing=yes name=${"$"}{name#+}; land "${"$"}{name%:*}" "${"$"}{name##*:}" ;;
    *) [ -n "$pushing" ] || exit 0; pushing=; echo ;;
  esac
done
`;

/** What a `git push` comes to, whichever refs it named. The action alone knows where and when the work may go. */
async function answerAgentPush({ plan, journal }: PlannedRun, checkpoints: Checkpoints): Promise<CommandResult> {
  if (plan.route === "none") return { code: 1, output: "This run only reads, so it cannot push.\n" };
  await checkpoints.commitAndPush();
  const { tip } = journal.workspace;
  const { heads } = journal.delivery;
  const branch = Object.keys(heads).find((name) => heads[name]?.local === tip);
  const output =
    branch && plan.route === "own"
      ? `The action has pushed your work to this run's branch, ${branch}.\n`
      : "The action will push your work when you have finished.\n";
  return { code: 0, output };
}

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
