import type { AgentExtras } from "../agent/session.js";
import { feature as gh } from "../broker/gh/gh.js";
import { feature as git } from "../broker/git/origin.js";
import type { Config } from "../config/config.js";
import { messageOf } from "../lib/errors.js";
import { log, timed } from "../lib/log.js";
import type { Feature, RunContext, Session, Setup } from "../run/context.js";
import { feature as resume } from "../run/earlier-work.js";
import type { Task } from "../trigger/task.js";
import { feature as artifacts } from "./artifacts/artifacts.js";
import { feature as images } from "./images/images.js";
import { isLocalPlugin, localPlugins, feature as skills } from "./skills/skills.js";

export interface NamedFeature extends Feature {
  name: string;
}

/** Loads the features that this run uses. One that is off costs nothing. */
export async function loadFeatures(config: Config, request: Task): Promise<NamedFeature[]> {
  const wanted: Record<string, Promise<{ feature: Feature }> | { feature: Feature } | false | 0 | "" | undefined> = {
    gh: { feature: gh },
    git: { feature: git },
    images: { feature: images },
    resume: { feature: resume },
    artifacts: config["upload-artifacts"] && { feature: artifacts },
    apt: config.apt.length && import("./apt/apt.js"),
    languages: config.languages.length && import("./languages/languages.js"),
    skills: { feature: skills },
    plugins: config.plugins.some(isLocalPlugin) && { feature: localPlugins },
    agents: config.agents.length && import("./a2a/a2a.js"),
    memory: config["memory-repo"] && import("./memory/memory.js"),
    MCP: config["mcp-config"] && import("./mcp/mcp.js"),
    demo: config["record-demo"] && /demo/i.test(request.text) && import("./recording/recording.js"),
    telemetry: config["otel-exporter-otlp-endpoint"] && import("./telemetry/telemetry.js"),
  };
  const loading = Object.entries(wanted).flatMap(([name, module]) =>
    module ? Promise.resolve(module).then(({ feature }) => ({ name, ...feature })) : [],
  );
  return Promise.all(loading);
}

/** Takes one of the steps before the agent, for all features side by side. */
export async function takeStep<Step extends "prepare" | "start">(
  features: NamedFeature[],
  step: Step,
  setting: Step extends "start" ? Session : Setup,
  stops: (() => Promise<void>)[],
): Promise<AgentExtras[]> {
  return Promise.all(
    features
      .filter((feature) => feature[step])
      .map(async (feature) => {
        const take = async () => (await feature[step]?.(setting as Session)) ?? {};
        const addition: AgentExtras = await timed(feature.name, () => log.group(`Set up ${feature.name}`, take));
        if (addition.stop) stops.push(addition.stop);
        return addition;
      }),
  );
}

/** Takes one of the steps after the agent. A feature's failure there does not fail the run. */
export async function takeLastStep(
  features: NamedFeature[],
  step: "collect" | "finish",
  run: RunContext,
): Promise<void> {
  await Promise.all(
    features.map((feature) =>
      feature[step]?.(run).catch((error) => log.warning(`${feature.name}: ${messageOf(error)}`)),
    ),
  );
}
