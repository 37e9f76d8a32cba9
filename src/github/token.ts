// The token for GitHub. All code asks for it at the moment of use, so only this file would change if it were renewed.

import type { Config } from "../config/config.js";
import { log } from "../lib/log.js";
import { holdsSecret } from "../lib/redact.js";
import type { Ending, RunContext } from "../run/context.js";

export type Token = () => Promise<string>;

/** The token as git sends it. That form is masked too. */
export function basicAuthorization(token: string): string {
  const credential = Buffer.from(`x-access-token:${token}`).toString("base64");
  if (!holdsSecret(credential)) log.mask(credential);
  return `Basic ${credential}`;
}

export function createToken(config: Config): Token {
  const token = config["github-token"];
  // The checkout's git config holds this form, so it is masked before anything can print it.
  if (token) basicAuthorization(token);
  return async () => token;
}

export const TOKEN_EXPIRED: Ending = {
  kind: "failed",
  problem: {
    cause: "GitHub no longer accepts `github-token`, so the agent was stopped.",
    remedy: "An App's token lasts an hour: set `max-minutes` below that.",
  },
};

/** The longest that an App's token lasts, less the time to deliver. */
const APP_TOKEN_MINUTES = 55;

export const minutesAllowed = (config: Config) =>
  config["max-minutes"] ?? (config["github-app-slug"] ? APP_TOKEN_MINUTES : undefined);

/** When the agent must stop, in milliseconds since the epoch. */
export function deadlineOf({ config, journal }: RunContext): number | undefined {
  const minutes = minutesAllowed(config);
  return minutes && journal.startedAt + minutes * 60_000;
}
