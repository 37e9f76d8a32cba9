import { writeFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import type { AgentExtras } from "../agent/session.js";
import type { Env, Job } from "../config/job.js";
import type { Checkpoints } from "../delivery/checkpoints.js";
import { gitSettings } from "../git/git.js";
import { basicAuthorization } from "../github/token.js";
import { oneLine } from "../lib/format.js";
import { redact } from "../lib/redact.js";
import type { PlannedRun } from "../run/context.js";
import { gitConfigFile } from "../sandbox/folders.js";
import { configText, type GitSetting } from "../sandbox/git-directory.js";
import { shellQuote } from "../sandbox/shell.js";
import { isContinued } from "../workspace/state.js";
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
    // Otherwise `gh pr create` asks for a pull request into the default branch.
    [`branch.${plan.branch}.gh-merge-base`, plan.base],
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
  const relay = async (url: string, headers: Env, body?: Buffer) =>
    forwardReply(await forwardRequest(url, request, response, { headers, body }), response);
  if (download) return relay(download.href, { ...download.header });
  if (!FETCHING.includes(route)) return sendJson(response, 403, { message: "The agent can only fetch this way." });
  const encoding = request.headers["content-encoding"];
  const headers = { ...login(origin), ...(encoding && { "content-encoding": encoding }) };
  await relay(`${origin.job.repoUrl}/${path}`, headers, await readBody(request));
}

// The agent's `git push`. The action alone knows where and when work may go, and git prints what the action did.

const PUSH_COMMAND = "infer-push";

/**
 * A remote helper, as gitremote-helpers(7) describes them. It runs on the agent's side, sends no object anywhere and
 * enforces nothing. Of the action's answer, quoted lines are for the agent and the rest for git.
 */
const PUSH_HELPER = String.raw`#!/bin/sh
land() {
  case $2 in refs/heads/*) ;; *) echo "error $2 only branches can be pushed"; return ;; esac
  if [ -z "$1" ]; then echo "error $2 the agent cannot delete a branch"; return; fi
  if [ "$dry" = true ]; then echo "ok $2"; return; fi
  answer=$(${PUSH_COMMAND} "$(git rev-parse "$1^{commit}")" "${"$"}{1#refs/heads/}" "${"$"}{2#refs/heads/}" </dev/null) ||
    { echo "$answer" >&2; echo "error $2 nothing was pushed"; return; }
  printf '%s\n' "$answer" | sed -n 's/^> //p' >&2
  printf '%s\n' "$answer" | grep -v '^> '
  # gh and a branch's upstream look for the name that the agent chose. A real branch's ref must stay true.
  new=$(printf '%s\n' "$answer" | sed -n 's/^option new-oid //p') 
  ref=refs/remotes/origin/${"$"}{2#refs/heads/}
  old=$(printf '%s\n' "$answer" | sed -n 's/^option old-oid //p')
  [ -z "$new" ] || git update-ref "$ref" "$new" "" 2>/dev/null || git update-ref "$ref" "$new" "$old" 2>/dev/null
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

async function answerPush(run: PlannedRun, checkpoints: Checkpoints, args: string[]): Promise<string[]> {
  const { plan, journal } = run;
  const [commit = "", source = "", name = ""] = args;
  const refused = (why: string) => [`error refs/heads/${name} ${oneLine(redact(why), 400)}`];
  if (plan.route === "none") return refused("this run only reads, so it cannot push");
  if (!/^[\da-f]{40,64}$/.test(commit)) return refused("that is not a commit");
  const before = journal.delivery.heads;
  const outcome = await checkpoints.pushForAgent({ commit, source, name });
  if ("refusal" in outcome) return refused(outcome.refusal);

  const { branch } = outcome;
  const pushed = journal.delivery.heads[branch]?.local ?? commit;
  const old =
    before[branch]?.local ?? (branch === plan.branch && isContinued(plan) ? plan.start : "0".repeat(commit.length));
  const replaced =
    "> One new commit took the place of yours, here and there. The action never force-pushes, and leaves out what may not be committed.";
  return [
    ...(branch === name ? [] : [`> The action pushes only to branches of its own, so this is on ${branch}.`]),
    ...(pushed === commit ? [] : [replaced]),
    `ok refs/heads/${name}`,
    `option refname refs/heads/${branch}`,
    `option old-oid ${old}`,
    `option new-oid ${pushed}`,
  ];
}

export const agentPush = (run: PlannedRun, checkpoints: Checkpoints): AgentExtras => ({
  commands: {
    [PUSH_COMMAND]: async (args) => ({ code: 0, output: `${(await answerPush(run, checkpoints, args)).join("\n")}\n` }),
  },
});
