// Logins without a stored key: the job's OIDC token is exchanged for a provider's short-lived one.

import { getIDToken } from "@actions/core";
import type { Config } from "../config/config.js";
import type { Env } from "../config/job.js";
import type { ProviderId } from "../config/providers.js";
import { type Minted, renewing } from "../lib/async.js";
import { ActionError } from "../lib/errors.js";
import { oneLine, parseJson } from "../lib/format.js";
import { log } from "../lib/log.js";
import { redact } from "../lib/redact.js";
import type { ModelTarget } from "./target.js";

export interface Federation {
  /** The input that turns it on. */
  input: string;
  audience: string;
  url: string;
  /** For the exchange. */
  headers?: Record<string, string>;
  body(idToken: string): object;
  /** The beta that calls with such a token must name. */
  beta?: string;
}

export function federationOf(id: ProviderId, config: Config): Federation | undefined {
  if (id === "anthropic" && config["anthropic-federation-rule-id"]) {
    return {
      input: "anthropic-federation-rule-id",
      audience: "https://api.anthropic.com",
      url: `${config.providers[id].url?.replace(/\/v1$/, "") ?? "https://api.anthropic.com"}/v1/oauth/token`,
      headers: { "anthropic-beta": "oauth-2025-04-20,oidc-federation-2026-04-01" },
      body: (assertion) => ({
        grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer",
        assertion,
        federation_rule_id: config["anthropic-federation-rule-id"],
        organization_id: config["anthropic-organization-id"],
        service_account_id: config["anthropic-service-account-id"] || undefined,
        workspace_id: config["anthropic-workspace-id"] || undefined,
      }),
      beta: "oauth-2025-04-20",
    };
  }
  if (id !== "openai" || !config["openai-identity-provider-id"]) return undefined;
  return {
    input: "openai-identity-provider-id",
    audience: config["openai-oidc-audience"],
    url: "https://auth.openai.com/oauth/token",
    body: (subject_token) => ({
      grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
      subject_token,
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      identity_provider_id: config["openai-identity-provider-id"],
      service_account_id: config["openai-service-account-id"],
    }),
  };
}

const EXCHANGE_MS = 30_000;

/** An assertion works once, so each exchange asks the runner for a new one. */
async function exchange({ provider, connection }: ModelTarget, federation: Federation, env: Env): Promise<Minted> {
  const { input, audience, url, headers, body } = federation;
  if (!env.ACTIONS_ID_TOKEN_REQUEST_TOKEN) {
    throw new ActionError(
      `\`${input}\` is set, but this job has no OIDC token.`,
      "Add `id-token: write` to the workflow's `permissions`. A fork's `pull_request` run never gets one.",
    );
  }
  log.mask(env.ACTIONS_ID_TOKEN_REQUEST_TOKEN);
  const idToken = await getIDToken(audience);
  log.mask(idToken);
  const response = await connection.fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body(idToken)),
    signal: AbortSignal.timeout(EXCHANGE_MS),
  });
  const { status } = response;
  const text = await response.text();
  const { access_token: token, expires_in: seconds = 3600 } = Object(parseJson(text));
  if (response.ok && token) return { token, lifeMs: seconds * 1000 };
  if (status === 429 || status >= 500) throw Object.assign(new Error(text), { statusCode: status });
  throw new ActionError(
    `${provider.name} did not accept this job's OIDC token (HTTP ${status}): ${oneLine(redact(text), 400)}`,
    `Check \`${input}\` and the ids beside it, and that ${provider.name} trusts this repository with the audience \`${audience}\`.`,
  );
}

function loggedIn(target: ModelTarget, federation: Federation, env: Env): typeof fetch {
  const current = renewing(() => exchange(target, federation, env));
  return async (url, init) => {
    function send(token: string): Promise<Response> {
      const headers = new Headers(init?.headers);
      headers.delete("x-api-key");
      headers.set("authorization", `Bearer ${token}`);
      if (federation.beta) headers.append("anthropic-beta", federation.beta);
      return target.connection.fetch(url, { ...init, headers: Object.fromEntries(headers) });
    }
    const token = await current();
    const response = await send(token);
    if (response.status !== 401) return response;
    await response.body?.cancel();
    return send(await current(token));
  };
}

/** Returns a function that gives a target its provider's login, if it has one. A provider's models share a token. */
export function oidcLogins(env: Env): (target: ModelTarget) => ModelTarget {
  const fetches: Partial<Record<ProviderId, typeof fetch>> = {};
  return (target) => {
    if (!target.federation) return target;
    const fetch = fetches[target.id] ?? loggedIn(target, target.federation, env);
    fetches[target.id] = fetch;
    // The packages insist on a key.
    return { ...target, connection: { ...target.connection, apiKey: "oidc", fetch } };
  };
}
