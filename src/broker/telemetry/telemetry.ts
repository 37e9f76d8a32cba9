// Everything waits on disk until the comment is posted, so a slow collector holds up neither the agent nor the result.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Feature, Run } from "../../edges/feature.js";
import { log } from "../../edges/log.js";
import { type Stage, stages } from "../../edges/stages.js";
import { sendToCollector } from "./collector.js";
import { relay, spooled } from "./relay.js";
import { metricsOf, traceOf } from "./signals.js";

const spoolOf = ({ folders }: Run) => join(folders.private, "telemetry");
const stagesFile = (run: Run) => join(spoolOf(run), "stages.json");
const sentFile = ({ folders }: Run) => join(folders.private, "telemetry-sent");

/** After a kill, post has only its own stages in memory. */
function allStages(run: Run): Stage[] {
  const saved: Stage[] = existsSync(stagesFile(run)) ? JSON.parse(readFileSync(stagesFile(run), "utf8")) : [];
  return [...saved.filter((old) => !stages.some(({ start }) => start === old.start)), ...stages];
}

export const feature: Feature = {
  async start(workplace) {
    mkdirSync(spoolOf(workplace), { recursive: true });
    writeFileSync(stagesFile(workplace), JSON.stringify(stages));
    return workplace.config["otel-collector"] ? relay(workplace, spoolOf(workplace)) : {};
  },

  async finish(run) {
    // One attempt, or post would count the run twice, and wait for a dead collector again.
    if (existsSync(sentFile(run))) return;
    writeFileSync(sentFile(run), "");
    const payloads = [traceOf(run, allStages(run)), ...metricsOf(run), ...spooled(spoolOf(run))];
    const failures = await Promise.all(payloads.map((payload) => sendToCollector(run.config, payload)));
    for (const failure of new Set(failures)) if (failure) log.warning(`Telemetry was not exported. ${failure}`);
    rmSync(spoolOf(run), { recursive: true, force: true });
  },
};
