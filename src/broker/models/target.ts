import type { Config } from "../../config/config.js";
import { baseUrlOf, resolveModel, splitModel } from "../../config/model.js";
import { type Connection, PROVIDERS, type Provider, type ProviderId } from "../../config/providers.js";
import { httpFetch } from "../../edges/http.js";
import type { Env } from "../../values/addition.js";

/** A model, and the way to reach it. */
export interface Target {
  /** `provider/name`. */
  model: string;
  id: ProviderId;
  name: string;
  provider: Provider;
  connection: Connection;
}

// A redirect to another host would carry headers such as `x-api-key` with it.
const fetchWithoutRedirects: typeof fetch = (url, init) => httpFetch(url, { ...init, redirect: "manual" });

export function targetOf(given: string, config: Config, env: Env): Target {
  const model = resolveModel(given, config, env);
  const { provider, name } = splitModel(model);
  const id = provider as ProviderId;
  const connection = {
    apiKey: config.providers[id].key,
    baseURL: baseUrlOf(id, config, env),
    fetch: fetchWithoutRedirects,
  };
  return { model, id, name, provider: PROVIDERS[id], connection };
}
