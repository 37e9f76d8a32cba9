// The CLI's optional parts, which features turn on.

import { type BrokerAddress, callerGone, type Route } from "../broker/server.js";
import type { Env } from "../config/job.js";
import type { Models } from "../models/chat.js";
import { gatewayName } from "./gateway.js";

export interface CliOptions {
  /** The folder that the Memory tool works on. */
  memoryFolder?: string;
  /** The model behind the tools that make images. */
  imageModel?: string;
  /** The model behind ImageDecode. */
  visionModel?: string;
  /** The CLI's spans and metrics wait in `folder`. They join the trace of `traceparent`. */
  telemetry?: { folder: string; resource: Record<string, string>; traceparent: string };
}

/** The CLI is killed when a run is cut short, and loses what it has not sent. */
const FLUSH_SECONDS = "5";

function imageVariables(model: string, jobEnv: Env): Env {
  const entries = ["GENERATION", "EDIT", "VARIATION"].flatMap((tool) => {
    const prefix = `INFER_TOOLS_IMAGE_${tool}`;
    return [
      [`${prefix}_ENABLED`, jobEnv[`${prefix}_ENABLED`] ?? "true"],
      [`${prefix}_MODEL`, gatewayName(model)],
      [`${prefix}_REQUIRE_APPROVAL`, "false"],
    ];
  });
  return Object.fromEntries(entries);
}

export function optionVariables(options: CliOptions, jobEnv: Env, broker: BrokerAddress): Env {
  const { memoryFolder, imageModel, visionModel, telemetry } = options;
  return {
    ...(memoryFolder && {
      INFER_MEMORY_ENABLED: "true",
      INFER_MEMORY_DIR: memoryFolder,
      INFER_MEMORY_BACKEND_TYPE: "local",
      INFER_PROMPTS_TOOLS_MEMORY_DESCRIPTION: "Read, write or delete a fact that outlasts this run.",
    }),
    ...(imageModel && imageVariables(imageModel, jobEnv)),
    ...(visionModel && {
      INFER_VISION_ANNOTATOR_ENABLED: "true",
      INFER_VISION_ANNOTATOR_MODEL: gatewayName(visionModel),
    }),
    // The CLI exports to the broker with the run's token, and never learns of the real collector.
    ...(telemetry && {
      INFER_TELEMETRY_ENABLED: "true",
      INFER_TELEMETRY_OTLP_ENDPOINT: broker.url,
      INFER_TELEMETRY_OTLP_INTERVAL: FLUSH_SECONDS,
      OTEL_EXPORTER_OTLP_HEADERS: `authorization=Bearer%20${broker.token}`,
      OTEL_RESOURCE_ATTRIBUTES: Object.entries(telemetry.resource)
        .map(([key, value]) => `${key}=${encodeURIComponent(value)}`)
        .join(","),
      TRACEPARENT: telemetry.traceparent,
    }),
  };
}

/** The broker adds the key to the image tools' calls, and meters them. */
export function imageRoute(models: Models, model: string): Route {
  return async (incoming, response) => {
    const url = new URL(incoming.url ?? "", "http://broker");
    const headers = { "content-type": incoming.headers["content-type"] ?? "" };
    const signal = callerGone(response);
    const request = new Request(url, { method: "POST", headers, body: incoming, duplex: "half", signal });
    const reply = await models.image(model, url.pathname, request);
    response.writeHead(reply.status, { "content-type": "application/json" }).end(await reply.text());
  };
}
