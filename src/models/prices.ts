import type { Config } from "../config/config.js";
import { PROVIDERS } from "../config/providers.js";
import { count } from "../lib/format.js";
import { log } from "../lib/log.js";
import type { ModelLimits } from "./chat.js";
import { isProvider, type ModelTarget, splitModel } from "./target.js";

export interface Tokens {
  /** Cache reads and writes included. */
  input: number;
  cacheRead: number;
  cacheWrite: number;
  output: number;
}

export const NO_TOKENS: Tokens = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0 };

const DEFAULT_CONTEXT_WINDOW = 128_000;

function tableName(target: ModelTarget) {
  // A gateway's model names start with the provider behind it.
  const { provider, name } = splitModel(target.id === "gateway" ? target.name : target.model);
  return { name, providerId: isProvider(provider) ? PROVIDERS[provider].prices : undefined };
}

async function lookUp(target: ModelTarget, tokens: Tokens) {
  const { name, providerId } = tableName(target);
  if (!providerId) return null;
  const { calcPrice } = await import("@pydantic/genai-prices");
  const usage = {
    // The table throws if a server reports more cached tokens than input tokens.
    input_tokens: Math.max(tokens.input, tokens.cacheRead + tokens.cacheWrite),
    cache_read_tokens: tokens.cacheRead,
    cache_write_tokens: tokens.cacheWrite,
    output_tokens: tokens.output,
  };
  return calcPrice(usage, name, { providerId });
}

/** In US dollars, or null when the price is not known. */
export async function costOf(target: ModelTarget, tokens: Tokens, config: Config) {
  const pricing = new Map(Object.entries(config["model-pricing"]));
  const given = pricing.get(target.model) ?? pricing.get(target.name) ?? pricing.get("*");
  if (!given) {
    const listed = await lookUp(target, tokens);
    return listed && { input: listed.input_price, output: listed.output_price };
  }
  const { input, output, cacheRead = input, cacheWrite = input } = given;
  const uncached = Math.max(tokens.input - tokens.cacheRead - tokens.cacheWrite, 0);
  return {
    input: (uncached * input + tokens.cacheRead * cacheRead + tokens.cacheWrite * cacheWrite) / 1e6,
    output: (tokens.output * output) / 1e6,
  };
}

const NOT_FOR_CHAT = /tts|image|live|audio|embed|realtime|transcribe/;

/** The listed model whose name starts most like this one's. Of equals the largest wins, since windows only grow. */
async function nearestRelative(target: ModelTarget) {
  const { name, providerId } = tableName(target);
  const bare = (id: string) => id.toLowerCase().replace(/^.*\/|^([a-z-]+\.)+/g, "");
  const own = bare(name);
  const shared = (id: string) => [...`${own}\0`].findIndex((letter, at) => letter !== bare(id)[at]);
  const listed = providerId && (await import("@pydantic/genai-prices")).findProvider({ providerId })?.models;
  return (listed || [])
    .filter(({ id, context_window }) => context_window && !NOT_FOR_CHAT.test(id) && shared(id) > own.search(/[-\d]|$/))
    .sort((a, b) => shared(b.id) - shared(a.id) || Number(b.context_window) - Number(a.context_window))[0];
}

export async function limitsOf(target: ModelTarget, config: Config): Promise<ModelLimits> {
  const listed = await lookUp(target, NO_TOKENS);
  const price = listed?.model_price.input_mtok;
  const priceStep = typeof price === "object" ? price.tiers[0]?.start : undefined;
  const known = config["context-window"] ?? listed?.model.context_window;
  if (known) return { contextWindow: known, priceStep };
  const relative = await nearestRelative(target);
  const contextWindow = relative?.context_window ?? target.provider.contextWindow ?? DEFAULT_CONTEXT_WINDOW;
  const guess = `${count(contextWindow)} tokens${relative ? `, as for ${relative.id}` : ""}`;
  log.info(
    `The context window of ${target.model} is not known, so it is taken as ${guess}. \`context-window\` sets it.`,
  );
  return { contextWindow, priceStep, isWindowGuessed: true };
}
