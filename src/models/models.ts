import { createHash } from "node:crypto";
import type { Config } from "../config/config.js";
import type { Env } from "../config/job.js";
import { serially } from "../lib/async.js";
import { Caller, type CallSetting } from "./caller.js";
import { relayImage } from "./image-calls.js";
import { cloudLogins } from "./logins.js";
import { contextWindowOf, Meter } from "./meter.js";
import { PATIENCE } from "./retry.js";
import { type ModelTarget, targetOf } from "./target.js";
import type { Models, Usage } from "./usage.js";

export function createModels(config: Config, env: Env, onUsage: (usage: Usage) => void, patience = PATIENCE): Models {
  const meter = new Meter(config, onUsage);
  const logins = cloudLogins(env);
  // A repository's runs share their tools and system prompt, so they share a cache.
  const promptCacheKey = createHash("sha256").update(`infer ${env.GITHUB_REPOSITORY}`).digest("hex").slice(0, 32);
  const run: CallSetting = { config, meter, patience, promptCacheKey, toolCallIds: new Set() };
  const callers = new Map<string, Promise<Caller>>();
  // Calls that ran side by side would all be admitted before any of them was counted.
  const capped = (config["max-cost-usd"] ?? config["max-total-tokens"]) !== undefined;
  const inTurn: ReturnType<typeof serially> = capped ? serially() : (task) => task();

  function callerFor(target: ModelTarget): Promise<Caller> {
    const caller =
      callers.get(target.model) ??
      target.provider.load(target.name, target.connection, logins).then((model) => new Caller(target, model, run));
    callers.set(target.model, caller);
    return caller;
  }

  return {
    async prepare(model) {
      const target = targetOf(model, config, env);
      const [contextWindow] = await Promise.all([
        config["context-window"] ?? contextWindowOf(target),
        meter.requirePrice(target),
      ]);
      return { contextWindow };
    },
    warmUp: (model) => void callerFor(targetOf(model, config, env)).catch(() => {}),
    async complete(model, request, signal) {
      const caller = await callerFor(targetOf(model, config, env));
      return inTurn(() => caller.complete(request, signal));
    },
    async image(model, path, request) {
      return inTurn(() => relayImage(targetOf(model, config, env), path, request, run));
    },
    nearCap: () => meter.nearCap(),
  };
}
