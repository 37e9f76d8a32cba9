import { setTimeout as sleep } from "node:timers/promises";
import type { Env } from "../../config/job.js";
import { clipStart, duration } from "../../lib/format.js";
import { redact } from "../../lib/redact.js";
import type { RunContext } from "../../run/context.js";
import { hostProgramsFile } from "../../sandbox/folders.js";
import { host } from "../../sandbox/host.js";
import { runProgram } from "../../sandbox/process.js";
import { tracked } from "../../sandbox/process-tree.js";
import { type Card, fetchFromAgent, type RemoteAgent } from "./json-rpc.js";

const REGISTRY = "ghcr.io/inference-gateway";
const READY_MS = 60_000;
const POLL_MS = 200;

/** Where the CLI expects every agent image to serve A2A, and its files. */
const PORTS = { a2a: 8080, files: 8081 };

type Container = ReturnType<typeof containersOf>[number];

/** One for each agent that `agents` names, as `name`, `name:tag` or `name=image`. The last entry for a name counts. */
export function containersOf({ config, journal }: RunContext) {
  const containers = config.agents.map((entry) => {
    const [, agent = "", tag = "latest", image = `${REGISTRY}/${agent}:${tag}`] =
      /^([^:=]+)(?::(.+)|=(.+))?$/.exec(entry) ?? [];
    return [agent, { agent, image, name: `infer-${journal.key}-${agent}` }] as const;
  });
  return [...new Map(containers).values()];
}

export type Docker = (args: string[], env?: Env) => Promise<string>;

export const dockerOn =
  ({ folders }: RunContext, signal?: AbortSignal): Docker =>
  async (args, env = {}) => {
    const launcher = tracked(host, hostProgramsFile(folders));
    const result = await runProgram(launcher, ["docker", ...args], { cwd: folders.private, env, signal });
    if (result.code === 0) return (args[0] === "logs" ? result.stdout + result.stderr : result.stdout).trim();
    const lastWords = clipStart(redact(result.stderr).trim(), 280);
    throw new Error(result.code === 127 ? "The runner has no Docker." : lastWords);
  };

/** The runner's own address on the network that containers join. */
export const bridgeAddress = (docker: Docker) =>
  docker(["network", "inspect", "bridge", "--format", "{{(index .IPAM.Config 0).Gateway}}"]);

async function awaitCard(docker: Docker, name: string, url: string, signal: AbortSignal): Promise<Card> {
  for (const deadline = Date.now() + READY_MS; Date.now() < deadline; await sleep(POLL_MS, undefined, { signal })) {
    const init = { signal: AbortSignal.timeout(5000) };
    const card = await fetchFromAgent(`${url}/.well-known/agent-card.json`, init).catch(() => undefined);
    if (card) return JSON.parse(card.toString());
    const running = await docker(["inspect", "--format", "{{.State.Running}}", name]);
    if (running !== "true") throw new Error("Its container stopped.");
  }
  throw new Error(`It served no agent card on port ${PORTS.a2a} within ${duration(READY_MS)}.`);
}

/** The container gets no mount and none of the job's variables, and its ports are open to the runner alone. */
export async function startContainer(
  docker: Docker,
  { agent, name, image }: Container,
  modelEnv: Env,
  signal: AbortSignal,
): Promise<RemoteAgent> {
  const env = {
    ...modelEnv,
    A2A_AGENT_CLIENT_TOOLS_CREATE_ARTIFACT: "true",
    A2A_ARTIFACTS_ENABLED: "true",
    A2A_ARTIFACTS_SERVER_HOST: "0.0.0.0",
    A2A_ARTIFACTS_SERVER_PORT: String(PORTS.files),
    A2A_QUEUE_CLEANUP_INTERVAL: "500s",
  };
  const published = Object.values(PORTS).flatMap((port) => ["--publish", `127.0.0.1::${port}`]);
  // By name only, which keeps the token out of the process list.
  const variables = Object.keys(env).flatMap((variable) => ["--env", variable]);
  await docker(["run", "--detach", "--name", name, ...published, ...variables, image], env);
  const urlOf = async (port: number) => `http://${(await docker(["port", name, `${port}/tcp`])).split("\n")[0]}`;
  try {
    const url = await urlOf(PORTS.a2a);
    const filesUrl = await urlOf(PORTS.files);
    return { name: agent, url, filesUrl, card: await awaitCard(docker, name, url, signal) };
  } catch (error) {
    const printed = clipStart(redact(await docker(["logs", "--tail", "20", name])), 200);
    throw new Error(`${(error as Error).message} ${printed}`);
  }
}
