// The OpenAI chat format, which is what the CLI speaks to the broker.
import { ActionError } from "../lib/errors.js";

export type ContentPart = { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

export interface ToolCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

export interface ChatMessage {
  role: "system" | "user" | "assistant" | "tool";
  content?: string | ContentPart[] | null;
  tool_calls?: ToolCall[];
  tool_call_id?: string;
}

export interface ChatTool {
  type: "function";
  function: { name: string; description?: string; parameters?: Record<string, unknown> };
}

export interface ChatRequest {
  model?: string;
  messages: ChatMessage[];
  tools?: ChatTool[];
  max_tokens?: number;
  stream?: boolean;
}

/** One whole reply. Tool call ids are unique within a run, whatever the provider sent. */
export interface ChatReply {
  text: string;
  toolCalls: ToolCall[];
  /** The model tried to call a tool, but the provider could not make a call of what it wrote. */
  brokenCall?: boolean;
  finishReason: "stop" | "tool_calls" | "length";
  inputTokens: number;
  outputTokens: number;
}

export function textOf(message: ChatMessage): string {
  const { content } = message;
  if (typeof content === "string") return content;
  return (content ?? []).map((part) => (part.type === "text" ? part.text : "")).join("");
}

/** The meter's totals. Plain data, so that it can be kept in the journal. */
export interface Usage {
  requests: number;
  /** Cached tokens included. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  /** In US dollars; null when a model that was called has no known price. */
  cost: { input: number; output: number } | null;
  /** Some provider reply came without usage, so its tokens were estimated. */
  estimated: boolean;
}

export const NO_USAGE: Usage = {
  requests: 0,
  inputTokens: 0,
  cachedTokens: 0,
  outputTokens: 0,
  cost: null,
  estimated: false,
};

/** A spend cap was reached, so the call was not made. */
export class CapReached extends ActionError {}

/** The provider found the request too long for the model. */
export class ContextOverflow extends ActionError {}

/** The model is overloaded, out of quota or gone, or it refuses. Another might do the work. */
export class ModelUnavailable extends ActionError {}

export interface ModelLimits {
  contextWindow: number;
  isWindowGuessed?: boolean;
  /** A request with more input tokens than this has a higher price. */
  priceStep?: number;
}

/** Metered calls to the providers. Models are named `provider/name`. */
export interface Models {
  /** Refuses a model that cannot be called or cannot be capped. */
  prepare(model: string): Promise<ModelLimits>;
  /** Loads what the first call needs. That call reports any failure. */
  warmUp?(model: string): void;
  /** Retries what is worth retrying. Throws CapReached, or an ActionError that gives the real cause. */
  complete(model: string, request: ChatRequest, signal: AbortSignal, hasFallback?: boolean): Promise<ChatReply>;
  /** Relays an `/images/generations` or `/images/edits` call. */
  image(model: string, path: string, request: Request): Promise<Response>;
  /** True once so little is left under a cap that the agent should wrap up. */
  nearCap(): boolean;
  /** Stops keeping the cache warm. */
  stop?(): void;
}
