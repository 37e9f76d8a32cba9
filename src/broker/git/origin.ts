import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { AgentExtras } from "../../agent/session.js";
import type { Env } from "../../config/job.js";
import type { Checkpoints } from "../../delivery/checkpoints.js";
import { gitSettings } from "../../git/git.js";
import type { PlannedRun } from "../../run/context.js";
import { gitConfigFile } from "../../sandbox/folders.js";
import { configText, type GitSetting } from "../../sandbox/git-directory.js";
import { type CommandResult, shellQuote } from "../../sandbox/shell.js";
import type { WorkPlan } from "../../workspace/plan.js";
import type { Broker, BrokerAddress } from "../server.js";
import { serveFetch } from "./fetch.js";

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

export const PUSH_COMMAND = "infer-checkpoint";

export const fetchHelper = (url: string) => `#!/bin/sh\nexec git remote-http "$1" ${shellQuote(url)}\n`;

/** Sends no object anywhere. It asks for a checkpoint, and tells git how that went. */
export const pushHelper = ({ branch, base, defaultBranch }: WorkPlan) => String.raw`#!/bin/sh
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
