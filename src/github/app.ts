// The action as a GitHub App: tokens for this repository alone, renewed during the run and revoked at its end.

import { saveState } from "@actions/core";
import type { Config } from "../config/config.js";
import type { Job } from "../config/job.js";
import { messageOf, type Problem } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { renewing } from "../lib/renewing.js";
import { connectGitHub, statusOf } from "./client.js";
import { neededPermissions } from "./permissions.js";
import type { Token } from "./token.js";

export interface AppLogin {
  slug: string;
  token: Token;
  revoke(): Promise<void>;
}

const APP_REMEDIES: Record<number, string> = {
  401: "Check that `github-app-private-key` is a current key of the App that `github-app-client-id` names.",
  404: "Check `github-app-client-id`, and install the App on this repository.",
};

export function appRefused(error: unknown): Problem {
  const remedy = APP_REMEDIES[statusOf(error) ?? 0] ?? "Check `github-app-private-key` and the App's installation.";
  return { cause: `The action could not log in as the GitHub App: ${code(messageOf(error), 400)}`, remedy };
}

/** GitHub refuses to mint a token with a permission that the installation lacks. */
function leastPermissions(config: Config, granted: Record<string, string | undefined>): Record<string, string> {
  const held = neededPermissions(config).flatMap(({ name, level }) => {
    const key = name.replace("-", "_");
    return granted[key] ? [[key, granted[key] === "read" ? "read" : level]] : [];
  });
  return { metadata: "read", ...Object.fromEntries(held) };
}

export async function logInAsApp(job: Job, config: Config, privateKey: string): Promise<AppLogin> {
  log.mask(privateKey);
  const auth = (await import("@octokit/auth-app")).createAppAuth({ appId: config["github-app-client-id"], privateKey });
  const { apps } = connectGitHub(job, async () => {
    const { token } = await auth({ type: "app" });
    log.mask(token);
    return token;
  }).rest;
  const { data: installation } = await apps.getRepoInstallation(job.repo);
  const scope = {
    installation_id: installation.id,
    repositories: [job.repo.repo],
    permissions: leastPermissions(config, installation.permissions),
  };
  // The post step inherits the tokens of a main step that was killed, to revoke them.
  const minted = job.env.STATE_appTokens?.split(" ") ?? [];
  for (const token of minted) log.mask(token);
  const current = renewing(async () => {
    const { token, expires_at } = (await apps.createInstallationAccessToken({ ...scope, request: { attempts: 2 } }))
      .data;
    minted.push(token);
    // Each is replaced at half its life, so older ones have expired.
    saveState("appTokens", minted.slice(-3).join(" "));
    return { token, lifeMs: Date.parse(expires_at) - Date.now() };
  });
  await current();
  const revoke = (token: string) =>
    connectGitHub(job, async () => token).rest.apps.revokeInstallationAccessToken({ request: { attempts: 2 } });
  return {
    slug: installation.app_slug,
    // Local git commands ask for it too, and those must still be able to save the work as a patch.
    token: (refused) =>
      current(refused).catch((error) => {
        log.debug(appRefused(error).cause);
        return minted.at(-1) ?? "";
      }),
    revoke: async () => void (await Promise.allSettled(minted.splice(0).slice(-4).map(revoke))),
  };
}
