import type { JSONObject, LanguageModelV3, SharedV3ProviderOptions } from "@ai-sdk/provider";
import type { Config } from "../config/config.js";

type Effort = NonNullable<Config["reasoning-effort"]>;

/** For models that take a number of thinking tokens in place of a level. */
const BUDGETS = { none: 0, minimal: 1024, low: 4000, medium: 10_000, high: 24_000, xhigh: 30_000 };
const CLAUDE_WITH_BUDGET = /claude-(3|\w+-4(-[015])?(-\d{8}|@|-v\d|$))/;

const fromLow = (effort: Effort) => (effort === "minimal" ? "low" : effort);
const upToHigh = (effort: Effort) => (effort === "xhigh" ? "high" : effort);

function claude(effort: Effort, name: string): { thinking: JSONObject; effort?: string } {
  if (effort === "none") return { thinking: { type: "disabled" } };
  if (CLAUDE_WITH_BUDGET.test(name)) return { thinking: { type: "enabled", budgetTokens: BUDGETS[effort] } };
  return { thinking: { type: "adaptive" }, effort: fromLow(effort) };
}

function gemini(effort: Effort, name: string): JSONObject {
  if (name.includes("gemini-2")) return { thinkingConfig: { thinkingBudget: BUDGETS[upToHigh(effort)] } };
  return { thinkingConfig: { thinkingLevel: effort === "none" ? "minimal" : upToHigh(effort) } };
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
  azure: (effort) => ({ reasoningEffort: effort, forceReasoning: true }),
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

/** The name under which a model's package looks for its options. */
function packageOf({ provider }: LanguageModelV3): string {
  return /anthropic|bedrock/.exec(provider)?.[0] ?? provider.replace(/\..*/, "");
}

export const speaksResponses = (model: LanguageModelV3) => model.provider.endsWith(".responses");

export function providerOptions(
  model: LanguageModelV3,
  effort: Effort | undefined,
  promptCacheKey: string,
): SharedV3ProviderOptions {
  const key = packageOf(model);
  const thinking = effort && (THINKING[key]?.(effort, model.modelId) ?? { reasoningEffort: effort });
  // With nothing stored at OpenAI, its package asks for the reasoning in encrypted form, which can be replayed.
  const storage = speaksResponses(model) && { store: false, promptCacheKey };
  return { [key]: { ...thinking, ...storage } };
}

/** Claude caches only what is marked. Other models cache a repeated prefix by themselves. */
export function cacheMark(model: LanguageModelV3): SharedV3ProviderOptions | undefined {
  const key = packageOf(model);
  const isClaude = model.modelId.includes("claude");
  if (key === "bedrock" && isClaude) return { bedrock: { cachePoint: { type: "default" } } };
  if (key === "anthropic" || (key === "openrouter" && isClaude))
    return { [key]: { cacheControl: { type: "ephemeral" } } };
  return undefined;
}
