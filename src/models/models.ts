import { createHash } from "node:crypto";
import type { Config } from "../config/config.js";
import type { Env } from "../config/job.js";
import { serially, startEarly } from "../lib/async.js";
import { ActionError } from "../lib/errors.js";
import { Caller, type CallSetting } from "./caller.js";
import { type ChatReply, type ChatRequest, type Models, ModelUnavailable, type Usage } from "./chat.js";
import { PATIENCE, withRetries } from "./failure.js";
import { cloudLogins } from "./logins.js";
import { estimateTokens, Meter } from "./meter.js";
import { oidcLogins } from "./oidc.js";
import { limitsOf, NO_TOKENS } from "./prices.js";
import { type ModelTarget, targetOf } from "./target.js";

/** What OpenAI counts for one square image at high quality. */
const TOKENS_AN_IMAGE = 4160;

interface ImageReply {
  data?: unknown[];
  usage?: { input_tokens?: number; output_tokens?: number };
}

/** The same request for the run's own model, and not streamed, so that its usage can be read. */
async function bodyFor(request: Request, model: string): Promise<{ body: Blob; prompt: unknown }> {
  if (!request.headers.get("content-type")?.startsWith("multipart/")) {
    const fields = (await request.json()) as { prompt?: string };
    const json = JSON.stringify({ ...fields, model, stream: undefined });
    return { body: new Blob([json], { type: "application/json" }), prompt: fields.prompt };
  }
  const form = await request.formData();
  form.set("model", model);
  form.delete("stream");
  return { body: await new Response(form).blob(), prompt: form.get("prompt") };
}

async function relayImage(target: ModelTarget, path: string, request: Request, run: CallSetting): Promise<Response> {
  const endpoint = /\/images\/(generations|edits)$/.exec(path)?.[0];
  if (!endpoint) return Response.json({ error: "Only image generations and edits are available." }, { status: 404 });
  if (!target.provider.images) {
    throw new ActionError(
      `${target.provider.name} has no image endpoint that the image tools can use.`,
      "Set `image-model` to a model of openai, xai or gateway.",
    );
  }
  const { body, prompt } = await bodyFor(request, target.name);
  const { apiKey, baseURL, fetch } = target.connection;
  const headers = { "content-type": body.type, ...(apiKey && { authorization: `Bearer ${apiKey}` }) };
  const bytes = await body.arrayBuffer();

  async function attempt(): Promise<Response> {
    await run.meter.admit(target);
    const signal = AbortSignal.any([request.signal, AbortSignal.timeout(run.patience.silenceMs * 2)]);
    const response = await fetch(`${baseURL}${endpoint}`, { method: "POST", headers, body: bytes, signal });
    if (!response.ok) {
      throw Object.assign(new Error(), {
        statusCode: response.status,
        responseHeaders: Object.fromEntries(response.headers),
        responseBody: await response.text(),
      });
    }
    const reply = (await response.json()) as ImageReply;
    const input = reply.usage?.input_tokens ?? estimateTokens(prompt ?? "");
    const output = reply.usage?.output_tokens ?? TOKENS_AN_IMAGE * (reply.data?.length ?? 1);
    await run.meter.record(target, { ...NO_TOKENS, input, output }, reply.usage?.output_tokens === undefined);
    return Response.json(reply);
  }

  return withRetries({ target, signal: request.signal, patience: run.patience, attempt });
}

export function createModels(config: Config, env: Env, onUsage: (usage: Usage) => void, patience = PATIENCE): Models {
  const meter = new Meter(config, onUsage);
  const over = new AbortController();
  const logIn = oidcLogins(env);
  const reach = (model: string) => logIn(targetOf(model, config, env));
  // A repository's runs share their tools and system prompt, so they share a cache.
  const promptCacheKey = createHash("sha256").update(`infer ${env.GITHUB_REPOSITORY}`).digest("hex").slice(0, 32);
  const logins = cloudLogins(env);
  const run: CallSetting = {
    config,
    meter,
    logins,
    patience,
    promptCacheKey,
    toolCallIds: new Set(),
    over: over.signal,
  };
  const callers = new Map<string, Promise<Caller>>();
  // Calls that ran side by side would all be admitted before any of them was counted.
  const capped = (config["max-cost-usd"] ?? config["max-total-tokens"]) !== undefined;
  const inTurn: ReturnType<typeof serially> = capped ? serially() : (task) => task();

  function callerFor(target: ModelTarget): Promise<Caller> {
    const caller = callers.get(target.model) ?? Caller.load(target, run);
    callers.set(target.model, caller);
    return caller;
  }

  return {
    async prepare(model) {
      const target = reach(model);
      await meter.requirePrice(target);
      return limitsOf(target, config);
    },
    // The library's first use of `Headers` would load Node's own HTTP client.
    warmUp: (model) => void startEarly(callerFor(reach(model)).then(() => new Headers())),
    async complete(model, request, signal, hasFallback) {
      const caller = await callerFor(reach(model));
      const totalWaitMs = hasFallback ? patience.beforeFallbackMs : patience.totalWaitMs;
      return inTurn(() => caller.complete(request, signal, { ...patience, totalWaitMs }));
    },
    image: (model, path, request) => inTurn(async () => relayImage(reach(model), path, request, run)),
    nearCap: () => meter.nearCap(),
    stop: () => over.abort(),
  };
}

/** Nine letters and digits suit every provider. Each has rules of its own, which another's ids break. */
const neutralId = (id: string) => createHash("sha256").update(id).digest("hex").slice(0, 9);

function withNeutralIds(request: ChatRequest, inherited: Set<string>): ChatRequest {
  const renamed = (id: string) => (inherited.has(id) ? neutralId(id) : id);
  const messages = request.messages.map((message) => ({
    ...message,
    tool_call_id: message.tool_call_id && renamed(message.tool_call_id),
    tool_calls: message.tool_calls?.map((call) => ({ ...call, id: renamed(call.id) })),
  }));
  return { ...request, messages };
}

/**
 * When a model of the chain is unavailable, the next one takes over its calls for the rest of the run. Going back
 * would lose the cache a second time. All share one meter, so the caps hold.
 */
export function withFallbacks(
  models: Models,
  chain: string[],
  onTakeOver: (model: string, cause: string) => Promise<void>,
): Models {
  let current = 0;
  /** The calls that earlier models made. */
  const inherited = new Set<string>();
  async function complete(asked: string, request: ChatRequest, signal: AbortSignal): Promise<ChatReply> {
    const [at, model = asked, next] = [current, ...chain.slice(current)];
    if (!chain.slice(0, at + 1).includes(asked)) return models.complete(asked, request, signal);
    try {
      return await models.complete(model, at > 0 ? withNeutralIds(request, inherited) : request, signal, Boolean(next));
    } catch (error) {
      if (!(error instanceof ModelUnavailable) || !next) throw error;
      for (const { id } of request.messages.flatMap((message) => message.tool_calls ?? [])) inherited.add(id);
      // A call that ran beside this one may have moved on already.
      if (current === at) {
        current++;
        await onTakeOver(next, error.message);
      }
      return complete(asked, request, signal);
    }
  }
  return { ...models, complete };
}
