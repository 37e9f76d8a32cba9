// The CLI's stand-in, for dry runs and for machines without the CLI. It keeps the plan and gives the reminders.
// test/e2e/stand-in.test.ts holds it to what the real one does.

import { once } from "node:events";
import { request } from "node:http";
import { text as readText } from "node:stream/consumers";
import { parse } from "yaml";
import type { Todo } from "../agent/state.js";
import type { Env } from "../config/job.js";
import { messageOf } from "../lib/errors.js";
import type { ChatMessage, ChatTool } from "../models/chat.js";

/** The action offers a workspace tool only if the CLI lists it. */
const LISTED = ["Bash", "Read", "Write", "Edit", "MultiEdit", "Delete", "Grep", "Tree", "WebFetch", "TodoWrite"];
const STATUSES = ["pending", "in_progress", "completed"];

const objectOf = (properties: object) => ({ type: "object", properties, required: Object.keys(properties) });
const TODO = objectOf({ content: { type: "string" }, status: { type: "string", enum: STATUSES } });
const PLAN = objectOf({ todos: { type: "array", items: TODO } });

/** Waits for the write, so that exiting cannot cut a line short. */
const emit = (event: object) => new Promise((written) => process.stdout.write(`${JSON.stringify(event)}\n`, written));

/** Not `fetch`, which gives up on a model that thinks for five minutes. */
async function askBroker(env: Env, path: string, body?: object): Promise<string> {
  const headers = { authorization: `Bearer ${env.INFER_GATEWAY_API_KEY}` };
  const sent = request(`${env.INFER_GATEWAY_URL}${path}`, { method: body ? "POST" : "GET", headers });
  const [response] = await once(sent.end(JSON.stringify(body)), "response");
  const reply = await readText(response);
  if (response.statusCode === 200) return reply;
  throw new Error(`API stream error: ${JSON.parse(reply).error} (status code: ${response.statusCode})`);
}

function listedTools(env: Env): ChatTool[] {
  // MultiEdit has no switch of its own.
  const switchOf = (name: string) =>
    name
      .replace("Multi", "")
      .replace(/\B[A-Z]/g, "_$&")
      .toUpperCase();
  const enabled = LISTED.filter((name) => env[`INFER_TOOLS_${switchOf(name)}_ENABLED`] !== "false");
  return enabled.map((name) => ({ type: "function", function: { name, parameters: PLAN } }));
}

const isPlan = (todos: unknown): todos is Todo[] =>
  Array.isArray(todos) && todos.every((todo) => todo.content && STATUSES.includes(todo.status));

async function headless(model: string, env: Env): Promise<void> {
  const due = readReminders(env.INFER_REMINDERS_CONFIG);
  const messages: ChatMessage[] = [
    { role: "system", content: env.INFER_PROMPTS_AGENT_SYSTEM_PROMPT },
    { role: "user" },
  ];
  const remind = (texts: string[]) =>
    messages.push(...texts.map((content) => ({ role: "user", content }) as const)) && texts.length > 0;
  const failures = new Map<string, number>();
  let [plan, stalls] = [[] as Todo[], 0];
  await askBroker(env, "/v1/models");
  await emit({ type: "info", message: "Starting new agent session", model });

  for (let turn = 1; ; turn++) {
    remind(due("pre_stream", { turn }));
    const reply = await askBroker(env, "/v1/chat/completions", { model, messages, tools: listedTools(env) });
    const [{ message, finish_reason }]: [{ message: ChatMessage; finish_reason: string }] = JSON.parse(reply).choices;
    messages.push(message);
    stalls = message.tool_calls ? 0 : stalls + 1;
    const open = plan.filter(({ status }) => status !== "completed");
    if (stalls > 0 && !remind(due("post_stream", { turn, open, stalls, cutOff: finish_reason === "length" }))) return;

    let worst = { tool: "", failures: 0 };
    for (const { id, function: call } of message.tool_calls ?? []) {
      const { todos } = JSON.parse(call.arguments);
      const planned = call.name === "TodoWrite" && isPlan(todos);
      if (planned) await emit({ type: "notification", message: "Todos updated", todos });
      if (planned) plan = todos;
      const failed = !planned && call.name !== "Read";
      const content = failed ? `Each todo needs a content, and a status of ${STATUSES.join(", ")}.` : "{}";
      await emit({ role: "tool", tool_call_id: id, content, failed });
      const count = failed ? (failures.get(call.name + call.arguments) ?? 0) + 1 : 0;
      failures.set(call.name + call.arguments, count);
      if (count > worst.failures) worst = { tool: call.name, failures: count };
    }
    if (stalls === 0) remind(due("post_tool", { turn, ...worst }));
  }
}

/** `argv` starts with the CLI's subcommand. Returns the exit code. */
export async function runStandIn(argv: string[], env: Env): Promise<number> {
  try {
    if (argv[0] !== "headless") throw new Error(`The CLI's stand-in has no \`${argv[0]}\` command.`);
    await headless(argv[argv.indexOf("-m") + 1] ?? "", env);
    return 0;
  } catch (error) {
    await emit({ type: "agent_error", message: messageOf(error) });
    return 1;
  }
}

// The bundled agent's reading of `INFER_REMINDERS_CONFIG`. It has no built-in reminders to merge with.

interface Reminder {
  text: string;
  hook?: string;
  trigger?: string;
  interval?: number;
  threshold?: number;
}

interface Moment {
  turn: number;
  open?: Todo[];
  /** Replies in a row that called no tool. */
  stalls?: number;
  cutOff?: boolean;
  tool?: string;
  /** How often in a row this very call has failed. */
  failures?: number;
}

function isDue({ trigger = "always", interval = 10, threshold = 3 }: Reminder, moment: Moment): boolean | undefined {
  const { turn, open = [], stalls = 0, cutOff, failures = 0 } = moment;
  return {
    always: true,
    once: turn === 1,
    once_after: turn === threshold,
    interval: turn % interval === 0,
    on_truncation: cutOff,
    on_stalled_todos: open.length > 0 && stalls < threshold,
    on_failure: failures > 0,
    on_repeated_failure: failures >= threshold,
  }[trigger];
}

function fill({ text }: Reminder, { open = [], tool = "", failures = 0 }: Moment): string {
  return text
    .replaceAll("{tool_name}", () => tool)
    .replaceAll("{count}", String(failures))
    .replaceAll("{todo_list}", () => open.map(({ status, content }) => `- [${status}] ${content}\n`).join(""));
}

function readReminders(yaml = "") {
  const config: { enabled?: boolean; reminders?: Reminder[] } | null = parse(yaml);
  const reminders = (config?.enabled && config.reminders) || [];
  return (hook: "pre_stream" | "post_stream" | "post_tool", moment: Moment) =>
    reminders
      .filter((reminder) => (reminder.hook ?? "pre_stream") === hook && isDue(reminder, moment))
      .map((reminder) => fill(reminder, moment));
}
