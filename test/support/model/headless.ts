// Plays scripts to a program with the CLI's headless interface, and records what it prints and asks.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { text } from "node:stream/consumers";
import { startBroker } from "../../../src/broker/server.js";
import { readConfig } from "../../../src/config/config.js";
import { chatRoutes } from "../../../src/infer-cli/gateway.js";
import { cliVariables } from "../../../src/infer-cli/settings.js";
import { slimTool } from "../../../src/infer-cli/tool-calls.js";
import type { Models } from "../../../src/models/chat.js";
import { type ChatReply, type ChatRequest, textOf } from "../../../src/models/chat.js";
import { createFolders } from "../../../src/sandbox/folders.js";
import { buildAllowList } from "../../../src/tools/allow-list.js";
import type { Answer, Json } from "./script.js";

export interface Session {
  /** When it runs out, the broker refuses, as it does at a cap. */
  script: Answer[];
  files?: Record<string, string>;
  env?: Record<string, string>;
  readOnly?: boolean;
}

function replyFor({ text = "", calls = [], finish }: Answer, turn: number): ChatReply {
  const toolCalls = calls.map(({ name, args }, index) => ({
    id: `call_${turn}_${index}`,
    type: "function" as const,
    function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
  }));
  const finishReason = finish === "length" ? "length" : calls.length ? "tool_calls" : "stop";
  return { text, toolCalls, finishReason, inputTokens: 100 * turn, outputTokens: 10 };
}

/** What the action takes from a request: the news, and any reminder at the end of a tool's result. */
function newsIn({ messages }: ChatRequest) {
  return messages
    .slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)
    .map((message) => ({ role: message.role, id: message.tool_call_id, text: textOf(message) }))
    .map((news) => (news.id ? { ...news, text: /<system-reminder>.*$/s.exec(news.text)?.[0] } : news));
}

const VARYING = ["timestamp", "duration", "session_id", "cost"];

const steady = (json: string): Json =>
  JSON.parse(json, (key, value) => {
    if (VARYING.includes(key)) return undefined;
    return key === "content" && String(value).startsWith('{"tool_name"') ? steady(value) : value;
  });

const filesIn = (folder: string) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
      .filter((path) => !path.startsWith(".infer/"))
      .sort()
      .map((path) => [path, readFileSync(join(folder, path), "utf8")]),
  );

/** Runs `command` with the action's own settings and broker. Times, ids and this machine's paths are left out. */
export async function record([program = "", ...args]: string[], { script, files = {}, env, readOnly }: Session) {
  const root = mkdtempSync(join(realpathSync(tmpdir()), "headless-"));
  const folders = createFolders(root);
  const workspace = join(root, "workspace");
  mkdirSync(workspace);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(workspace, path)), { recursive: true });
    writeFileSync(join(workspace, path), content);
  }
  const task = join(root, "task.md");
  writeFileSync(task, "Fix it.\nThen say so.");

  const requests: ChatRequest[] = [];
  const turn = async (request: ChatRequest) => {
    const answer = script[requests.push(request) - 1];
    if (!answer) throw new Error("The script is over.");
    return replyFor(answer, requests.length);
  };
  const broker = await startBroker();
  Object.assign(broker.routes, chatRoutes({ models: {} as Models, allowed: ["openai/m"], turn }));
  try {
    const { config } = readConfig({ INPUT_MODEL: "openai/m" });
    const list = await buildAllowList(config, {}, { writable: !readOnly, fork: false, threadless: false, added: [] });
    const variables = cliVariables({ config, jobEnv: {}, folders, broker, list, options: {} });
    const argv = [...args, "headless", "-m", "broker/openai/m", "--no-save", "-f", task, "--", "Do this."];
    const child = spawn(program, argv, { cwd: workspace, env: { PATH: process.env.PATH, ...variables, ...env } });
    child.stdin.end();
    const [printed, , [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    const recording = JSON.stringify({
      code,
      lines: printed.split("\n").filter(Boolean).map(steady),
      tools: requests[0]?.tools?.map(slimTool).map(({ function: { name, parameters } }) => ({ name, parameters })),
      news: requests.map(newsIn),
      files: filesIn(workspace),
    });
    return JSON.parse(recording.replaceAll(root, "").replace(/(?<=Current date: )[^\\]*/g, "today"));
  } finally {
    await broker.stop();
    rmSync(root, { recursive: true, force: true });
  }
}
