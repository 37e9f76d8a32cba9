// How each provider's package is told to think and to cache.

import type {
  JSONObject,
  LanguageModelV3,
  LanguageModelV3FunctionTool,
  LanguageModelV3Prompt,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import type { Config } from "../config/config.js";

type Effort = NonNullable<Config["reasoning-effort"]>;

/** For models that take a number of thinking tokens in place of a level. */
const BUDGETS = { none: 0, minimal: 1024, low: 4000, medium: 10_000, high: 24_000, xhigh: 30_000 };
const CLAUDE_WITH_BUDGET = /claude-(3|\w+-4([-.][015])?(-\d{8}|-latest|@|:|-v\d|$))/;

const thinksAdaptively = (name: string) => name.includes("claude") && !CLAUDE_WITH_BUDGET.test(name);

const fromLow = (effort: Effort) => (effort === "minimal" ? "low" : effort);
const upToHigh = (effort: Effort) => (effort === "xhigh" ? "high" : effort);

function claude(effort: Effort, name: string): { thinking: JSONObject; effort?: string } {
  if (effort === "none") return { thinking: { type: "disabled" } };
  if (CLAUDE_WITH_BUDGET.test(name)) return { thinking: { type: "enabled", budgetTokens: BUDGETS[effort] } };
  return { thinking: { type: "adaptive" }, effort: fromLow(/-4-6/.test(name) ? upToHigh(effort) : effort) };
}

function gemini(effort: Effort, name: string): JSONObject {
  // The Pro models cannot think less than this.
  const isPro = name.includes("-pro");
  const thinkingBudget = Math.max(BUDGETS[upToHigh(effort)], isPro ? 128 : 0);
  if (name.includes("gemini-2")) return { thinkingConfig: { thinkingBudget } };
  const level = effort === "none" ? "minimal" : upToHigh(effort);
  return { thinkingConfig: { thinkingLevel: isPro ? fromLow(level) : level } };
}

/** Only GPT-5 itself has `minimal`, which later models replaced with `none`. `xhigh` came with GPT-5.2. */
function gpt(effort: Effort, name: string): JSONObject {
  if (/gpt-5(-|$)/.test(name)) return { reasoningEffort: effort === "none" ? "minimal" : upToHigh(effort) };
  return { reasoningEffort: /gpt-\d/.test(name) ? fromLow(effort) : effort };
}

function bedrock(effort: Effort, name: string): JSONObject {
  if (effort === "none") return {};
  if (!name.includes("claude")) return { reasoningConfig: { maxReasoningEffort: upToHigh(fromLow(effort)) } };
  const { thinking, effort: maxReasoningEffort } = claude(effort, name);
  return { reasoningConfig: { ...thinking, maxReasoningEffort } };
}

const OFF = { thinking: { type: "disabled" } };

/** How each package spells `reasoning-effort`, at the nearest level that it has. */
const THINKING: Record<string, (effort: Effort, name: string) => JSONObject> = {
  anthropic: claude,
  google: gemini,
  bedrock,
  // A deployment's name does not show that its model reasons.
  azure: (effort, name) => ({ ...gpt(effort, name), forceReasoning: true }),
  openrouter: (effort) => ({ reasoning: { effort } }),
  mistral: (effort) => ({ reasoningEffort: effort === "none" ? "none" : "high" }),
  groq: (effort) => ({ reasoningEffort: upToHigh(fromLow(effort)) }),
  xai: (effort) => ({ reasoningEffort: fromLow(effort) }),
  cohere: (effort) => (effort === "none" ? OFF : { thinking: { type: "enabled", tokenBudget: BUDGETS[effort] } }),
  deepseek: (effort) => (effort === "none" ? OFF : { thinking: { type: "enabled" }, reasoningEffort: fromLow(effort) }),
  moonshotai: (effort) =>
    effort === "none"
      ? OFF
      : { thinking: { type: "enabled" }, reasoningEffort: fromLow(effort) === "low" ? "low" : "high" },
};

/** Claude from 4.6 on does not think unless it is asked to. This leaves the level to the model. */
const ADAPTIVE: Record<string, JSONObject> = {
  anthropic: { thinking: { type: "adaptive" } },
  bedrock: { reasoningConfig: { type: "adaptive" } },
  openrouter: { reasoning: { enabled: true } },
};

/** The name under which a model's package looks for its options. */
function packageOf({ provider }: LanguageModelV3): string {
  return /anthropic|bedrock/.exec(provider)?.[0] ?? provider.replace(/\..*/, "");
}

export const speaksResponses = (model: LanguageModelV3) => model.provider.endsWith(".responses");

export function thinkingOptions(model: LanguageModelV3, effort: Effort | undefined): JSONObject {
  const key = packageOf(model);
  if (effort) return (THINKING[key] ?? gpt)(effort, model.modelId);
  return (thinksAdaptively(model.modelId) && ADAPTIVE[key]) || {};
}

export const MOST_OUTPUT = 128_000;

/** Thinking counts as output. Bedrock and OpenRouter reserve quota or credit for the whole limit, so theirs starts low. */
export function outputLimit(model: LanguageModelV3, usual: number | undefined, effort: Effort | undefined) {
  if (packageOf(model) === "anthropic" && thinksAdaptively(model.modelId)) return MOST_OUTPUT;
  return usual && effort === "xhigh" ? usual * 2 : usual;
}

export function providerOptions(model: LanguageModelV3, thinking: JSONObject, promptCacheKey: string) {
  const key = packageOf(model);
  // With nothing stored at OpenAI, its package asks for the reasoning in encrypted form, which can be replayed.
  const storage = speaksResponses(model)
    ? { store: false, promptCacheKey }
    : key === "moonshotai" && { promptCacheKey };
  return { [key]: { ...thinking, ...storage } };
}

/** Claude caches only what is marked. Other models cache a repeated prefix by themselves. */
export function cacheMark(model: LanguageModelV3): SharedV3ProviderOptions | undefined {
  const key = packageOf(model);
  // A profile's ARN does not name its model. One that is not Claude refuses the marks, and gets no more.
  if (key !== "anthropic" && !/claude|:application-inference-profile\//.test(model.modelId)) return undefined;
  if (key === "bedrock") return { bedrock: { cachePoint: { type: "default" } } };
  if (key === "compatible") return { openaiCompatible: { cache_control: { type: "ephemeral" } } };
  return { [key]: { cacheControl: { type: "ephemeral" } } };
}

/**
 * Uses all four marks that Anthropic allows. The one on the last result keeps the history cached when the message
 * after it is a note that the next request no longer has in that place.
 */
export function markForCache(
  prompt: LanguageModelV3Prompt,
  tools: LanguageModelV3FunctionTool[],
  model: LanguageModelV3,
) {
  const mark = cacheMark(model);
  const lastOf = (role: string) => prompt.findLast((message) => message.role === role);
  // The package for compatible servers reads a message's options from its part.
  const messages = [lastOf("system"), lastOf("tool"), prompt.at(-1)].map((message) =>
    mark?.openaiCompatible && Array.isArray(message?.content) ? message.content.at(-1) : message,
  );
  for (const item of [tools.at(-1), ...messages]) if (item && mark) item.providerOptions = mark;
}
