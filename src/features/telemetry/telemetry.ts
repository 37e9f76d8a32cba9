// Everything waits on disk until the comment is posted, so a slow collector holds up neither the agent nor the result.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { AgentExtras, Session } from "../../agent/session.js";
import type { Config } from "../../config/config.js";
import type { RunStatus } from "../../github/record.js";
import { spooledTelemetry } from "../../infer-cli/telemetry-relay.js";
import { messageOf } from "../../lib/errors.js";
import { httpFetch } from "../../lib/http.js";
import { log, type Timing, timings } from "../../lib/log.js";
import type { RunContext } from "../../run/context.js";
import { metricsOf, resourceOf, traceContext, traceOf } from "./signals.js";

const spoolOf = ({ folders }: RunContext) => join(folders.private, "telemetry");
const stagesFile = (run: RunContext) => join(spoolOf(run), "stages.json");
const sentFile = ({ folders }: RunContext) => join(folders.private, "telemetry-sent");

/** After a kill, post has only its own stages in memory. */
function allStages(run: RunContext): Timing[] {
  const saved: Timing[] = existsSync(stagesFile(run)) ? JSON.parse(readFileSync(stagesFile(run), "utf8")) : [];
  return [...saved.filter((old) => !timings.some(({ start }) => start === old.start)), ...timings];
}

export async function startTelemetry({ run }: Session): Promise<AgentExtras> {
  const folder = spoolOf(run);
  mkdirSync(folder, { recursive: true });
  writeFileSync(stagesFile(run), JSON.stringify(timings));
  if (!run.config["otel-collector"]) return {};
  const { traceId, agentId } = traceContext(run);
  return { cli: { telemetry: { folder, resource: resourceOf(run), traceparent: `00-${traceId}-${agentId}-01` } } };
}

export async function exportTelemetry(run: RunContext, status: RunStatus): Promise<void> {
  // One attempt, or post would count the run twice, and wait for a dead collector again.
  if (!run.config["otel-exporter-otlp-endpoint"] || existsSync(sentFile(run))) return;
  writeFileSync(sentFile(run), "");
  const stages = allStages(run);
  const payloads = [traceOf(run, stages, status), ...metricsOf(run, stages), ...spooledTelemetry(spoolOf(run))];
  const failures = await Promise.all(payloads.map((payload) => sendToCollector(run.config, payload)));
  for (const failure of new Set(failures)) if (failure) log.warning(`Telemetry was not exported. ${failure}`);
}

type Signal = "traces" | "metrics";

/** One OTLP request: ours in JSON, or the CLI's in protobuf. */
export interface OtlpRequest {
  signal: Signal;
  body: Buffer | object;
}

const LIMIT_MS = 5000;
const GRPC_PORT = "4317";

/** The endpoint is a base URL, though people also paste the one for traces. */
function urlFor(endpoint: string, signal: Signal): URL {
  const url = new URL(endpoint);
  url.pathname = `${url.pathname.replace(/(\/v1\/(traces|metrics|logs))?\/*$/, "")}/v1/${signal}`;
  return url;
}

/** Returns what went wrong, if anything did. */
async function sendToCollector(config: Config, { signal, body }: OtlpRequest): Promise<string | undefined> {
  const url = urlFor(config["otel-exporter-otlp-endpoint"] ?? "", signal);
  // `fetch` would refuse it, and quote the password.
  if (url.username || url.password) return "The endpoint holds a login. Put that in `otel-exporter-otlp-headers`.";
  const type = Buffer.isBuffer(body) ? "application/x-protobuf" : "application/json";
  try {
    const headers = new Headers(config["otel-exporter-otlp-headers"]);
    headers.set("content-type", type);
    const response = await httpFetch(url, {
      method: "POST",
      headers: Object.fromEntries(headers),
      body: Buffer.isBuffer(body) ? body : JSON.stringify(body),
      // A redirect would take the secret headers to another host.
      redirect: "manual",
      signal: AbortSignal.timeout(LIMIT_MS),
    });
    await response.body?.cancel();
    if (response.ok) return undefined;
    const input = [401, 403].includes(response.status) ? "headers" : "endpoint";
    return `The collector answered ${response.status} to the ${signal}. Check \`otel-exporter-otlp-${input}\`.`;
  } catch (error) {
    const hint = url.port === GRPC_PORT ? " Port 4317 is usually gRPC: use the collector's HTTP port, 4318." : "";
    return `The collector could not be reached: ${messageOf((error as Error).cause ?? error)}.${hint}`;
  }
}
