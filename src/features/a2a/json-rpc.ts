// A2A's JSON-RPC, as the agents of the Inference Gateway's development kit speak it. The addresses are on loopback, so
// this uses the plain `fetch`, which knows no proxy.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { readUpTo } from "../../lib/http.js";

export interface Card {
  description?: string;
  skills?: { name?: string }[];
}

export interface RemoteAgent {
  name: string;
  url: string;
  filesUrl: string;
  card: Card;
  /** The latest task, which the next message follows up. */
  task?: A2aTask;
}

export interface Part {
  text?: string;
  data?: unknown;
  file?: { name?: string; fileWithBytes?: string; fileWithUri?: string };
}

export interface A2aTask {
  id: string;
  contextId?: string;
  status: { state: string; message?: { parts?: Part[] } };
  history?: { role: string; parts?: Part[] }[];
  artifacts?: { name?: string; parts?: Part[] }[];
}

const MOST_MEBIBYTES = 32;
const LONGEST_POLL_MS = 1000;

export async function fetchFromAgent(url: string, init: RequestInit): Promise<Buffer> {
  const reply = await fetch(url, { ...init, redirect: "error" });
  if (!reply.ok) throw new Error(`The agent answered ${reply.status}.`);
  return readUpTo(reply.body, MOST_MEBIBYTES, "The agent's answer");
}

async function call({ url }: RemoteAgent, method: string, params: object, signal: AbortSignal): Promise<A2aTask> {
  const body = JSON.stringify({ jsonrpc: "2.0", id: randomUUID(), method, params });
  const headers = { "content-type": "application/json" };
  const { result, error } = JSON.parse(
    String(await fetchFromAgent(`${url}/a2a`, { method: "POST", headers, body, signal })),
  );
  if (!result?.status) throw new Error(`The agent gave no task. ${error?.message ?? ""}`);
  return result;
}

/** `completed`, `input-required` and so on. The wire has both that spelling and `TASK_STATE_INPUT_REQUIRED`. */
export const stateOf = ({ status }: A2aTask) =>
  status.state.toLowerCase().replace("task_state_", "").replaceAll("_", "-");

/** Sends a message and waits until the agent is done or has a question. When the signal fires, the task is cancelled. */
export async function askAgent(agent: RemoteAgent, text: string, signal: AbortSignal): Promise<A2aTask> {
  const { task: earlier } = agent;
  const message = {
    messageId: randomUUID(),
    role: "ROLE_USER",
    parts: [{ text }],
    contextId: earlier?.contextId,
    taskId: earlier && stateOf(earlier) === "input-required" ? earlier.id : undefined,
  };
  let task = await call(agent, "message/send", { message }, signal);
  try {
    for (let waitMs = 50; /^(submitted|working)$/.test(stateOf(task)); waitMs = Math.min(waitMs * 2, LONGEST_POLL_MS)) {
      await sleep(waitMs, undefined, { signal });
      task = await call(agent, "tasks/get", { id: task.id }, signal);
    }
  } catch (error) {
    // A task left running would go on spending.
    await call(agent, "tasks/cancel", { id: task.id }, AbortSignal.timeout(2000)).catch(() => {});
    throw error;
  }
  agent.task = task;
  return task;
}
