import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Feature, Run, Workplace } from "../../edges/feature.js";
import { log } from "../../edges/log.js";
import { goOnWithout } from "../../edges/setback.js";
import { trackedHost } from "../../edges/tracked.js";
import { code } from "../../text/markdown.js";
import type { Addition } from "../../values/addition.js";
import { messageOf } from "../../values/error.js";
import { chatRoutes } from "../chat-routes.js";
import { relayed } from "../relayed.js";
import { guarded } from "../server.js";
import { a2aCommand, agentsPrompt } from "./command.js";
import { bridgeAddress, containersOf, dockerOn, startContainer } from "./containers.js";

/** Exists while containers may, so that post removes them after a kill. */
const markerOf = ({ folders }: Run) => join(folders.private, "containers");

/** Containers cannot reach loopback. This listener has a token of its own, and serves only the run's model, metered. */
async function serveModel({ models, journal }: Workplace, address: string) {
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

async function startAgents(workplace: Workplace): Promise<Addition> {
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
