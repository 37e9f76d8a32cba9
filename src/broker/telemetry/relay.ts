// `otel-collector`: the CLI exports to the broker with the run's token, and never learns of the real collector.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { splitModel } from "../../config/model.js";
import type { Workplace } from "../../edges/feature.js";
import type { Addition, Route } from "../../values/addition.js";
import { readBody, sendJson } from "../server.js";
import { type Payload, SIGNALS } from "./collector.js";
import { delimited, fieldsOf, replaceFields } from "./protobuf.js";
import { resourceOf, traceContext } from "./resource.js";

const MOST_BYTES = 4 * 1024 * 1024;
/** The CLI is killed when a run is cut short, and loses what it has not sent. */
const FLUSH_SECONDS = "5";

const attribute = (key: string, value: string) => Buffer.concat([delimited(1, key), delimited(2, delimited(1, value))]);

/** The CLI knows the model as `broker/provider/name`, and would report `broker` as its provider. */
function trueNames(model: string): [Buffer, Buffer][] {
  const { provider, name } = splitModel(model);
  return [
    [attribute("gen_ai.provider.name", "broker"), attribute("gen_ai.provider.name", provider)],
    [Buffer.from(`broker/${model}`), Buffer.from(name)],
    [Buffer.from(`chat broker/${model}`), Buffer.from(`chat ${name}`)],
  ];
}

/** Protobuf messages that are joined end to end read as one, so each signal has one file. */
function spoolTo(file: string, model: string): Route {
  let room = MOST_BYTES;
  return async (request, response) => {
    const body = await readBody(request);
    if (body.length > room) return sendJson(response, 413, { error: "The run's telemetry is over its limit." });
    if (!fieldsOf(body)) return sendJson(response, 400, { error: "Send uncompressed OTLP protobuf." });
    room -= body.length;
    appendFileSync(file, replaceFields(body, trueNames(model)));
    response.writeHead(200, { "content-type": "application/x-protobuf" }).end();
  };
}

export function relay(workplace: Workplace, spool: string): Addition {
  const { broker, journal } = workplace;
  const { traceId, agentId } = traceContext(workplace);
  const resource = Object.entries(resourceOf(workplace)).map(([key, value]) => `${key}=${encodeURIComponent(value)}`);
  return {
    cliEnv: {
      INFER_TELEMETRY_ENABLED: "true",
      INFER_TELEMETRY_OTLP_ENDPOINT: broker.url,
      INFER_TELEMETRY_OTLP_INTERVAL: FLUSH_SECONDS,
      OTEL_EXPORTER_OTLP_HEADERS: `authorization=Bearer%20${broker.token}`,
      OTEL_RESOURCE_ATTRIBUTES: resource.join(","),
      TRACEPARENT: `00-${traceId}-${agentId}-01`,
    },
    routes: Object.fromEntries(
      SIGNALS.map((signal) => [`/v1/${signal}`, spoolTo(join(spool, signal), journal.state.model)]),
    ),
  };
}

export const spooled = (spool: string): Payload[] =>
  SIGNALS.filter((signal) => existsSync(join(spool, signal))).map((signal) => ({
    signal,
    body: readFileSync(join(spool, signal)),
  }));
