import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { AgentExtras } from "../../agent/session.js";
import { chatRoutes } from "../../broker/chat-routes.js";
import { type AgentCommand, commandDeadlineMs, relayed } from "../../broker/commands.js";
import { guarded } from "../../broker/server.js";
import { messageOf } from "../../lib/errors.js";
import { duration, oneLine } from "../../lib/format.js";
import { log } from "../../lib/log.js";
import { code } from "../../lib/markdown.js";
import type { Feature, RunContext, Session } from "../../run/context.js";
import { goOnWithout } from "../../run/journal.js";
import { trackedHost } from "../../sandbox/host.js";
import { programOutput } from "../../sandbox/process.js";
import { bridgeAddress, containersOf, dockerOn, startContainer } from "./containers.js";
import { type A2aTask, askAgent, fetchFromAgent, type Part, type RemoteAgent, stateOf } from "./json-rpc.js";

/** Exists while containers may, so that post removes them after a kill. */
const markerOf = ({ folders }: RunContext) => join(folders.private, "containers");

/** Containers cannot reach loopback. This listener has a token of its own, and serves only the run's model, metered. */
async function serveModel({ models, journal }: Session, address: string) {
  const { model } = journal.state;
  const token = randomBytes(24).toString("hex");
  log.mask(token);
  const server = createServer(guarded(token, chatRoutes({ models, allowed: [model] }))).listen(0, address);
  await once(server, "listening").catch((error) => {
    throw new Error(`The action cannot listen on Docker's bridge, so the engine must run on the runner: ${error}`);
  });
  return {
    env: {
      A2A_AGENT_CLIENT_BASE_URL: `http://${address}:${(server.address() as AddressInfo).port}/v1`,
      A2A_AGENT_CLIENT_API_KEY: token,
      // An agent drops the first segment of its model's name.
      A2A_AGENT_CLIENT_PROVIDER: "broker",
      A2A_AGENT_CLIENT_MODEL: `broker/${model}`,
      // The broker answers in one piece, and retries by itself.
      A2A_AGENT_CLIENT_TIMEOUT: "30m",
      A2A_AGENT_CLIENT_MAX_RETRIES: "0",
    },
    async stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

async function startAgents(workplace: Session): Promise<AgentExtras> {
  const { folders, journal, signal } = workplace;
  const programs = await trackedHost(folders, "docker");
  // A pull can take minutes.
  signal.addEventListener("abort", programs.sweep);
  const docker = dockerOn(workplace, programs);
  const { env, stop } = await serveModel(workplace, await bridgeAddress(docker));
  writeFileSync(markerOf(workplace), "");
  const attempts = containersOf(workplace).map((container) =>
    startContainer(docker, container, env, signal).catch((error) => {
      if (!signal.aborted) goOnWithout(journal, `The agent ${code(container.agent)} is not available`, error);
      return [];
    }),
  );
  const agents = (await Promise.all(attempts)).flat();
  if (agents.length === 0) return { stop };
  log.info(`Ready: ${agents.map(({ name }) => name).join(", ")}.`);
  const commands = { a2a: relayed(a2aCommand(workplace, agents)) };
  return { commands, allow: ["a2a"], prompt: agentsPrompt(agents), stop };
}

export const feature: Feature = {
  start: (workplace) =>
    startAgents(workplace).catch((error) => {
      goOnWithout(workplace.journal, "`agents` were not started", error);
      return {};
    }),

  async finish(run) {
    if (!existsSync(markerOf(run))) return;
    // A `docker run` that is still pulling would start its container after the removal.
    await trackedHost(run.folders, "docker");
    try {
      await dockerOn(run)(["rm", "--force", "--volumes", ...containersOf(run).map(({ name }) => name)]);
    } catch (error) {
      // Older clients fail on a container that was never created, but still remove the others.
      if (!/no such container/i.test(messageOf(error))) return log.warning(`docker rm failed: ${messageOf(error)}`);
    }
    rmSync(markerOf(run));
  },
};

// The `a2a` command. The CLI's own A2A tools would reach any URL that the model names, and answer only turns later.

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

function answerOf({ status, history = [], artifacts = [] }: A2aTask): string[] {
  const lastSaid = history.findLast(({ role }) => /agent/i.test(role));
  return [textIn(status.message?.parts) || textIn(lastSaid?.parts), ...artifacts.map(({ parts }) => textIn(parts))];
}

/** Saves a file among the run's artifacts. That folder is the agent's, so the writing happens in the sandbox. */
async function save(workplace: Session, agent: RemoteAgent, file: NonNullable<Part["file"]>, signal: AbortSignal) {
  const { sandbox, spawnOptions: place, folders } = workplace;
  // Only the path counts: the container does not know its published port, and may not send us anywhere else.
  const { pathname } = new URL(file.fileWithUri ?? "", agent.filesUrl);
  const input = file.fileWithBytes
    ? Buffer.from(file.fileWithBytes, "base64")
    : await fetchFromAgent(agent.filesUrl + pathname.replace(/^\/?/, "/"), { signal });
  const name = (file.name || pathname).split("/").at(-1) || "file";
  const path = join(folders.artifacts, `${agent.name}-${name.replace(/[^\w.-]/g, "_").slice(-100)}`);
  await programOutput(sandbox, ["sh", "-c", 'cat > "$0"', path], { ...place, input });
  return `Saved to ${path}`;
}

export function a2aCommand(workplace: Session, agents: RemoteAgent[]): AgentCommand {
  return async ([name, ...words], input) => {
    const agent = agents.find((candidate) => candidate.name === name);
    const message = (words.join(" ") || input).trim();
    if (!agent || !message) return { code: 2, output: agentsPrompt(agents) };
    const limitMs = commandDeadlineMs(workplace.config);
    const deadline = AbortSignal.timeout(limitMs);
    const signal = AbortSignal.any([workplace.signal, deadline]);
    const task = await askAgent(agent, message, signal).catch((error) => {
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
