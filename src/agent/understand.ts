// Models make mistakes. What is unambiguous is understood, and the rest gets a short correction.

import { oneLine, parseJson } from "../lib/format.js";
import type { ChatReply, ToolCall } from "../models/chat.js";
import type { Tool } from "../tools/toolbox.js";
import { brokenArguments, type CORRECTIONS, unknownTool } from "./prompts.js";

type Arguments = Record<string, unknown>;

/** A call as the model meant it. One without a `tool` cannot run, and `fault` says why. */
export interface Call {
  id: string;
  name: string;
  args: Arguments;
  tool?: Tool;
  fault?: string;
}

export interface UnderstoodReply {
  /** Without the model's thinking. Empty if the text is a mistake. */
  text: string;
  calls: Call[];
  /** The reply has no call, and is no answer either. */
  mistake?: keyof typeof CORRECTIONS;
}

const THINKING = "think|thinking|thought|reasoning";
const LEADING_THOUGHTS = new RegExp(`^(?:\\s*<(${THINKING})>[\\s\\S]*?(?:</\\1>|$))+`, "i");
/** Some servers open the tag in the prompt, so the reply holds only its end. */
const END_OF_THOUGHT = new RegExp(`(?<!\`)</(?:${THINKING})>[ \\t]*(?:\\n|$)`, "i");
const OPENED = new RegExp(`<(?:${THINKING})>|\`\`\``, "i");

export function withoutThinking(text: string): string {
  const rest = text.replace(LEADING_THOUGHTS, "");
  const end = rest === text ? END_OF_THOUGHT.exec(text) : null;
  return (end && !OPENED.test(text.slice(0, end.index)) ? text.slice(end.index + end[0].length) : rest).trim();
}

const isObject = (value: unknown): value is Arguments => value?.constructor === Object;

/** `read`, `todo_write`, `functions.Read` and `Read<|channel|>commentary` each name one tool. */
function toolNamed(given: string, tools: Tool[]): Tool | undefined {
  const bare = (name: string) => name.toLowerCase().replace(/[^a-z\d]/g, "");
  const wanted = bare(given.replace(/<\|.*/s, "").replace(/^\s*(functions|tools|default_api)[.:_]/, ""));
  return tools.find(({ definition }) => bare(definition.function.name) === wanted);
}

/** Undoes a second encoding as JSON, of the whole or of a list in it, and a wrapper such as `{"arguments": …}`. */
function argumentsFor({ definition }: Tool, text: string): Arguments | undefined {
  const types = (definition.function.parameters?.properties ?? {}) as Record<string, { type?: string }>;
  const decoded = (value: unknown) => (typeof value === "string" ? (parseJson(value) ?? value) : value);
  let args = decoded(parseJson(text));
  const [only, ...others] = isObject(args) ? Object.entries(args) : [];
  if (only && others.length === 0 && /^(arguments|args|parameters|input)$/.test(only[0]) && !types[only[0]]) {
    args = decoded(only[1]);
  }
  if (!isObject(args)) return undefined;
  const isNested = (key: string) => ["array", "object"].includes(types[key]?.type ?? "");
  return Object.fromEntries(Object.entries(args).map(([key, value]) => [key, isNested(key) ? decoded(value) : value]));
}

function understandCall({ id, function: given }: ToolCall, tools: Tool[], cutOff: boolean): Call {
  const tool = toolNamed(given.name, tools);
  const name = tool?.definition.function.name ?? oneLine(given.name, 60);
  const args = tool && argumentsFor(tool, given.arguments);
  if (args) return { id, name, args, tool };
  const names = tools.map(({ definition }) => definition.function.name);
  return { id, name, args: {}, fault: tool ? brokenArguments(name, cutOff) : unknownTool(name, names) };
}

/** How the chat templates of open models, and some others, spell a call. */
const CALL_MARKUP =
  /<(?:\w+:)?(?:tool_calls?|function_calls?|tool_use)[\s>]|<function[= ]|<(?:\w+:)?invoke name=|\[TOOL_CALLS\]|<[|｜](?:tool[_▁]call|python_tag|channel)/;
const CODE = /^ *(```|~~~)[\s\S]*?(?:^ *\1|$(?![\s\S]))|`[^`\n]+`/gm;

/** Markup inside code is an answer that speaks of calls, unless the code is all that there is. */
function isCallAsText(text: string, tools: Tool[]): boolean {
  const prose = text.replace(CODE, "");
  const whole = text.replace(/^```\w*\s*|```$/g, "");
  if (CALL_MARKUP.test(prose) || (!prose.trim() && CALL_MARKUP.test(whole))) return true;
  const [first] = [parseJson(whole)].flat();
  const call = isObject(first) && isObject(first.function) ? first.function : first;
  if (!isObject(call) || !(call.arguments ?? call.parameters ?? call.input ?? call.args)) return false;
  return toolNamed(String(call.name ?? call.tool), tools) !== undefined;
}

/** After an answer and a todo update, a last empty reply is only the model's way to stop. */
export function understandReply(reply: ChatReply, tools: Tool[], hasAnswered: boolean): UnderstoodReply {
  const text = withoutThinking(reply.text);
  const calls = reply.toolCalls.map((call) => understandCall(call, tools, reply.finishReason === "length"));
  if (reply.brokenCall && calls.length === 0) return { text: "", calls, mistake: "broken" };
  if (isCallAsText(text, tools)) return { text: "", calls, mistake: calls.length === 0 ? "asText" : undefined };
  return { text, calls, mistake: text || calls.length > 0 || hasAnswered ? undefined : "empty" };
}
