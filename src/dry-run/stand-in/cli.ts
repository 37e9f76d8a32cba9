// The bundled agent: the CLI's headless interface, for dry runs and for machines without the CLI.
// test/contract/bundled-agent.test.ts holds it to recordings of the real one.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { text as readText } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { CLI_PIN } from "../../config/inputs.js";
import type { Env } from "../../config/job.js";
import { messageOf } from "../../lib/errors.js";
import { type ChatMessage, type ToolCall, textOf } from "../../models/chat.js";
import { type DueReminders, readReminders } from "./reminders.js";
import { offeredTools, runTool, type ToolSession } from "./tools.js";

const DEFAULT_MAX_TURNS = 50;
const [DONE, FAILED, TURN_LIMIT] = [0, 1, 2];

interface Chunk {
  choices: [{ delta: ChatMessage; finish_reason: string }];
  usage: Record<"prompt_tokens" | "completion_tokens" | "total_tokens", number>;
}

/** Waits for the write, so that exiting cannot cut a long line short. */
const print = (line: string) => new Promise((written) => process.stdout.write(`${line}\n`, written));
const emit = (event: object) => print(JSON.stringify(event));
const emitTimed = (event: object) => emit({ ...event, timestamp: new Date().toISOString() });

/** Not `fetch`, which gives up on a model that thinks for five minutes. */
async function askBroker(env: Env, path: string, body?: object): Promise<string> {
  const headers = { authorization: `Bearer ${env.INFER_GATEWAY_API_KEY}` };
  const sent = request(`${env.INFER_GATEWAY_URL}${path}`, { method: body ? "POST" : "GET", headers });
  const [response] = await once(sent.end(JSON.stringify(body)), "response");
  const reply = await readText(response);
  if (response.statusCode === 200) return reply;
  throw new Error(`API stream error: ${JSON.parse(reply).error} (status code: ${response.statusCode})`);
}

class Session implements ToolSession {
  readonly stats = { requests: 0, prompt_tokens: 0, completion_tokens: 0, total_tokens: 0 };
  todos: ToolSession["todos"] = [];
  hasRead = false;
  private readonly failures = new Map<string, number>();

  constructor(
    readonly env: Env,
    private readonly model: string,
    private readonly messages: ChatMessage[],
    private readonly due: DueReminders,
  ) {}

  private remind(texts: string[]): boolean {
    for (const content of texts) this.messages.push({ role: "user", content });
    return texts.length > 0;
  }

  private async complete(): Promise<Chunk> {
    const date = `<system-reminder>\nCurrent date: ${new Date().toDateString()}\n</system-reminder>`;
    const messages = [...this.messages, { role: "user", content: date }];
    const body = { model: this.model, messages, tools: offeredTools(this.env), stream: true };
    const stream = await askBroker(this.env, "/v1/chat/completions?provider=broker", body);
    // The broker sends each reply as one event.
    const chunk: Chunk = JSON.parse(stream.slice("data: ".length, stream.indexOf("\n")));
    this.stats.requests++;
    for (const [name, tokens] of Object.entries(chunk.usage)) this.stats[name as keyof Chunk["usage"]] += tokens;
    return chunk;
  }

  private async runCalls(calls: ToolCall[]): Promise<void> {
    const results = await Promise.all(calls.map((call) => runTool(call, this)));
    if (results.some(({ tool_name, success }) => tool_name === "TodoWrite" && success)) {
      await emit({ type: "notification", message: "Todos updated", todos: this.todos });
    }
    for (const { error, rejected, ...result } of results) {
      const { tool_name, tool_call_id, success, duration } = result;
      const content = success ? JSON.stringify(result) : error;
      const tool_execution = { tool_name, success, rejected, error, duration: `${duration / 1e6}ms` };
      await emitTimed({ role: "tool", tool_call_id, content, failed: !success, tool_execution });
      const attempt = JSON.stringify([tool_name, result.arguments]);
      const failures = success ? 0 : (this.failures.get(attempt) ?? 0) + 1;
      this.failures.set(attempt, failures);
      const reminders = this.due("post_tool", { turn: this.stats.requests, tool: tool_name, failures });
      this.messages.push({ role: "tool", tool_call_id, content: [content, ...reminders].join("\n\n") });
    }
  }

  async work(): Promise<number> {
    const maxTurns = Number(this.env.INFER_AGENT_MAX_TURNS) || DEFAULT_MAX_TURNS;
    // A reply that a reminder follows is printed together with the next one.
    let [said, stalls] = ["", 0];
    for (let turn = 1; turn <= maxTurns; turn++) {
      this.remind(this.due("pre_stream", { turn }));
      const { choices, usage } = await this.complete();
      const [{ delta, finish_reason }] = choices;
      const calls = delta.tool_calls?.map(({ id, type, function: called }) => ({ id, type, function: called }));
      this.messages.push({ ...delta, tool_calls: calls });
      said += textOf(delta);
      stalls = calls ? 0 : stalls + 1;
      const open = this.todos.filter(({ status }) => status !== "completed");
      const cutOff = finish_reason === "length";
      if (!calls && this.remind(this.due("post_stream", { turn, open, stalls, cutOff }))) continue;
      if (said || calls) await emitTimed({ role: "assistant", content: said, token_usage: usage, tool_calls: calls });
      if (!calls) return DONE;
      said = "";
      await this.runCalls(calls);
    }
    return TURN_LIMIT;
  }
}

async function headless(argv: string[], env: Env): Promise<number> {
  const { values, positionals } = parseArgs({
    args: argv,
    allowPositionals: true,
    options: {
      model: { type: "string", short: "m", default: "" },
      files: { type: "string", short: "f", multiple: true, default: [] },
      "no-save": { type: "boolean" },
    },
  });
  const { model, files } = values;
  const attached = files.map((file) => `File: ${file}\n\`\`\`${file}\n${readFileSync(file, "utf8")}\n\`\`\`\n`);
  const messages: ChatMessage[] = [
    { role: "system", content: env.INFER_PROMPTS_AGENT_SYSTEM_PROMPT },
    { role: "user", content: [...positionals, ...attached].join("\n\n") },
  ];
  const session = new Session(env, model, messages, readReminders(env.INFER_REMINDERS_CONFIG));
  try {
    const listed: { data: { id: string }[] } = JSON.parse(await askBroker(env, "/v1/models"));
    if (!listed.data.some(({ id }) => id === model)) throw new Error(`The broker does not serve ${model}.`);
    await emitTimed({ type: "info", message: "Starting new agent session", model, session_id: randomUUID() });
    return await session.work();
  } catch (error) {
    await emit({ type: "agent_error", message: messageOf(error) });
    return FAILED;
  } finally {
    const { stats } = session;
    if (stats.requests > 0) await emit({ type: "session_stats", message: "Session complete", model, ...stats });
  }
}

/** `argv` starts with the CLI's subcommand. Returns the exit code. */
export async function runStandIn([command, ...rest]: string[], env: Env): Promise<number> {
  try {
    if (command === "headless") return await headless(rest, env);
    if (command !== "version") throw new Error(`The bundled agent has no \`${command}\` command.`);
    await print(`infer ${CLI_PIN}`);
    return DONE;
  } catch (error) {
    process.stderr.write(`${messageOf(error)}\n`);
    return FAILED;
  }
}
