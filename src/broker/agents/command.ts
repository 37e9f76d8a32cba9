// The `a2a` command. The CLI's own A2A tools would reach any URL that the model names, and answer only turns later.
import { join } from "node:path";
import type { Workplace } from "../../edges/feature.js";
import { output } from "../../edges/process.js";
import { duration, oneLine } from "../../text/format.js";
import type { AgentCommand } from "../../values/addition.js";
import { messageOf } from "../../values/error.js";
import { commandDeadlineMs } from "../relayed.js";
import { ask, download, type Part, type RemoteAgent, stateOf, type Task } from "./client.js";

const MOST_FILES = 20;

export function agentsPrompt(agents: RemoteAgent[]): string {
  const lines = agents.map(({ name, card }) => {
    const skills = card.skills?.map((skill) => skill.name).join(", ");
    return `- ${name}: ${oneLine(`${card.description ?? ""}${skills ? ` Skills: ${skills}` : ""}`, 600)}`;
  });
  const usage =
    "`a2a AGENT 'MESSAGE'` gives another agent a task and waits for its answer. It remembers your earlier messages, but cannot see the checkout. The agents:";
  return [usage, ...lines].join("\n");
}

const textIn = (parts: Part[] = []) =>
  parts.flatMap(({ text, data }) => text || (data ? JSON.stringify(data) : [])).join("\n");

function answerOf({ status, history = [], artifacts = [] }: Task): string[] {
  const lastSaid = history.findLast(({ role }) => /agent/i.test(role));
  return [textIn(status.message?.parts) || textIn(lastSaid?.parts), ...artifacts.map(({ parts }) => textIn(parts))];
}

/** Saves a file among the run's artifacts. That folder is the agent's, so the writing happens in the sandbox. */
async function save(workplace: Workplace, agent: RemoteAgent, file: NonNullable<Part["file"]>, signal: AbortSignal) {
  const { sandbox, place, folders } = workplace;
  // Only the path counts: the container does not know its published port, and may not send us anywhere else.
  const { pathname } = new URL(file.fileWithUri ?? "", agent.filesUrl);
  const input = file.fileWithBytes
    ? Buffer.from(file.fileWithBytes, "base64")
    : await download(agent.filesUrl + pathname.replace(/^\/?/, "/"), { signal });
  const name = (file.name || pathname).split("/").at(-1) || "file";
  const path = join(folders.artifacts, `${agent.name}-${name.replace(/[^\w.-]/g, "_").slice(-100)}`);
  await output(sandbox, ["sh", "-c", 'cat > "$0"', path], { ...place, input });
  return `Saved to ${path}`;
}

export function a2aCommand(workplace: Workplace, agents: RemoteAgent[]): AgentCommand {
  return async ([name, ...words], input) => {
    const agent = agents.find((candidate) => candidate.name === name);
    const message = (words.join(" ") || input).trim();
    if (!agent || !message) return { code: 2, output: agentsPrompt(agents) };
    const limitMs = commandDeadlineMs(workplace.config);
    const deadline = AbortSignal.timeout(limitMs);
    const signal = AbortSignal.any([workplace.signal, deadline]);
    const task = await ask(agent, message, signal).catch((error) => {
      throw deadline.aborted ? new Error(`${name} gave no answer in ${duration(limitMs)}.`) : error;
    });
    const files = (task.artifacts ?? []).flatMap(({ parts = [] }) => parts.flatMap(({ file }) => file ?? []));
    const lines = answerOf(task);
    for (const file of files.slice(0, MOST_FILES)) {
      lines.push(await save(workplace, agent, file, signal).catch((error) => `${file.name}: ${messageOf(error)}`));
    }
    const state = stateOf(task);
    if (state !== "completed") lines.unshift(`The task's state: ${state}`);
    return { code: /^(completed|input-required)$/.test(state) ? 0 : 1, output: lines.filter(Boolean).join("\n") };
  };
}
