import { feature as gh } from "./broker/gh/gh.js";
import { feature as git } from "./broker/git/git.js";
import type { Config } from "./config/config.js";
import { feature as artifacts } from "./delivery/artifacts.js";
import type { Feature, Run, Setup, Workplace } from "./edges/feature.js";
import { log } from "./edges/log.js";
import { timed } from "./edges/stages.js";
import { feature as images } from "./provision/images.js";
import { isLocalPlugin, feature as skills } from "./provision/skills.js";
import { feature as resume } from "./resume.js";
import type { Addition } from "./values/addition.js";
import { messageOf } from "./values/error.js";
import type { Request } from "./values/request.js";

export interface NamedFeature extends Feature {
  name: string;
}

/** Loads the features that this run uses. One that is off costs nothing. */
export async function loadFeatures(config: Config, request: Request): Promise<NamedFeature[]> {
  const wanted: Record<string, Promise<{ feature: Feature }> | { feature: Feature } | false | 0 | "" | undefined> = {
    gh: { feature: gh },
    git: { feature: git },
    images: { feature: images },
    resume: { feature: resume },
    artifacts: config["upload-artifacts"] && { feature: artifacts },
    apt: config.apt.length && import("./provision/apt.js"),
    languages: config.languages.length && import("./provision/languages.js"),
    skills: { feature: skills },
    plugins: config.plugins.some(isLocalPlugin) && import("./provision/skills/local-plugins.js"),
    agents: config.agents.length && import("./broker/agents/agents.js"),
    memory: config["memory-repo"] && import("./provision/memory.js"),
    MCP: config["mcp-config"] && import("./broker/mcp/mcp.js"),
    demo: config["record-demo"] && /demo/i.test(request.text) && import("./provision/demo.js"),
    telemetry: config["otel-exporter-otlp-endpoint"] && import("./broker/telemetry/telemetry.js"),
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
  setting: Step extends "start" ? Workplace : Setup,
  stops: (() => Promise<void>)[],
): Promise<Addition[]> {
  return Promise.all(
    features
      .filter((feature) => feature[step])
      .map(async (feature) => {
        const take = async () => (await feature[step]?.(setting as Workplace)) ?? {};
        const addition: Addition = await timed(feature.name, () => log.group(`Set up ${feature.name}`, take));
        if (addition.stop) stops.push(addition.stop);
        return addition;
      }),
  );
}

/** Takes one of the steps after the agent. A feature's failure there does not fail the run. */
export async function takeLastStep(features: NamedFeature[], step: "collect" | "finish", run: Run): Promise<void> {
  await Promise.all(
    features.map((feature) =>
      feature[step]?.(run).catch((error) => log.warning(`${feature.name}: ${messageOf(error)}`)),
    ),
  );
}
