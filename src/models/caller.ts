import type { LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { Config } from "../config/config.js";
import { type Logins, openaiResponses, type ProviderConnection } from "../config/providers.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { Attempt } from "./attempt.js";
import type { ChatReply, ChatRequest } from "./chat.js";
import { type Failure, failureOf, type Patience, withRetries } from "./failure.js";
import type { Meter } from "./meter.js";
import { hasImages, separateUserFromTool, toPrompt, toTools } from "./model-prompt.js";
import {
  cacheMark,
  MOST_OUTPUT,
  markForCache,
  outputLimit,
  providerOptions,
  speaksResponses,
  thinkingOptions,
} from "./provider-options.js";
import { Replies } from "./replies.js";
import type { ModelTarget } from "./target.js";

/** What the calls to all of a run's models share. */
export interface CallSetting {
  config: Config;
  meter: Meter;
  logins: Logins;
  patience: Patience;
  promptCacheKey: string;
  toolCallIds: Set<string>;
  /** Fires when no further turn will come. */
  over: AbortSignal;
}

const REFUSED_IMAGES = /image|vision|multi-?modal|content must be a string/i;
const REFUSED_OUTPUT_LIMIT = /max_?(completion_?|output_?|new_)?tokens|maximum tokens you requested/i;
const REFUSED_SIGNATURE = /signature|encrypted[_ ]content|thinking.{0,40}block/i;
const REFUSED_EFFORT =
  /effort|thinking|reasoning|does not support '(none|minimal|xhigh)'|unsupported value: '(none|minimal|xhigh)'/i;
const REFUSED_MARKS = /cache_control|cachePoint|prompt caching/i;
const REFUSED_CHAT = /(not supported|only supported).{0,80}v1\/(chat\/completions|responses)/i;
/** What Gemini, Groq and the packages' own parsers say when a model has garbled a call. */
const BROKEN_CALL =
  /MALFORMED_FUNCTION_CALL|UNEXPECTED_TOOL_CALL|tool_use_failed|Failed to call a function|tool call validation failed|Expected '(function\.name|id)' to be a string|error parsing tool call/i;
const MISTRAL = /mistral|mixtral|devstral|codestral|magistral|ministral/i;

/** A cache hit costs a tenth of the input's price and a miss a quarter more than it, so more pings would cost more. */
const MOST_PINGS = 11;
const PING_OUTPUT = 16;

/** Calls one model, and remembers its replies and what it turned out not to accept. */
export class Caller {
  private readonly replies: Replies;
  private readonly connection: ProviderConnection;
  private model!: LanguageModelV3;
  /** Fields of the request that the model's package has no option for. An undefined one is left out. */
  private readonly fields: Record<string, unknown> = {};
  private readonly takes = { images: true, effort: true, marks: true, moreOutput: true };
  private readonly warned = new Set<string>();
  private maxOutput?: number;
  private silenceMs: number;
  private hasAnswered = false;
  private ping?: NodeJS.Timeout;

  private constructor(
    private readonly target: ModelTarget,
    private readonly run: CallSetting,
  ) {
    this.replies = new Replies(run.toolCallIds);
    this.silenceMs = run.patience.silenceMs;
    if (target.id === "mistral") this.fields.prompt_cache_key = run.promptCacheKey;
    const edited = (body: unknown) => JSON.stringify({ ...JSON.parse(String(body)), ...this.fields });
    this.connection = {
      ...target.connection,
      fetch: (url, init) =>
        target.connection.fetch(
          url,
          Object.keys(this.fields).length > 0 ? { ...init, body: edited(init?.body) } : init,
        ),
    };
  }

  static async load(target: ModelTarget, run: CallSetting): Promise<Caller> {
    const caller = new Caller(target, run);
    caller.model = await target.provider.load(target.name, caller.connection, run.logins);
    caller.maxOutput = outputLimit(caller.model, target.provider.maxOutput, run.config["reasoning-effort"]);
    return caller;
  }

  complete(request: ChatRequest, signal: AbortSignal, patience: Patience): Promise<ChatReply> {
    return withRetries({
      target: this.target,
      signal,
      patience,
      hasAnswered: this.hasAnswered,
      attempt: () => this.ask(request, signal),
      mend: (failure) => this.mend(failure, request),
    });
  }

  private async ask(request: ChatRequest, signal: AbortSignal, isRepeat = false): Promise<ChatReply> {
    const { meter } = this.run;
    await meter.admit(this.target);
    if (request.tools?.length) clearTimeout(this.ping);
    const sentAt = Date.now();
    const attempt = new Attempt(this.model, this.callOptions(request));
    try {
      await attempt.read(signal, this.silenceMs, await meter.mostOutput(this.target));
    } catch (error) {
      // A reply that has begun is billed, even if it breaks off before its usage comes.
      const isBroken = !signal.aborted && BROKEN_CALL.test(failureOf(error).message);
      if (!isBroken && !attempt.tokens && !attempt.streamed && attempt.parts.length === 0) throw error;
      const counts = await this.record(attempt);
      if (isBroken) return { text: "", toolCalls: [], brokenCall: true, finishReason: "stop", ...counts };
      await meter.admit(this.target);
      throw error;
    }
    this.hasAnswered = true;
    const counts = await this.record(attempt);
    const { text, toolCalls } = this.replies.accept(attempt.parts, request.messages);
    const isCutOff = attempt.finish?.unified === "length";
    const hasMoreRoom = isCutOff && !request.max_tokens && this.raiseOutputLimit();
    // Thinking took all the room, or Gemini stopped before it began, as it does now and then.
    const mayDoBetter = hasMoreRoom || (attempt.finish?.raw === "STOP" && !isRepeat);
    if (!text.trim() && toolCalls.length === 0 && mayDoBetter) return this.ask(request, signal, true);
    if (attempt.options.tools && this.takes.marks && cacheMark(this.model)) this.keepWarm(attempt.options, sentAt);
    return {
      text,
      toolCalls,
      finishReason: isCutOff ? "length" : toolCalls.length > 0 ? "tool_calls" : "stop",
      ...counts,
    };
  }

  private async record({ billed, warnings }: Attempt) {
    for (const warning of warnings.filter((text) => !this.warned.has(text))) {
      this.warned.add(warning);
      log.info(`${this.target.model}: ${warning}`);
    }
    await this.run.meter.record(this.target, billed.tokens, billed.estimated);
    return { inputTokens: billed.tokens.input, outputTokens: billed.tokens.output };
  }

  /**
   * Claude's cache lasts five minutes from its last use, and a check may take longer. Sending the last request again for
   * one token renews it. The hour's cache would cost as much as seven of these on every run, slow check or not.
   */
  private keepWarm(options: LanguageModelV3CallOptions, usedAt: number, pings = 0): void {
    const { config, meter, patience, over } = this.run;
    const waitMs = usedAt + patience.pingMs - Date.now();
    // Cached tokens count in full towards `max-total-tokens`.
    if (pings >= MOST_PINGS || config["max-total-tokens"]) return;
    clearTimeout(this.ping);
    const timer = setTimeout(async () => {
      if (over.aborted || meter.nearCap()) return;
      const [attempt, sentAt] = [new Attempt(this.model, { ...options, maxOutputTokens: 1 }), Date.now()];
      await attempt.read(over, this.silenceMs, PING_OUTPUT).catch((error) => log.debug(messageOf(error)));
      if (!attempt.tokens) return;
      await this.record(attempt);
      if (this.ping === timer) this.keepWarm(options, sentAt, pings + 1);
    }, waitMs).unref();
    this.ping = timer;
  }

  private raiseOutputLimit(): boolean {
    if (!this.takes.moreOutput || !this.maxOutput || this.maxOutput >= MOST_OUTPUT) return false;
    this.maxOutput = Math.min(this.maxOutput * 2, MOST_OUTPUT);
    return true;
  }

  private callOptions(request: ChatRequest): LanguageModelV3CallOptions {
    const { model, run, takes } = this;
    const plain = toPrompt(request.messages, this.replies, takes.images);
    const prompt = MISTRAL.test(this.target.model) ? separateUserFromTool(plain) : plain;
    // The Responses API is strict unless told otherwise, and the CLI's schemas have optional fields.
    const tools = toTools(request.tools ?? [], speaksResponses(model) ? false : undefined);
    // A side call, such as an image's description, is made once: a cache write or long thinking would be wasted on it.
    const isTurn = tools.length > 0;
    if (isTurn && takes.marks) markForCache(prompt, tools, model);
    const thinking = isTurn && takes.effort ? thinkingOptions(model, run.config["reasoning-effort"]) : {};
    return {
      prompt,
      tools: isTurn ? tools : undefined,
      maxOutputTokens: request.max_tokens ?? this.maxOutput,
      providerOptions: providerOptions(model, thinking, run.promptCacheKey),
      headers: this.target.id === "xai" ? { "x-grok-conv-id": run.promptCacheKey } : undefined,
    };
  }

  private giveUp(what: keyof typeof this.takes, notice: string): boolean {
    log.notice(`${this.target.model} did not accept ${notice}`);
    this.takes[what] = false;
    return true;
  }

  /** Each change can be made only so often, so a request cannot be mended for ever. */
  private async mend({ kind, message }: Failure, request: ChatRequest): Promise<boolean> {
    const { takes, target, model, fields, run } = this;
    // A slow local server, or a model that thinks in silence, gets twice as long from now on.
    if (kind === "silent") this.silenceMs = run.patience.silenceMs * 2;
    if (!["rejected", "model", "fault", "context", "denied"].includes(kind)) return false;
    if (target.id === "openai" && !speaksResponses(model) && REFUSED_CHAT.test(message)) {
      this.model = await openaiResponses(target.name, this.connection);
      return true;
    }
    const field = ["stream_options", "prompt_cache_key"].find((name) => message.includes(name));
    if (field && (fields[field] || !(field in fields))) {
      fields[field] = undefined;
      return true;
    }
    if (takes.marks && cacheMark(model) && REFUSED_MARKS.test(message)) return this.giveUp("marks", "cache marks.");
    if (kind === "denied") return false;
    if (takes.images && hasImages(request.messages) && REFUSED_IMAGES.test(message)) {
      return this.giveUp("images", "images, so they are left out. `vision-model` can describe them.");
    }
    if (this.maxOutput && !request.max_tokens && REFUSED_OUTPUT_LIMIT.test(message)) {
      const wasRaised = this.maxOutput > (target.provider.maxOutput ?? 0);
      this.maxOutput = wasRaised ? this.maxOutput / 2 : this.maxOutput > 8192 ? 8192 : undefined;
      takes.moreOutput = false;
      return true;
    }
    if (kind !== "rejected") return false;
    // Signed thinking can be tied to the history before it, which compaction rewrites.
    if (REFUSED_SIGNATURE.test(message) && this.replies.forget()) return true;
    const thinks = takes.effort && Object.keys(thinkingOptions(model, run.config["reasoning-effort"])).length > 0;
    return thinks && REFUSED_EFFORT.test(message) && this.giveUp("effort", `the level of thinking: ${message}`);
  }
}
