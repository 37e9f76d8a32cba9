import { randomBytes } from "node:crypto";
import type {
  LanguageModelV3ReasoningPart,
  LanguageModelV3TextPart,
  LanguageModelV3ToolCallPart,
} from "@ai-sdk/provider";
import { parseJson } from "../lib/format.js";
import { type ChatMessage, type ToolCall, textOf } from "./chat.js";

export type ReplyPart = LanguageModelV3TextPart | LanguageModelV3ReasoningPart | LanguageModelV3ToolCallPart;

/** Several times what the largest context window holds. */
const MEMORY_CHARS = 32_000_000;

/** Providers refuse a history with broken arguments. The tool's own error has already told the model. */
function argumentsObject(text: string): object {
  const value = parseJson(text);
  return value?.constructor === Object ? value : {};
}

/** Providers also refuse a history with a name that is empty or has odd characters. */
export const validName = (name: string) => name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";

function keyOf(message: ChatMessage, earlier: ChatMessage[]): string {
  if (message.tool_calls?.length) return JSON.stringify(message.tool_calls.map(({ id }) => id));
  // The same words can come twice, each time with other thinking.
  const text = textOf(message).trim();
  const repeats = earlier.filter((other) => other.role === "assistant" && textOf(other).trim() === text);
  return `${repeats.length}:${text}`;
}

function plainParts(message: ChatMessage): ReplyPart[] {
  const text = textOf(message);
  const calls = (message.tool_calls ?? []).map(
    ({ id, function: call }): ReplyPart => ({
      type: "tool-call",
      toolCallId: id,
      toolName: validName(call.name),
      input: argumentsObject(call.arguments),
    }),
  );
  return text.trim() ? [{ type: "text", text }, ...calls] : calls;
}

/** One model's replies as it sent them. The chat format drops thinking and signatures, and providers need them back. */
export class Replies {
  private readonly kept = new Map<string, string>();
  private size = 0;

  constructor(
    private readonly usedIds: Set<string>,
    private readonly limit = MEMORY_CHARS,
  ) {}

  /** Keeps a reply whose calls hold their arguments as text, and returns its chat form. */
  accept(parts: ReplyPart[], earlier: ChatMessage[]): { text: string; toolCalls: ToolCall[] } {
    const toolCalls: ToolCall[] = [];
    const own = parts.map((part) => {
      if (part.type !== "tool-call") return part;
      const id = this.uniqueId(part.toolCallId);
      const args = String(part.input).trim() || "{}";
      toolCalls.push({ id, type: "function", function: { name: part.toolName, arguments: args } });
      return { ...part, toolCallId: id, toolName: validName(part.toolName), input: argumentsObject(args) };
    });
    const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
    if (text.trim() || toolCalls.length > 0) {
      // Anthropic refuses a blank text block, but Gemini may put its signature on one.
      const worthKeeping = own.filter((part) => part.type !== "text" || part.text.trim() || part.providerOptions);
      const key = keyOf({ role: "assistant", content: text, tool_calls: toolCalls }, earlier);
      this.keep(key, JSON.stringify(worthKeeping));
    }
    return { text, toolCalls };
  }

  /** The parts of an assistant message in the history. */
  recall(message: ChatMessage, earlier: ChatMessage[]): ReplyPart[] {
    const key = keyOf(message, earlier);
    const parts = this.kept.get(key);
    if (!parts) return plainParts(message);
    this.keep(key, parts);
    return JSON.parse(parts);
  }

  /** Says whether there was anything to forget. */
  forget(): boolean {
    const any = this.kept.size > 0;
    this.kept.clear();
    this.size = 0;
    return any;
  }

  /** Some servers number each reply's calls from zero. Nine letters and digits suit every provider, Mistral too. */
  private uniqueId(given: string): string {
    const id = given && !this.usedIds.has(given) ? given : randomBytes(5).toString("hex").slice(0, 9);
    this.usedIds.add(id);
    return id;
  }

  /** What a summary has replaced is the first to go. */
  private keep(key: string, parts: string): void {
    this.drop(key);
    this.kept.set(key, parts);
    this.size += key.length + parts.length;
    for (const oldest of this.kept.keys()) {
      if (this.size <= this.limit) break;
      this.drop(oldest);
    }
  }

  private drop(key: string): void {
    const parts = this.kept.get(key);
    if (parts) this.size -= key.length + parts.length;
    this.kept.delete(key);
  }
}
