import { ActionError } from "../lib/errors.js";
import type { ChatReply, ChatRequest } from "./chat.js";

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

/** Metered calls to the providers. Models are named `provider/name`. */
export interface Models {
  /** Refuses a model that cannot be called or cannot be capped. */
  prepare(model: string): Promise<{ contextWindow: number }>;
  /** Loads what the first call needs. That call reports any failure. */
  warmUp?(model: string): void;
  /** Retries what is worth retrying. Throws CapReached, or an ActionError that gives the real cause. */
  complete(model: string, request: ChatRequest, signal: AbortSignal): Promise<ChatReply>;
  /** Relays an `/images/generations` or `/images/edits` call. */
  image(model: string, path: string, request: Request): Promise<Response>;
  /** True once so little is left under a cap that the agent should wrap up. */
  nearCap(): boolean;
}
