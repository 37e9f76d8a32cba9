import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
} from "@ai-sdk/provider";
import type { Config } from "../config/config.js";
import { log } from "../lib/log.js";
import type { ChatReply, ChatRequest } from "./chat.js";
import { Failure, failureOf, type Patience, withRetries } from "./failure.js";
import { estimateTokens, type Meter, NO_TOKENS, type Tokens } from "./meter.js";
import {
  cacheMark,
  hasImages,
  markForCache,
  providerOptions,
  separateUserFromTool,
  speaksResponses,
  toPrompt,
  toTools,
} from "./model-prompt.js";
import { Replies, type ReplyPart } from "./replies.js";
import type { ModelTarget } from "./target.js";

type Block = Extract<ReplyPart, { text: string }>;

interface AnthropicEvent {
  type?: string;
  message?: {
    usage?: Partial<Record<`${"input" | "output" | "cache_read_input" | "cache_creation_input"}_tokens`, number>>;
  };
}

/** One call to a provider, folded from its stream. `tokens` holds what was reported even if `read` throws. */
class Attempt {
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

/** What the calls to all of a run's models share. */
export interface CallSetting {
  config: Config;
  meter: Meter;
  patience: Patience;
  promptCacheKey: string;
  toolCallIds: Set<string>;
}

const REFUSED_IMAGES = /image|vision|multi-?modal|content must be a string/i;
const REFUSED_OUTPUT_LIMIT = /max_?(completion_?|output_?|new_)?tokens|maximum tokens you requested/i;
const REFUSED_THINKING = /signature|encrypted[_ ]content|thinking.{0,40}block/i;
/** What Gemini, Groq and the packages' own parsers say when a model has garbled a call. */
const BROKEN_CALL =
  /MALFORMED_FUNCTION_CALL|tool_use_failed|Failed to call a function|tool call validation failed|Expected '(function\.name|id)' to be a string|error parsing tool call/i;
const MISTRAL = /mistral|mixtral|devstral|codestral|magistral|ministral/i;

/** Calls one model, and remembers its replies and what it turned out not to accept. */
export class Caller {
  private readonly replies: Replies;
  private takesImages = true;
  private maxOutput: number | undefined;

  constructor(
    private readonly target: ModelTarget,
    private readonly model: LanguageModelV3,
    private readonly run: CallSetting,
  ) {
    this.replies = new Replies(run.toolCallIds);
    this.maxOutput = target.provider.maxOutput;
  }

  complete(request: ChatRequest, signal: AbortSignal): Promise<ChatReply> {
    return withRetries({
      target: this.target,
      signal,
      patience: this.run.patience,
      attempt: () => this.attempt(request, signal),
      mend: (failure) => this.mend(failure, request),
    });
  }

  private async attempt(request: ChatRequest, signal: AbortSignal): Promise<ChatReply> {
    const { meter, patience } = this.run;
    await meter.admit(this.target);
    const options = this.callOptions(request);
    const attempt = new Attempt();
    try {
      await attempt.read(this.model, options, signal, patience.silenceMs);
    } catch (error) {
      // A reply that has begun is billed, even if it breaks off before its usage comes.
      const isBroken = !signal.aborted && BROKEN_CALL.test(failureOf(error).message);
      if (isBroken || attempt.tokens || attempt.parts.length > 0) {
        const { input: inputTokens, output: outputTokens } = await this.record(attempt, options);
        if (isBroken)
          return { text: "", toolCalls: [], brokenCall: true, finishReason: "stop", inputTokens, outputTokens };
      }
      throw error;
    }
    const tokens = await this.record(attempt, options);
    const { parts, finish } = attempt;
    const { text, toolCalls } = this.replies.accept(parts, request.messages);
    if (finish?.unified === "content-filter") throw new Failure("refusal", text || (finish.raw ?? ""));
    const finishReason = finish?.unified === "length" ? "length" : toolCalls.length > 0 ? "tool_calls" : "stop";
    return { text, toolCalls, finishReason, inputTokens: tokens.input, outputTokens: tokens.output };
  }

  /** Meters the attempt, by estimate if the provider reported no usage. */
  private async record(attempt: Attempt, options: LanguageModelV3CallOptions): Promise<Tokens> {
    const tokens = attempt.tokens ?? {
      ...NO_TOKENS,
      input: estimateTokens([options.prompt, options.tools]),
      output: estimateTokens(attempt.parts),
    };
    await this.run.meter.record(this.target, tokens, !attempt.tokens);
    return tokens;
  }

  private callOptions(request: ChatRequest): LanguageModelV3CallOptions {
    const { model, run } = this;
    const plain = toPrompt(request.messages, this.replies, this.takesImages);
    const prompt = MISTRAL.test(this.target.model) ? separateUserFromTool(plain) : plain;
    // The Responses API is strict unless told otherwise, and the CLI's schemas have optional fields.
    const tools = toTools(request.tools ?? [], speaksResponses(model) ? false : undefined);
    // A side call, such as a summary, is made once: a cache write or long thinking would be wasted on it.
    const isTurn = tools.length > 0;
    const mark = isTurn && cacheMark(model);
    if (mark) markForCache(prompt, tools, mark);
    return {
      prompt,
      tools: isTurn ? tools : undefined,
      maxOutputTokens: request.max_tokens ?? this.maxOutput,
      providerOptions: providerOptions(model, isTurn ? run.config["reasoning-effort"] : undefined, run.promptCacheKey),
    };
  }

  /** Each change can be made only once, so a request cannot be mended for ever. */
  private mend({ kind, message }: Failure, request: ChatRequest): boolean {
    if (!["rejected", "model", "fault", "context"].includes(kind)) return false;
    if (this.takesImages && hasImages(request.messages) && REFUSED_IMAGES.test(message)) {
      log.notice(
        `${this.target.model} did not accept images, so they are left out. \`vision-model\` can describe them.`,
      );
      this.takesImages = false;
      return true;
    }
    if (this.maxOutput && !request.max_tokens && REFUSED_OUTPUT_LIMIT.test(message)) {
      this.maxOutput = this.maxOutput > 8192 ? 8192 : undefined;
      return true;
    }
    // Signed thinking can be tied to the history before it, which compaction rewrites.
    return kind === "rejected" && REFUSED_THINKING.test(message) && this.replies.forget();
  }
}
