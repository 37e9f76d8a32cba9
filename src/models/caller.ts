import type { LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { Config } from "../config/config.js";
import { log } from "../lib/log.js";
import type { ChatReply, ChatRequest } from "./chat.js";
import { Failure } from "./failure.js";
import { estimateTokens, type Meter, NO_TOKENS, type Tokens } from "./meter.js";
import { cacheMark, providerOptions, speaksResponses } from "./options.js";
import { hasImages, markForCache, separateUserFromTool, toPrompt, toTools } from "./prompt.js";
import { Replies } from "./replies.js";
import { type Patience, withRetries } from "./retry.js";
import { Attempt } from "./stream.js";
import type { ModelTarget } from "./target.js";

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
      if (attempt.tokens || attempt.parts.length > 0) await this.record(attempt, options);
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
