import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Feature, Setup } from "../../edges/feature.js";
import { gitConfigFile } from "../../edges/folders.js";
import { gitSettings } from "../../edges/git.js";
import { configText, type Setting } from "../../edges/sandbox/git-directory.js";
import { fetchHelper, PUSH_COMMAND, pushHelper } from "./helpers.js";

const ROUTE = "/git/";

/** `origin` keeps its real URL, by which gh knows the repository, and two remote helpers stand in for the network. */
function remoteSettings({ job, broker, plan }: Setup): Setting[] {
  const pushUrl = `infer-push::${job.repoUrl}`;
  const upstream: Setting[] = [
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

export const feature: Feature = {
  // This early because a partial clone fetches files as soon as the branch is checked out.
  connect(setup) {
    const { folders, broker, job, plan } = setup;
    writeFileSync(gitConfigFile(folders, "remote"), configText(remoteSettings(setup)));
    const install = (name: string, script: string) => writeFileSync(join(folders.bin, name), script, { mode: 0o755 });
    install("git-remote-infer-fetch", fetchHelper(broker.url + ROUTE));
    install("git-remote-infer-push", pushHelper(plan));
    broker.routes[ROUTE] = async (request, response) => {
      const { serveFetch } = await import("./fetch.js");
      await serveFetch({ job, token: setup.config["github-token"], base: broker.url + ROUTE }, request, response);
    };
  },

  start: async (workplace) => ({
    // A fork can commit a folder that git takes for a repository, with a config that makes `git log` run a program.
    env: workplace.plan.fork ? gitSettings([["safe.bareRepository", "explicit"]]) : {},
    commands: { [PUSH_COMMAND]: async () => (await import("./push.js")).landPush(workplace) },
  }),
};
