// The CLI's own compaction counts its padding, and keeps three sentences about results cut to 500 characters.
import { clipMiddle, paragraphs } from "../lib/format.js";
import { type ChatMessage, type ChatReply, type ChatRequest, textOf } from "../models/chat.js";
import { SUMMARY_REQUEST, summaryHeading } from "./prompts.js";

export const CHARACTERS_PER_TOKEN = 3;

function flatten(message: ChatMessage): string {
  const calls = (message.tool_calls ?? []).map(
    (call) => `${call.function.name} ${clipMiddle(call.function.arguments, 2000)}`,
  );
  return `[${message.role}] ${[clipMiddle(textOf(message), 8000), ...calls].join("\n")}`;
}

interface Compaction {
  contextWindow: number;
  /** The latest message from the action, such as a failing check, which is kept word for word. */
  pinned?: ChatMessage;
  complete(request: ChatRequest): Promise<ChatReply>;
}

/** Keeps the task and the last exchange, and swaps what lies between for the model's own notes. */
export async function compact(
  history: ChatMessage[],
  { contextWindow, pinned, complete }: Compaction,
): Promise<ChatMessage[]> {
  const lastExchange = history.findLastIndex((message) => message.role === "assistant");
  const [task, ...middle] = history.slice(0, lastExchange);
  const work = middle.map(flatten).join("\n\n");
  // Notes would be no shorter. Without this, a task that fills the window would be summarised on every turn.
  if (!task || middle.filter((message) => message.role === "assistant").length < 2) return history;
  const room = (contextWindow * CHARACTERS_PER_TOKEN) / 2;
  const content = paragraphs(`[task] ${clipMiddle(textOf(task), Math.min(8000, room / 4))}`, clipMiddle(work, room));
  const { text } = await complete({
    messages: [
      { role: "system", content: SUMMARY_REQUEST },
      { role: "user", content },
    ],
  });
  if (!text.trim()) return history;
  const rest = history.slice(lastExchange);
  const kept = pinned && !rest.includes(pinned) ? [pinned] : [];
  return [task, { role: "user", content: paragraphs(summaryHeading, text) }, ...kept, ...rest];
}
