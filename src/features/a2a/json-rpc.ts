// A2A's JSON-RPC: version 1.0, and the dialect of older agents of the Inference Gateway's development kit. That has
// 0.3's methods with 1.0's messages, which the protocol's own SDK does not speak. The addresses are on loopback, so this
// uses the plain `fetch`, which knows no proxy.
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
  /** It turned out not to know the methods of 1.0. */
  isOlder?: boolean;
}

export interface Part {
  text?: string;
  data?: unknown;
  /** Version 1.0 has a file's three fields here, and the older dialect has them in `file`. */
  filename?: string;
  raw?: string;
  url?: string;
  file?: { name?: string; fileWithBytes?: string; fileWithUri?: string };
}

export const fileIn = ({ file, filename, raw, url }: Part): Part["file"] =>
  raw || url ? { name: filename, fileWithBytes: raw, fileWithUri: url } : file;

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

const OLDER_METHODS = { SendMessage: "message/send", GetTask: "tasks/get", CancelTask: "tasks/cancel" };
const METHOD_NOT_FOUND = -32601;

async function call(
  agent: RemoteAgent,
  name: keyof typeof OLDER_METHODS,
  params: object,
  signal: AbortSignal,
): Promise<A2aTask> {
  const { url, isOlder } = agent;
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: randomUUID(),
    method: isOlder ? OLDER_METHODS[name] : name,
    params,
  });
  const headers = { "content-type": "application/json", ...(!isOlder && { "a2a-version": "1.0" }) };
  const { result, error } = JSON.parse(
    String(await fetchFromAgent(`${url}/a2a`, { method: "POST", headers, body, signal })),
  );
  if (error?.code === METHOD_NOT_FOUND && !isOlder && !agent.task && name === "SendMessage") {
    agent.isOlder = true;
    return call(agent, name, { ...params, configuration: undefined }, signal);
  }
  // An agent may answer at once, without a task.
  const { message, task = result } = result ?? {};
  if (message) return { id: "", contextId: message.contextId, status: { state: "completed", message } };
  if (!task?.status) throw new Error(`The agent gave no task. ${error?.message ?? ""}`);
  return task;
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
  // A call that waited would give no id by which to cancel.
  const configuration = agent.isOlder ? undefined : { returnImmediately: true };
  let task = await call(agent, "SendMessage", { message, configuration }, signal);
  try {
    for (let waitMs = 50; /^(submitted|working)$/.test(stateOf(task)); waitMs = Math.min(waitMs * 2, LONGEST_POLL_MS)) {
      await sleep(waitMs, undefined, { signal });
      task = await call(agent, "GetTask", { id: task.id }, signal);
    }
  } catch (error) {
    // A task left running would go on spending.
    await call(agent, "CancelTask", { id: task.id }, AbortSignal.timeout(2000)).catch(() => {});
    throw error;
  }
  agent.task = task;
  return task;
}
