// The token for GitHub: `github-token`, or an App's. All code asks for it at the moment of use, as it may be renewed.

import { saveState } from "@actions/core";
import type { Config } from "../config/config.js";
import type { Job } from "../config/job.js";
import { renewing } from "../lib/async.js";
import { messageOf, type Problem } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { holdsSecret } from "../lib/redact.js";
import type { Ending, RunContext } from "../run/context.js";
import { connectGitHub, statusOf } from "./client.js";
import { neededPermissions } from "./permissions.js";

/** The current token. Given one that GitHub has `refused`, it returns another if it can get one. */
export type Token = (refused?: string) => Promise<string>;

export interface GitHubLogin extends Partial<AppLogin> {
  token: Token;
  /** The App's login failed, so the token is `github-token`, which serves only to say so. */
  problem?: Problem;
}

/** The token as git sends it. That form is masked too. */
export function basicAuthorization(token: string): string {
  const credential = Buffer.from(`x-access-token:${token}`).toString("base64");
  if (!holdsSecret(credential)) log.mask(credential);
  return `Basic ${credential}`;
}

export async function logInToGitHub(job: Job, config: Config): Promise<GitHubLogin> {
  const given = config["github-token"];
  // The checkout's git config holds this form, so it is masked before anything can print it.
  if (given) basicAuthorization(given);
  const token = async () => given;
  const key = config["github-app-private-key"];
  if (!key || !config["github-app-client-id"]) return { token };
  return logInAsApp(job, config, key).catch((error) => ({ token, problem: appRefused(error) }));
}

export const isGivenToken = (config: Config, token: string) => token === config["github-token"];

/** The bot whose token it is, as far as that can be told without asking. 15368 is the id of GitHub Actions' App. */
export const botOf = (config: Config) =>
  config["github-app-slug"] || (/^ghs_(15368_|[^_]+$)/.test(config["github-token"]) ? "github-actions" : undefined);

export const TOKEN_EXPIRED: Ending = {
  kind: "failed",
  problem: {
    cause: "GitHub no longer accepts `github-token`, so the agent was stopped.",
    remedy:
      "An App's token lasts an hour. Give `github-app-client-id` and `github-app-private-key`, and the action renews it.",
  },
};

/** The longest that an App's token lasts, less the time to deliver. */
const APP_TOKEN_MINUTES = 55;

export const minutesAllowed = (config: Config) =>
  config["max-minutes"] ??
  (config["github-app-slug"] && !config["github-app-client-id"] ? APP_TOKEN_MINUTES : undefined);

/** When the agent must stop, in milliseconds since the epoch. */
export function deadlineOf({ config, journal }: RunContext): number | undefined {
  const minutes = minutesAllowed(config);
  return minutes && journal.startedAt + minutes * 60_000;
}

// The action as a GitHub App: tokens for this repository alone, renewed during the run and revoked at its end.

export interface AppLogin {
  slug: string;
  token: Token;
  revoke(): Promise<void>;
}

const APP_REMEDIES: Record<number, string> = {
  401: "Check that `github-app-private-key` is a current key of the App that `github-app-client-id` names.",
  404: "Check `github-app-client-id`, and install the App on this repository.",
};

function appRefused(error: unknown): Problem {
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

async function logInAsApp(job: Job, config: Config, privateKey: string): Promise<AppLogin> {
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
