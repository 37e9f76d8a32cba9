// The optional parts of a run. One that is off costs nothing, as its libraries are loaded only here.

import { existsSync } from "node:fs";
import type { AgentExtras, Session } from "../agent/session.js";
import type { Env } from "../config/job.js";
import type { RunStatus } from "../github/record.js";
import type { Thread } from "../github/thread.js";
import { repositorySkillsFolder } from "../infer-cli/home.js";
import { messageOf } from "../lib/errors.js";
import { log, timed } from "../lib/log.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import { removeContainers, startA2aAgents } from "./a2a/a2a.js";
import { installPackages } from "./apt.js";
import { offerArtifacts } from "./artifacts.js";
import { startImages } from "./images.js";
import { saveMemory, startMemory } from "./memory/memory.js";
import { asksForDemo, prepareRecording } from "./recording/recording.js";
import { exportTelemetry, startTelemetry } from "./telemetry/telemetry.js";

/** What a feature has made ready before the sandbox opens, and how it starts in there. */
export interface Feature {
  /** Folders to put first on the agent's PATH. */
  path?: string[];
  /** Variables for every command. */
  env?: Env;
  start?(session: Session): Promise<AgentExtras>;
}

type NamedFeature = Feature & { name: string };

const inGroup = <T>(name: string, work: () => Promise<T>) => timed(name, () => log.group(`Set up ${name}`, work));

/** Whether a feature brings programs or sockets that the sandbox must know of when it opens. */
export const changesRunner = ({ config, task }: RunContext) =>
  Boolean(
    config.apt.length ||
      config.languages.length ||
      config["mcp-config"] ||
      (config["record-demo"] && asksForDemo(task)),
  );

/** Installs and copies what the run's features need, while the checkout is still as earlier steps left it. */
export function prepareFeatures(run: PlannedRun, thread: Thread, cli: Promise<string>): Promise<NamedFeature[]> {
  const { config, task, folders } = run;
  const hasSkills = config.skills.length + config.plugins.length > 0 || config["skills-discovery"];
  const wanted: [name: string, on: unknown, Feature | (() => Promise<Feature>)][] = [
    ["images", true, { start: startImages }],
    ["artifacts", config["upload-artifacts"], { start: offerArtifacts }],
    ["apt", config.apt.length, () => installPackages(run, config.apt).then(() => ({}))],
    [
      "languages",
      config.languages.length,
      async () => (await import("./languages/languages.js")).installLanguages(run),
    ],
    [
      "skills",
      hasSkills || existsSync(repositorySkillsFolder(folders)),
      async () => (await import("./skills.js")).prepareSkills(run, thread, await cli),
    ],
    ["agents", config.agents.length, { start: startA2aAgents }],
    ["memory", config["memory-repo"], { start: startMemory }],
    ["MCP", config["mcp-config"], async () => (await import("./mcp/mcp.js")).prepareMcp(run, thread)],
    ["demo", config["record-demo"] && asksForDemo(task), () => prepareRecording(run)],
    ["telemetry", config["otel-exporter-otlp-endpoint"], { start: startTelemetry }],
  ];
  return Promise.all(
    wanted
      .filter(([, on]) => on)
      .map(async ([name, , feature]) => ({
        name,
        ...(typeof feature === "function" ? await inGroup(name, feature) : feature),
      })),
  );
}

/** Each tear-down goes in `stops` at once, since another feature may still fail. */
export function startFeatures(features: NamedFeature[], session: Session, stops: (() => Promise<void>)[]) {
  return Promise.all(
    features.map(async ({ name, start }) => {
      const extras = start ? await inGroup(name, () => start(session)) : {};
      if (extras.stop) stops.push(extras.stop);
      return extras;
    }),
  );
}

/** What is owed after the comment, even after a kill. Each is safe to repeat, and none fails the run. */
export async function finishFeatures(run: RunContext, status: RunStatus): Promise<void> {
  const steps = { agents: removeContainers(run), memory: saveMemory(run), telemetry: exportTelemetry(run, status) };
  await Promise.all(
    Object.entries(steps).map(([name, step]) => step.catch((error) => log.warning(`${name}: ${messageOf(error)}`))),
  );
}
