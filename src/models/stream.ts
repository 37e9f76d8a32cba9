import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
} from "@ai-sdk/provider";
import { Failure } from "./failure.js";
import type { Tokens } from "./meter.js";
import { speaksResponses } from "./options.js";
import type { ReplyPart } from "./replies.js";

type Block = Extract<ReplyPart, { text: string }>;

interface AnthropicEvent {
  type?: string;
  message?: {
    usage?: Partial<Record<`${"input" | "output" | "cache_read_input" | "cache_creation_input"}_tokens`, number>>;
  };
}

/** One call to a provider, folded from its stream. `tokens` holds what was reported even if `read` throws. */
export class Attempt {
  readonly parts: ReplyPart[] = [];
  tokens?: Tokens;
  finish?: LanguageModelV3FinishReason;
  private readonly open = new Map<string, Block>();
  private error?: unknown;

  async read(model: LanguageModelV3, options: LanguageModelV3CallOptions, signal: AbortSignal, silenceMs: number) {
    const silence = new AbortController();
    const watchdog = setTimeout(() => silence.abort(), silenceMs);
    try {
      const abortSignal = AbortSignal.any([signal, silence.signal]);
      const { stream } = await model.doStream({ ...options, abortSignal, includeRawChunks: true });
      for await (const part of stream) {
        watchdog.refresh();
        this.fold(part);
      }
    } catch (error) {
      this.error ??= error;
    } finally {
      clearTimeout(watchdog);
    }
    if (silence.signal.aborted) throw new Failure("silent", `nothing came for ${silenceMs / 1000} seconds`);
    if (this.error) throw this.error;
    const { unified = "other", raw } = this.finish ?? {};
    // Packages make up a finish reason for a stream that just stops. Only the Responses API ends well without one.
    if (!raw && (unified === "other" || !speaksResponses(model))) throw new Failure("cut", "");
    if (unified === "error") throw new Failure("cut", `it ended with ${raw}`);
  }

  private fold(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const block = this.blockOf(part);
        if ("delta" in part) block.text += part.delta;
        // Signatures come with any event of a block.
        for (const [name, values] of Object.entries(part.providerMetadata ?? {})) {
          block.providerOptions = { ...block.providerOptions, [name]: { ...block.providerOptions?.[name], ...values } };
        }
        break;
      }
      case "tool-call": {
        const { type, toolCallId, toolName, input, providerMetadata } = part;
        this.parts.push({ type, toolCallId, toolName, input, providerOptions: providerMetadata });
        break;
      }
      case "raw":
        this.noteEarlyUsage(part.rawValue as AnthropicEvent | undefined);
        break;
      case "finish": {
        this.finish = part.finishReason;
        const { total: input, cacheRead = 0, cacheWrite = 0 } = part.usage.inputTokens;
        if (input) this.tokens = { input, cacheRead, cacheWrite, output: part.usage.outputTokens.total ?? 0 };
        break;
      }
      case "error":
        this.error ??= part.error;
    }
  }

  private blockOf(event: { type: string; id: string }): Block {
    const type = event.type.startsWith("text") ? "text" : "reasoning";
    const key = `${type} ${event.id}`;
    const open = this.open.get(key);
    // Some packages give every block the same id.
    if (open && !event.type.endsWith("start")) return open;
    const block: Block = { type, text: "" };
    this.open.set(key, block);
    this.parts.push(block);
    return block;
  }

  /** Anthropic reports the input at the start, and bills it even if the stream then breaks. */
  private noteEarlyUsage(event?: AnthropicEvent): void {
    const usage = event?.type === "message_start" ? event.message?.usage : undefined;
    if (!usage) return;
    const cacheRead = usage.cache_read_input_tokens ?? 0;
    const cacheWrite = usage.cache_creation_input_tokens ?? 0;
    const input = (usage.input_tokens ?? 0) + cacheRead + cacheWrite;
    if (input) this.tokens = { input, cacheRead, cacheWrite, output: usage.output_tokens ?? 0 };
  }
}
