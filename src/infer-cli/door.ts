// The one door to the CLI. The CLI believes that it drives a model: each of its requests waits at the broker until the
// action answers it with a turn's calls, and its next request brings the results and its reminders.

import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { CallResult } from "../agent/run-calls.js";
import type { Session } from "../agent/session.js";
import type { Todo } from "../agent/state.js";
import type { AgentCommand } from "../broker/commands.js";
import { startEarly } from "../lib/async.js";
import { type ChatReply, type ChatRequest, type ToolCall, textOf } from "../models/chat.js";
import { validName } from "../models/replies.js";
import type { SpawnOptions } from "../sandbox/process.js";
import type { Tool, ToolOutcome } from "../tools/toolbox.js";
import type { CliResult } from "./cli-output.js";
import { argumentsForCli, outcomeOfCli, slimDefinition } from "./cli-tools.js";
import { type CliExit, endingOfExit, equipCli, runCli, taskFile } from "./headless.js";
import { type CliOptions, PROMPT_PLACEHOLDER } from "./settings.js";
import type { Transcript } from "./transcript.js";

/** The result's line and the next request travel apart. */
const LINE_WAIT_MS = 3000;
/** The CLI moves this message to the end of every request, which would defeat the prompt cache. */
const DATE_NOTE = /^<system-reminder>\nCurrent date: [^\n]*\n<\/system-reminder>$/;
const AFTER_A_RESULT = /<system-reminder>(?:(?!<system-reminder>)[\s\S])*<\/system-reminder>\s*$/;
/** Before the name of a call that failed in the action. The CLI knows no such tool, so it counts a failure too. */
const FAILED = "failed-";

/** The CLI lists these, but the action runs its own. */
const WORKSPACE_TOOLS = ["Bash", "Read", "Write", "Edit", "MultiEdit", "Delete", "Grep", "Tree", "WebFetch"];

interface OpenRequest {
  request: ChatRequest;
  answer(reply: ChatReply): void;
  refuse(reason: Error): void;
}

export interface DoorSetting {
  options: CliOptions;
  transcript: Transcript;
  /** Runs the commands of the CLI's own hooks. */
  bash: AgentCommand;
  onTodos(todos: Todo[]): void;
}

export class CliDoor {
  /** The tools that the CLI runs. */
  tools: Tool[] = [];
  /** What the CLI adds to the system prompt, such as the instructions of plugins. */
  instructions = "";
  private listed: string[] = [];
  private exit?: Promise<CliExit>;
  private open?: OpenRequest;
  private onRequest?: (request: OpenRequest) => void;
  private readonly awaitedResults = new Map<string, (result: CliResult) => void>();
  /** By call, how often it has succeeded. The CLI counts identical failures, and a success starts that count again. */
  private readonly successes = new Map<string, number>();
  private reminders: string[] = [];
  /** The model's reply, until the CLI has seen its turn. */
  private unseen?: ChatReply;
  /** The CLI is still looking at the turn before. */
  private catchingUp?: Promise<void>;
  private lateReminders: string[] = [];
  private sent = 0;
  private readonly spawnOptions: SpawnOptions;

  constructor(
    private readonly session: Session,
    private readonly setting: DoorSetting,
  ) {
    this.spawnOptions = equipCli(session, setting, (request) => this.hold(request));
  }

  /** Starts the CLI, and learns what it offers. */
  async start(): Promise<void> {
    const { messages, tools = [] } = await this.launch();
    this.instructions = textOf(messages[0] ?? { role: "system" }).replace(PROMPT_PLACEHOLDER, "");
    this.listed = tools.map((tool) => tool.function.name);
    this.tools = tools
      .filter((tool) => !WORKSPACE_TOOLS.includes(tool.function.name))
      .map((tool) => ({
        definition: slimDefinition(tool),
        readsOnly: false,
        run: (args) => this.runTool(tool.function.name, args),
      }));
  }

  /** False for a workspace tool that the repository's or the step's settings for the CLI switch off. */
  isSwitchedOn = ({ definition }: Tool) => this.listed.includes(definition.function.name.replace("Glob", "Grep"));

  takeReminders(): string[] {
    return this.catchingUp
      ? this.lateReminders.splice(0)
      : [...this.lateReminders.splice(0), ...this.reminders.splice(0)];
  }

  async startTurn(reply: ChatReply): Promise<void> {
    await this.catchingUp;
    this.catchingUp = undefined;
    this.lateReminders = this.reminders.splice(0);
    this.unseen = reply;
  }

  /** Shows the CLI how the turn went, in a few bytes whatever its size. After an answer the CLI ends or reminds. */
  async endTurn(results: CallResult[], answered: boolean): Promise<void> {
    if (answered) {
      this.lateReminders = [];
      return this.exchange([]);
    }
    const calls = results.flatMap(({ call, failed }) => {
      if (call.tool && this.tools.includes(call.tool)) return [];
      const key = createHash("sha256")
        .update(JSON.stringify([call.name, call.args]))
        .digest("hex");
      const successes = this.successes.get(key) ?? 0;
      if (failed) return this.callOf(FAILED + validName(call.name), { key, successes });
      this.successes.set(key, successes + 1);
      return [];
    });
    // A turn without a call would end the CLI, so it reads one line.
    const idle = () => this.callOf("Read", { file_path: taskFile(this.session.run.folders), limit: 1 + this.sent });
    if (calls.length > 0) return this.exchange(calls);
    if (!this.unseen) return;
    // The CLI sleeps through 100 ms of each turn. No default reminder is urgent here, so the model need not wait.
    if (this.session.run.config["reminders-config"]) await this.exchange([idle()]);
    else this.catchingUp = startEarly(this.exchange([idle()]));
  }

  /** Lets the CLI end by itself, so that it sends its telemetry. */
  async close(): Promise<void> {
    await Promise.allSettled([this.catchingUp]);
    const { open } = this;
    this.open = undefined;
    open?.refuse(new Error("The run is over."));
    await this.exit;
  }

  private callOf(name: string, args: object): ToolCall {
    return { id: `call-${++this.sent}`, type: "function", function: { name, arguments: JSON.stringify(args) } };
  }

  private hold(request: ChatRequest): Promise<ChatReply> {
    return new Promise((answer, refuse) => {
      if (!this.onRequest) throw new Error("The action asks the model for each turn itself.");
      this.onRequest({ request, answer, refuse });
    });
  }

  /** Waits for the CLI's next request, and takes the reminders in it. Nothing comes if the CLI has ended well. */
  private async nextRequest(mayEnd: boolean): Promise<ChatRequest | undefined> {
    const { run } = this.session;
    const arrival = new Promise<OpenRequest>((resolve) => {
      this.onRequest = resolve;
    });
    const next = await Promise.race([arrival, this.exit]);
    this.onRequest = undefined;
    if (!next || "code" in next) {
      this.exit = undefined;
      if (next && !(mayEnd && next.code === 0)) run.end(endingOfExit(next));
      run.signal.throwIfAborted();
      return undefined;
    }
    this.open = next;
    const { messages } = next.request;
    // The first two messages are the placeholders for the prompt and the task.
    const news = messages.slice(Math.max(2, messages.findLastIndex(({ role }) => role === "assistant") + 1));
    for (const message of news) {
      const text = message.role === "user" ? textOf(message) : AFTER_A_RESULT.exec(textOf(message))?.[0];
      if (text && !DATE_NOTE.test(text)) this.reminders.push(text.replace(new RegExp(`${FAILED}(?=\\w)`), ""));
    }
    return next.request;
  }

  /** The CLI ends after each answer, so a failed check starts it again. */
  private async launch(): Promise<ChatRequest> {
    const { run } = this.session;
    const { transcript, onTodos } = this.setting;
    this.exit = runCli(this.session, this.spawnOptions, {
      onTodos,
      onResult: (id, result) => this.awaitedResults.get(id)?.(result),
      onOther: (line) => transcript.addLine(line),
    }).then((exit) => {
      if (this.open) run.end(endingOfExit(exit));
      return exit;
    });
    return (await this.nextRequest(false)) as ChatRequest;
  }

  private async exchange(toolCalls: ToolCall[]): Promise<void> {
    this.session.run.signal.throwIfAborted();
    if (!this.open) await this.launch();
    const { open, unseen } = this;
    [this.open, this.unseen] = [undefined, undefined];
    const isAnswer = toolCalls.length === 0;
    const finishReason = !isAnswer ? "tool_calls" : unseen?.finishReason === "length" ? "length" : "stop";
    const { inputTokens = 0, outputTokens = 0 } = unseen ?? {};
    open?.answer({ text: isAnswer ? "Done." : "", toolCalls, finishReason, inputTokens, outputTokens });
    await this.nextRequest(isAnswer);
  }

  private async runTool(name: string, args: Record<string, unknown>): Promise<ToolOutcome> {
    const call = this.callOf(name, argumentsForCli(name, args, this.session.run.job.workspace));
    const line = new Promise<CliResult>((resolve) => this.awaitedResults.set(call.id, resolve));
    await this.exchange([call]);
    const result = await Promise.race([line, sleep(LINE_WAIT_MS, undefined, { ref: false })]);
    this.awaitedResults.delete(call.id);
    return result ? outcomeOfCli(name, result) : { failed: true, text: "Error: the call gave no result." };
  }
}
