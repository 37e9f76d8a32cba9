import type { Config } from "../config/config.js";
import { openTodos } from "../delivery/state.js";
import { PROMPT_PLACEHOLDER } from "../infer-cli/settings.js";
import { slimTool } from "../infer-cli/tool-calls.js";
import type { ToolRunner } from "../infer-cli/tool-runner.js";
import { problemOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import {
  CapReached,
  type ChatMessage,
  type ChatReply,
  type ChatRequest,
  type ContentPart,
  type Models,
  textOf,
} from "../models/chat.js";
import type { Ending } from "../run/context.js";
import { CHARACTERS_PER_TOKEN, compact } from "./compaction.js";
import { WRAP_UP } from "./prompts.js";
import type { AgentState } from "./state.js";

interface ConversationSetting {
  models: Models;
  model: string;
  contextWindow: number;
  compactAtPercent: number;
  maxTurns: number;
  system: string;
  images: string[];
  tools: ToolRunner;
  run: AgentState;
  /** The ending that is near, if one is. */
  nearEnding(turnsLeft: number): Ending | undefined;
  /** Work to do while the model thinks, as no tool is running then. The next tool waits for it. */
  whileThinking(): Promise<void>;
}

/** The CLI wraps an attached file in a fence. */
const ATTACHED_FILE = /^[^\n]*\n\nFile: ([^\n]+)\n```\1\n([\s\S]*)\n```\n$/;
/** The CLI moves this message to the end of every request, which would defeat the prompt cache. */
const DATE_NOTE = /^<system-reminder>\nCurrent date: [^\n]*\n<\/system-reminder>$/;

/**
 * The conversation as the model sees it. It only ever grows, so every earlier byte stays cached, and it outlives the
 * CLI's process, so a follow-up continues it. Of each request from the CLI, only the news is taken.
 */
export class Conversation {
  turns = 0;
  /** The model's last reply called no tool. */
  concluded = false;
  /** Why no further call will be made. */
  stop?: Ending;
  /** The limit because of which the model was told to wrap up. */
  nearing?: Ending;
  private history: ChatMessage[] = [];
  private news: ChatMessage[] = [];
  private pinned?: ChatMessage;
  private said: string[] = [];
  private tokens = 0;

  constructor(private readonly setting: ConversationSetting) {}

  get lastSaid(): string {
    return this.said.at(-1) ?? "";
  }

  forgetAnswer(): void {
    this.said = [];
  }

  private takeNews({ messages }: ChatRequest): void {
    const fresh = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
    for (const text of fresh.filter(({ role }) => role === "user").map(textOf)) {
      if (DATE_NOTE.test(text)) continue;
      const attached = ATTACHED_FILE.exec(text)?.[2];
      const message: ChatMessage = { role: "user", content: attached ?? text };
      const first = this.history.length + this.news.length === 0;
      if (first && this.setting.images.length > 0) {
        const images = this.setting.images.map((url): ContentPart => ({ type: "image_url", image_url: { url } }));
        message.content = [{ type: "text", text: textOf(message) }, ...images];
      }
      if (attached && !first) this.pinned = message;
      this.news.push(message);
    }
  }

  private append(messages: ChatMessage[]): void {
    this.history.push(...messages);
    for (const message of messages) this.tokens += textOf(message).length / CHARACTERS_PER_TOKEN;
  }

  private async callModel(request: ChatRequest, signal: AbortSignal): Promise<ChatReply> {
    const { models, model, contextWindow, compactAtPercent, maxTurns, nearEnding } = this.setting;
    this.append(this.news.splice(0));
    if (this.turns > 0 && !this.nearing) {
      this.nearing = nearEnding(maxTurns - this.turns);
      if (this.nearing) this.append([{ role: "user", content: WRAP_UP }]);
    }
    if (this.tokens > (contextWindow * compactAtPercent) / 100) {
      const before = this.history;
      const complete = (side: ChatRequest) => models.complete(model, side, signal);
      this.history = await compact(before, { contextWindow, pinned: this.pinned, complete });
      if (this.history !== before) log.info("Summarised the conversation to keep it within the context window.");
    }
    // The CLI adds the instructions of plugins to its system message.
    const fromCli = textOf(request.messages.find(({ role }) => role === "system") ?? { role: "system" });
    const system = `${this.setting.system}${fromCli.replace(PROMPT_PLACEHOLDER, "")}`;
    const messages: ChatMessage[] = [{ role: "system", content: system }, ...this.history];
    this.turns++;
    return models.complete(model, { messages, tools: request.tools?.map(slimTool) }, signal);
  }

  private remember(reply: ChatReply): void {
    const { text, toolCalls } = reply;
    if (text || toolCalls.length > 0) {
      this.history.push({ role: "assistant", content: text, ...(toolCalls.length > 0 && { tool_calls: toolCalls }) });
    }
    this.tokens = reply.inputTokens + reply.outputTokens;
    this.concluded = toolCalls.length === 0;
    // The answer is all that was said after the last real tool call. A todo update is not one.
    if (toolCalls.some((call) => call.function.name !== "TodoWrite")) this.said = [];
    else if (text.trim() && !this.said.includes(text.trim())) this.said.push(text.trim());
    this.setting.run.answer = this.said.join("\n\n");
  }

  private async advance(request: ChatRequest, signal: AbortSignal): Promise<ChatReply> {
    const { tools, maxTurns, run } = this.setting;
    this.append(await tools.collect(request.messages));
    this.takeNews(request);
    const queued = await tools.nextBatch();
    if (queued.length > 0)
      return { text: "", toolCalls: queued, finishReason: "tool_calls", inputTokens: 0, outputTokens: 0 };

    // Told to wrap up, the model has done so. The CLI's reminder of open todos must not start it again.
    if (this.concluded && openTodos(run).length > 0) this.stop ??= this.nearing;
    if (this.turns >= maxTurns) this.stop ??= { kind: "turn-limit" };
    if (this.stop) throw new Error("The run has reached its limit.");
    const thinking = this.setting.whileThinking();
    const reply = await this.callModel(request, signal);
    this.remember(reply);
    tools.queue(reply.toolCalls);
    if (!this.concluded) await thinking;
    return { ...reply, toolCalls: await tools.nextBatch() };
  }

  /** Answers one request of the CLI. */
  async turn(request: ChatRequest, signal: AbortSignal): Promise<ChatReply> {
    try {
      return await this.advance(request, signal);
    } catch (error) {
      if (!signal.aborted)
        this.stop ??= { kind: error instanceof CapReached ? "cap" : "failed", problem: problemOf(error) };
      throw error;
    }
  }
}

const WRAP_UP_TURNS = 5;
const WRAP_UP_MS = 120_000;

export interface Limits {
  config: Config;
  nearCap: boolean;
  turnsLeft: number;
  startedAt: number;
  deadline?: number;
}

/** The limit that is so close that the agent should wrap up. A small limit keeps a smaller share for that. */
export function nearEnding({ config, nearCap, turnsLeft, startedAt, deadline }: Limits): Ending | undefined {
  if (nearCap) {
    const caps = (["max-cost-usd", "max-total-tokens"] as const).filter((name) => config[name] !== undefined);
    const names = caps.map((name) => `\`${name}\``).join(" or ");
    const cause = "The run came close to its spend cap, so the agent wrapped up.";
    return { kind: "cap", problem: { cause, remedy: `Ask again to carry on, or raise ${names}.` } };
  }
  if (turnsLeft <= Math.min(WRAP_UP_TURNS, config["max-turns"] / 5)) return { kind: "turn-limit" };
  if (deadline && deadline - Date.now() < Math.min(WRAP_UP_MS, (deadline - startedAt) / 8)) return { kind: "deadline" };
  return undefined;
}
