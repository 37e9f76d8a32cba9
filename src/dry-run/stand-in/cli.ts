// The CLI's stand-in, for dry runs and for machines without the CLI. It keeps the plan and gives the reminders.
// test/e2e/stand-in.test.ts holds it to what the real one does.

import { once } from "node:events";
import { request } from "node:http";
import { text as readText } from "node:stream/consumers";
import type { Todo } from "../../agent/state.js";
import type { Env } from "../../config/job.js";
import { messageOf } from "../../lib/errors.js";
import type { ChatMessage, ChatTool } from "../../models/chat.js";
import { readReminders } from "./reminders.js";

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
