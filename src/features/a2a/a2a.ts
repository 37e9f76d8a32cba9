import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { AgentExtras, Session } from "../../agent/session.js";
import { type AgentCommand, commandDeadlineMs, relayed } from "../../broker/commands.js";
import { randomToken, serve } from "../../broker/server.js";
import { chatRoutes, gatewayName } from "../../infer-cli/gateway.js";
import { messageOf } from "../../lib/errors.js";
import { duration, oneLine } from "../../lib/format.js";
import { log } from "../../lib/log.js";
import { code } from "../../lib/markdown.js";
import type { RunContext } from "../../run/context.js";
import { programOutput } from "../../sandbox/process.js";
import { bridgeAddress, containersOf, dockerOn, startContainer } from "./containers.js";
import { type A2aTask, askAgent, fetchFromAgent, fileIn, type Part, type RemoteAgent, stateOf } from "./json-rpc.js";

/** Exists while containers may, so that post removes them after a kill. */
const markerOf = ({ folders }: RunContext) => join(folders.private, "containers");

/** Containers cannot reach loopback. This listener has a token of its own, and serves only the run's model, metered. */
async function serveModel({ models, run: { journal } }: Session, address: string) {
  const { model } = journal.run;
  const token = randomToken();
  log.mask(token);
  const { port, stop } = await serve({ host: address }, token, chatRoutes({ models, allowed: [model] })).catch(
    (error) => {
      throw new Error(`The action cannot listen on Docker's bridge, so the engine must run on the runner: ${error}`);
    },
  );
  return {
    env: {
      A2A_AGENT_CLIENT_BASE_URL: `http://${address}:${port}/v1`,
      A2A_AGENT_CLIENT_API_KEY: token,
      // An agent drops the first segment of its model's name.
      A2A_AGENT_CLIENT_PROVIDER: "broker",
      A2A_AGENT_CLIENT_MODEL: gatewayName(model),
      // The broker answers in one piece, and retries by itself.
      A2A_AGENT_CLIENT_TIMEOUT: "30m",
      A2A_AGENT_CLIENT_MAX_RETRIES: "0",
    },
    stop,
  };
}

async function startAgents(session: Session): Promise<AgentExtras> {
  const { journal, signal } = session.run;
  // A pull can take minutes, so the end of the run ends it.
  const docker = dockerOn(session.run, signal);
  const { env, stop } = await serveModel(session, await bridgeAddress(docker));
  writeFileSync(markerOf(session.run), "");
  const attempts = containersOf(session.run).map((container) =>
    startContainer(docker, container, env, signal).catch((error) => {
      if (!signal.aborted) journal.noteFailure(`The agent ${code(container.agent)} is not available`, error);
      return [];
    }),
  );
  const agents = (await Promise.all(attempts)).flat();
  if (agents.length === 0) return { stop };
  log.info(`Ready: ${agents.map(({ name }) => name).join(", ")}.`);
  const commands = { a2a: relayed(a2aCommand(session, agents)) };
  return { commands, allow: ["a2a"], prompt: agentsPrompt(agents), stop };
}

export const startA2aAgents = (session: Session): Promise<AgentExtras> =>
  startAgents(session).catch((error) => {
    session.run.journal.noteFailure("`agents` were not started", error);
    return {};
  });

export async function removeContainers(run: RunContext): Promise<void> {
  if (!existsSync(markerOf(run))) return;
  try {
    await dockerOn(run)(["rm", "--force", "--volumes", ...containersOf(run).map(({ name }) => name)]);
  } catch (error) {
    // Older clients fail on a container that was never created, but still remove the others.
    if (!/no such container/i.test(messageOf(error))) return log.warning(`docker rm failed: ${messageOf(error)}`);
  }
  rmSync(markerOf(run));
}

// The `a2a` command. The CLI's own A2A tools would reach any URL that the model names, and answer only turns later.

const MOST_FILES = 20;

function agentsPrompt(agents: RemoteAgent[]): string {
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

function answerOf({ status, history = [], artifacts = [] }: A2aTask): string[] {
  const lastSaid = history.findLast(({ role }) => /agent/i.test(role));
  return [textIn(status.message?.parts) || textIn(lastSaid?.parts), ...artifacts.map(({ parts }) => textIn(parts))];
}

/** Saves a file among the run's artifacts. That folder is the agent's, so the writing happens in the sandbox. */
async function save(session: Session, agent: RemoteAgent, file: NonNullable<Part["file"]>, signal: AbortSignal) {
  const { sandbox, spawnOptions } = session.workspace;
  const { folders } = session.run;
  // Only the path counts: the container does not know its published port, and may not send us anywhere else.
  const { pathname } = new URL(file.fileWithUri ?? "", agent.filesUrl);
  const input = file.fileWithBytes
    ? Buffer.from(file.fileWithBytes, "base64")
    : await fetchFromAgent(agent.filesUrl + pathname.replace(/^\/?/, "/"), { signal });
  const name = (file.name || pathname).split("/").at(-1) || "file";
  const path = join(folders.artifacts, `${agent.name}-${name.replace(/[^\w.-]/g, "_").slice(-100)}`);
  await programOutput(sandbox, ["sh", "-c", 'cat > "$0"', path], { ...spawnOptions, input });
  return `Saved to ${path}`;
}

function a2aCommand(session: Session, agents: RemoteAgent[]): AgentCommand {
  return async ([name, ...words], input) => {
    const agent = agents.find((candidate) => candidate.name === name);
    const message = (words.join(" ") || input).trim();
    if (!agent || !message) return { code: 2, output: agentsPrompt(agents) };
    const limitMs = commandDeadlineMs(session.run.config);
    const deadline = AbortSignal.timeout(limitMs);
    const signal = AbortSignal.any([session.run.signal, deadline]);
    const task = await askAgent(agent, message, signal).catch((error) => {
      throw deadline.aborted ? new Error(`${name} gave no answer in ${duration(limitMs)}.`) : error;
    });
    const files = (task.artifacts ?? []).flatMap(({ parts = [] }) => parts.flatMap((part) => fileIn(part) ?? []));
    const lines = answerOf(task);
    for (const file of files.slice(0, MOST_FILES)) {
      lines.push(await save(session, agent, file, signal).catch((error) => `${file.name}: ${messageOf(error)}`));
    }
    const state = stateOf(task);
    if (state !== "completed") lines.unshift(`The task's state: ${state}`);
    return { code: /^(completed|input-required)$/.test(state) ? 0 : 1, output: lines.filter(Boolean).join("\n") };
  };
}
