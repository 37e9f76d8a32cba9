import type { Config } from "../../config/config.js";
import { isProvider, splitModel } from "../../config/model.js";
import { PROVIDERS } from "../../config/providers.js";
import type { Target } from "./target.js";

export interface Tokens {
  /** Cache reads and writes included. */
  input: number;
  cacheRead: number;
  cacheWrite: number;
  output: number;
}

export const NO_TOKENS: Tokens = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0 };

const DEFAULT_CONTEXT_WINDOW = 128_000;

async function lookUp(target: Target, tokens: Tokens) {
  // A gateway's model names start with the provider behind it.
  const { provider, name } = splitModel(target.id === "gateway" ? target.name : target.model);
  const providerId = isProvider(provider) && PROVIDERS[provider].prices;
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
export async function costOf(target: Target, tokens: Tokens, config: Config) {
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

export async function contextWindowOf(target: Target): Promise<number> {
  const listed = await lookUp(target, NO_TOKENS);
  return listed?.model.context_window ?? target.provider.contextWindow ?? DEFAULT_CONTEXT_WINDOW;
}
