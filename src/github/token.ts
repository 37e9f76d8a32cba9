// The token for GitHub. All code asks for it at the moment of use, so only this file would change if it were renewed.

import type { Config } from "../config/config.js";
import type { Job } from "../config/job.js";
import type { Problem } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { holdsSecret } from "../lib/redact.js";
import type { Ending, RunContext } from "../run/context.js";
import { type AppLogin, appRefused, logInAsApp } from "./app.js";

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
