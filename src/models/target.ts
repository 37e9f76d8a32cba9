import { type Config, providerInputName } from "../config/config.js";
import type { Env } from "../config/job.js";
import { PROVIDERS, type Provider, type ProviderConnection, type ProviderId } from "../config/providers.js";
import { ActionError } from "../lib/errors.js";
import { httpFetch } from "../lib/http.js";
import { type Federation, federationOf } from "./oidc.js";

/** A model, and the way to reach it. */
export interface ModelTarget {
  /** `provider/name`. */
  model: string;
  id: ProviderId;
  name: string;
  provider: Provider;
  connection: ProviderConnection;
  federation?: Federation;
}

// A redirect to another host would carry headers such as `x-api-key` with it.
const fetchWithoutRedirects: typeof fetch = (url, init) => httpFetch(url, { ...init, redirect: "manual" });

export function targetOf(given: string, config: Config, env: Env): ModelTarget {
  const model = resolveModel(given, config, env);
  const { provider, name } = splitModel(model);
  const id = provider as ProviderId;
  const connection = {
    apiKey: config.providers[id].key,
    baseURL: baseUrlOf(id, config, env),
    fetch: fetchWithoutRedirects,
  };
  return { model, id, name, provider: PROVIDERS[id], connection, federation: federationOf(id, config) };
}

const IDS = Object.keys(PROVIDERS) as ProviderId[];

export const isProvider = (id: string): id is ProviderId => Object.hasOwn(PROVIDERS, id);

/** Only the first slash separates the provider: `openrouter/anthropic/claude-opus-4.8`. */
export function splitModel(model: string): { provider: string; name: string } {
  const slash = model.indexOf("/");
  return { provider: model.slice(0, Math.max(slash, 0)), name: model.slice(slash + 1) };
}

export function baseUrlOf(id: ProviderId, config: Config, env: Env): string | undefined {
  const { url } = PROVIDERS[id];
  const given = config.providers[id].url;
  if (!given) return (typeof url === "function" ? url(env) : url) || undefined;
  // These show their address to users without the API's path.
  if (id === "azure") return given.replace(/^(https?:\/\/[^/]+)(\/openai)?$/, "$1/openai/v1");
  const underV1 = ["anthropic", "ollama", "llamacpp", "gateway"].includes(id);
  return underV1 ? given.replace(/^https?:\/\/[^/]+$/, "$&/v1") : given;
}

export const hasKey = (id: ProviderId, config: Config) => Boolean(config.providers[id].key || federationOf(id, config));

function missingAccess(id: ProviderId, config: Config, env: Env): ActionError | undefined {
  const { regional, keyOptional, login } = PROVIDERS[id];
  if (!hasKey(id, config) && !keyOptional && !login?.variables.every((name) => env[name])) {
    const orLogin = login ? `, or run \`${login.action}\` first so that ${login.variables.join(" and ")} are set` : "";
    return new ActionError(
      `There is no key for \`${id}\` models.`,
      `Set \`${providerInputName(id, "key")}\` from a secret that this run can read${orLogin}.`,
    );
  }
  if (regional || baseUrlOf(id, config, env)) return undefined;
  return new ActionError(
    `There is no URL for \`${id}\` models.`,
    `Set \`${providerInputName(id, "url")}\` to the API's base URL.`,
  );
}

function onlyProvider(name: string, config: Config, env: Env): ProviderId {
  // Keys come first: a job may hold cloud credentials for reasons that have nothing to do with models.
  const keyed = IDS.filter((id) => hasKey(id, config));
  const [first, ...others] = keyed.length > 0 ? keyed : IDS.filter((id) => !missingAccess(id, config, env));
  if (!first) {
    throw new ActionError(
      `The model \`${name}\` names no provider, and no provider has a key.`,
      "Write `model` as provider/name and set that provider's key, such as `anthropic-api-key`.",
    );
  }
  if (others.length === 0) return first;
  throw new ActionError(
    `The model \`${name}\` names no provider, and several could serve it.`,
    `Write ${[first, ...others].map((id) => `\`${id}/${name}\``).join(" or ")}.`,
  );
}

/** Returns `provider/name` for a model that this run can call. */
export function resolveModel(model: string, config: Config, env: Env): string {
  const { provider, name } = splitModel(model);
  if (!name) {
    throw new ActionError(
      model ? `\`${model}\` names no model.` : "No model is set.",
      "Set `model` to provider/name, such as `anthropic/claude-opus-4-8`.",
    );
  }
  const id = provider.toLowerCase().replace("-", "_") || onlyProvider(name, config, env);
  if (!isProvider(id)) {
    throw new ActionError(
      `\`${provider}\` is not a known provider.`,
      `Start the model's name with one of: ${IDS.join(", ")}.`,
    );
  }
  const missing = missingAccess(id, config, env);
  if (missing) throw missing;
  return `${id}/${name}`;
}
