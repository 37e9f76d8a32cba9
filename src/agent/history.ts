// The conversation as the model sees it. It only grows until it nears the window, so every earlier byte stays cached.
import { clipMiddle, paragraphs } from "../lib/format.js";
import { log } from "../lib/log.js";
import {
  type ChatMessage,
  type ChatReply,
  type ChatRequest,
  type ChatTool,
  type ContentPart,
  ContextOverflow,
  textOf,
} from "../models/chat.js";
import type { Tool } from "../tools/toolbox.js";
import { CUT_FOR_ROOM, SUMMARY_HEADING, SUMMARY_REQUEST } from "./prompts.js";
import type { CallResult } from "./run-calls.js";
import type { Session } from "./session.js";
import { withoutThinking } from "./understand.js";

const CHARACTERS_PER_TOKEN = 3;
/** Cutting a text below this would leave nothing of use. */
const LEAST_CHARACTERS = 500;

/** A result that is cut for lack of room, with the way to get the rest. */
export const shortened = (text: string, most: number) =>
  text.length <= most ? text : `${clipMiddle(text, most - CUT_FOR_ROOM.length - 50)}\n${CUT_FOR_ROOM}`;

function flatten(message: ChatMessage): string {
  const calls = (message.tool_calls ?? []).map(
    ({ function: call }) => `${call.name} ${clipMiddle(call.arguments, 2000)}`,
  );
  return `[${message.role}] ${[clipMiddle(textOf(message), 8000), ...calls].join("\n")}`;
}

const sizeOf = (messages: ChatMessage[]) => messages.reduce((size, message) => size + textOf(message).length, 0);

export class History {
  private messages: ChatMessage[];
  /** The latest request of the action's, such as to fix a failing check. It outlives a summary word for word. */
  private pinned?: ChatMessage;
  /** Folders' instructions, which outlive every summary too. */
  private readonly lasting: ChatMessage[] = [];
  private tokens = 0;

  constructor(
    private readonly session: Session,
    private readonly system: string,
    firstMessage: string,
    images: string[],
  ) {
    const pictures = images.map((url): ContentPart => ({ type: "image_url", image_url: { url } }));
    const content = images.length > 0 ? [{ type: "text", text: firstMessage } as const, ...pictures] : firstMessage;
    this.messages = [{ role: "user", content }];
  }

  private append(added: ChatMessage[]): void {
    this.messages.push(...added);
    this.tokens += sizeOf(added) / CHARACTERS_PER_TOKEN;
  }

  tell(texts: string[]): void {
    this.append(texts.map((content) => ({ role: "user", content })));
  }

  pin(text: string): void {
    this.tell([text]);
    this.pinned = this.messages.at(-1);
  }

  /** Tells the model something that holds for the rest of the run. */
  tellForGood(texts: string[]): void {
    this.tell(texts);
    this.lasting.push(...this.messages.slice(this.messages.length - texts.length));
  }

  addResults(results: CallResult[]): void {
    this.append(results.map(({ call, text }) => ({ role: "tool", tool_call_id: call.id, content: text })));
  }

  private complete(request: ChatRequest): Promise<ChatReply> {
    const { models, run } = this.session;
    return models.complete(run.journal.run.model, request, run.signal);
  }

  /** The last request again, with one more message, so that all but that message comes from the cache. */
  private async notesInPlace(earlier: ChatMessage[], tools: ChatTool[]): Promise<string> {
    const messages: ChatMessage[] = [
      { role: "system", content: this.system },
      ...earlier,
      { role: "user", content: SUMMARY_REQUEST },
    ];
    try {
      const { text, toolCalls } = await this.complete({ messages, tools });
      return toolCalls.length > 0 ? "" : withoutThinking(text);
    } catch (error) {
      if (error instanceof ContextOverflow) return "";
      throw error;
    }
  }

  /** Notes from a shortened account of the work, for when the conversation no longer fits or the model worked on. */
  private async notesOn(task: string, work: string, room: number): Promise<string> {
    const content = paragraphs(`[task] ${clipMiddle(task, Math.min(8000, room / 4))}`, clipMiddle(work, room));
    const messages: ChatMessage[] = [
      { role: "system", content: SUMMARY_REQUEST },
      { role: "user", content },
    ];
    try {
      return withoutThinking((await this.complete({ messages })).text);
    } catch (error) {
      if (!(error instanceof ContextOverflow) || room < LEAST_CHARACTERS * 4) throw error;
      return this.notesOn(task, work, Math.floor(Math.min(room, work.length) / 2));
    }
  }

  /** Keeps the task and the last exchange, and swaps what lies between for the model's own notes, if that helps. */
  private async summarise(tools?: ChatTool[]): Promise<boolean> {
    const lastExchange = this.messages.findLastIndex(({ role }) => role === "assistant");
    const [task, ...middle] = this.messages.slice(0, Math.max(0, lastExchange));
    // Notes would be no shorter. Without this, a task that fills the window would be summarised on every turn.
    if (!task || middle.filter(({ role }) => role === "assistant").length < 2) return false;
    const room = (this.session.contextWindow * CHARACTERS_PER_TOKEN) / 2;
    const notes =
      (tools && (await this.notesInPlace([task, ...middle], tools))) ||
      (await this.notesOn(textOf(task), middle.map(flatten).join("\n\n"), room));
    if (!notes) return false;
    const rest = this.messages.slice(lastExchange);
    const kept = [...this.lasting, ...(this.pinned ? [this.pinned] : [])].filter((message) => !rest.includes(message));
    this.messages = [task, { role: "user", content: paragraphs(SUMMARY_HEADING, notes) }, ...kept, ...rest];
    log.info("Summarised the conversation to keep it within the context window.");
    return true;
  }

  /** Cuts the longest messages of this role until the role's text is halved. Not if that would save under a tenth. */
  private halve(role: ChatMessage["role"]): boolean {
    const texts = this.messages.filter((message) => message.role === role).map((message) => textOf(message).length);
    const sizeAt = (most: number) => texts.reduce((size, length) => size + Math.min(length, most), 0);
    const whole = sizeAt(Number.POSITIVE_INFINITY);
    let most = Math.max(0, ...texts);
    while (most > LEAST_CHARACTERS && sizeAt(most) > whole / 2)
      most = Math.max(LEAST_CHARACTERS, Math.floor(most * 0.8));
    if (whole - sizeAt(most) <= sizeOf(this.messages) / 10) return false;
    for (const message of this.messages.filter((one) => one.role === role && textOf(one).length > most)) {
      message.content = role === "tool" ? shortened(textOf(message), most) : clipMiddle(textOf(message), most);
    }
    return true;
  }

  /** Asks for the next reply. A request that the provider finds too long is shrunk and sent again. */
  async ask(tools: Tool[]): Promise<ChatReply> {
    const { contextWindow, priceStep = Number.POSITIVE_INFINITY, run } = this.session;
    const percent = run.config["compact-auto-at"];
    const limit = percent ? (contextWindow * percent) / 100 : Math.min(contextWindow / 2, priceStep * 0.9);
    const definitions = tools.map(({ definition }) => definition);
    if (this.tokens > limit) await this.summarise(definitions);
    for (;;) {
      try {
        const messages: ChatMessage[] = [{ role: "system", content: this.system }, ...this.messages];
        const reply = await this.complete({ messages, tools: definitions });
        const { text, toolCalls } = reply;
        if (text || toolCalls.length > 0) {
          this.messages.push({
            role: "assistant",
            content: text,
            ...(toolCalls.length > 0 && { tool_calls: toolCalls }),
          });
        }
        this.tokens = reply.inputTokens + reply.outputTokens;
        return reply;
      } catch (error) {
        // Results can be read again, so they go first, and the task goes last.
        const shrink = async () => this.halve("tool") || (await this.summarise()) || this.halve("user");
        if (!(error instanceof ContextOverflow) || !(await shrink())) throw error;
        log.info("The request overflowed the context window, so a shorter one is sent.");
      }
    }
  }
}
