import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
} from "@ai-sdk/provider";
import { messageOf } from "../lib/errors.js";
import { Failure } from "./failure.js";
import { estimateTokens } from "./meter.js";
import { NO_TOKENS, type Tokens } from "./prices.js";
import { speaksResponses } from "./provider-options.js";
import type { ReplyPart } from "./replies.js";

type Block = Extract<ReplyPart, { text: string }>;

/** The fields of Anthropic's events, and of chat completion chunks, that the packages do not pass on in time. */
interface RawEvent {
  usage?: object;
  choices?: { delta?: object }[];
  type?: string;
  message?: {
    usage?: Partial<Record<`${"input" | "output" | "cache_read_input" | "cache_creation_input"}_tokens`, number>>;
  };
}

const FINISHED = /^(stop|eos|end|complete|tool_?(call|use))/i;

/** One call to a provider, folded from its stream. What was reported and streamed is kept even if `read` throws. */
export class Attempt {
  readonly parts: ReplyPart[] = [];
  readonly warnings: string[] = [];
  tokens?: Tokens;
  finish?: LanguageModelV3FinishReason;
  /** An estimate of the output so far, in tokens. It includes the arguments of a call that is not yet whole. */
  streamed = 0;
  private readonly open = new Map<string, Block>();
  private error?: unknown;
  private refusalReason?: string;
  private endedWithUsage = false;

  constructor(
    private readonly model: LanguageModelV3,
    readonly options: LanguageModelV3CallOptions,
  ) {}

  /** Throws unless the reply is whole. It hangs up once the output passes `mostOutput` tokens. */
  async read(signal: AbortSignal, silenceMs: number, mostOutput: number): Promise<void> {
    const hangUp = new AbortController();
    const silence = new Failure("silent", `nothing came for ${silenceMs / 1000} seconds`);
    const watchdog = setTimeout(() => hangUp.abort(silence), silenceMs);
    try {
      const abortSignal = AbortSignal.any([signal, hangUp.signal]);
      const { stream } = await this.model.doStream({ ...this.options, abortSignal, includeRawChunks: true });
      for await (const part of stream) {
        watchdog.refresh();
        this.fold(part);
        if (this.streamed > mostOutput) hangUp.abort(new Failure("cut", "it ran past the spend cap"));
      }
    } catch (error) {
      this.error ??= error;
    } finally {
      clearTimeout(watchdog);
    }
    // A reply that came whole all the same is paid for, so it is used.
    if (!this.finish) hangUp.signal.throwIfAborted();
    this.requireGoodEnding();
  }

  private requireGoodEnding(): void {
    const { unified = "other", raw } = this.finish ?? {};
    // Some compatible servers close with their usage, and never give a finish reason.
    if (this.endedWithUsage && /without a finish reason/.test(messageOf(this.error))) return;
    if (this.error) throw this.error;
    if (raw === "model_context_window_exceeded") throw new Failure("context", raw);
    if (unified === "content-filter" || raw === "sensitive") {
      const text = this.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
      throw new Failure("refusal", this.refusalReason || text || (raw ?? ""));
    }
    // Packages make up a finish reason for a stream that just stops. Only the Responses API ends well without one.
    if (!raw && (unified === "other" || !speaksResponses(this.model))) throw new Failure("cut", "");
    if (unified === "error" || (unified === "other" && !FINISHED.test(raw ?? ""))) {
      throw new Failure("cut", `it ended with ${raw}`);
    }
  }

  /** What the provider bills. A stream that broke off has not reported its output. */
  get billed(): { tokens: Tokens; estimated: boolean } {
    const { prompt, tools } = this.options;
    const reported = this.tokens ?? { ...NO_TOKENS, input: estimateTokens([prompt, tools]) };
    if (this.tokens && (this.finish?.raw || !this.streamed)) return { tokens: reported, estimated: false };
    const isCounted = this.tokens && this.finish && reported.output > 1;
    const output = isCounted ? reported.output : Math.max(reported.output, Math.ceil(this.streamed));
    return { tokens: { ...reported, output }, estimated: !isCounted };
  }

  private fold(part: LanguageModelV3StreamPart): void {
    if ("delta" in part) this.streamed += Buffer.byteLength(part.delta) / 4;
    switch (part.type) {
      case "stream-start":
        this.warnings.push(...part.warnings.map((warning) => Object.values(warning).join(": ")));
        break;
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
        this.noteUsage(part.rawValue as RawEvent | undefined);
        break;
      case "finish": {
        this.finish = part.finishReason;
        const details = part.providerMetadata?.anthropic?.stopDetails as Record<string, string> | undefined;
        this.refusalReason = [details?.category, details?.explanation].filter(Boolean).join(": ");
        // A gateway reports Claude's cache writes in Anthropic's own field.
        const written = Number(part.usage.raw?.cache_creation_input_tokens ?? 0);
        const { total: input, cacheRead = 0, cacheWrite = written } = part.usage.inputTokens;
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

  private noteUsage(event?: RawEvent): void {
    this.endedWithUsage = Boolean(event?.usage) && !Object.values(event?.choices?.[0]?.delta ?? {}).some(Boolean);
    // Anthropic reports the input at the start, and bills it even if the stream then breaks.
    const usage = event?.type === "message_start" ? event.message?.usage : undefined;
    if (!usage) return;
    const cacheRead = usage.cache_read_input_tokens ?? 0;
    const cacheWrite = usage.cache_creation_input_tokens ?? 0;
    const input = (usage.input_tokens ?? 0) + cacheRead + cacheWrite;
    if (input) this.tokens = { input, cacheRead, cacheWrite, output: usage.output_tokens ?? 0 };
  }
}
