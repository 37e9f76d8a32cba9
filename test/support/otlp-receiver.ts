import generated from "@opentelemetry/otlp-transformer/build/src/generated/root.js";
import { type Received, type Sent, serveOnLoopback } from "./loopback.js";
import type { Json } from "./model/script.js";

const { trace, metrics } = (generated as Json).opentelemetry.proto.collector;
const REQUEST_TYPES = { traces: trace.v1.ExportTraceServiceRequest, metrics: metrics.v1.ExportMetricsServiceRequest };

/** Both encodings go through OpenTelemetry's own schema, which drops a misspelt field. */
function decode(signal: keyof typeof REQUEST_TYPES, { headers, body }: Received) {
  const type = REQUEST_TYPES[signal];
  const idsAsBytes = (key: string, value: string) => (/(trace|span)Id$/i.test(key) ? Buffer.from(value, "hex") : value);
  const bytes =
    headers["content-type"] === "application/json"
      ? type.encode(type.fromObject(JSON.parse(body.toString(), idsAsBytes))).finish()
      : body;
  return type.toObject(type.decode(bytes), { longs: Number, arrays: true });
}

const valuesOf = ({ attributes }: Json) =>
  Object.fromEntries(attributes.map(({ key, value }: Json) => [key, Object.values(value)[0]]));
const hex = (id?: Uint8Array) => Buffer.from(id ?? []).toString("hex");

/** An OTLP/HTTP collector. `answer` replaces its 200. */
export async function startOtlpReceiver(answer: (request: Received) => Sent | Promise<Sent> = () => ({})) {
  const server = await serveOnLoopback(answer);
  const received = (signal: keyof typeof REQUEST_TYPES, key: string): Json[] =>
    server.requests
      .filter(({ url }) => url.pathname.endsWith(`/v1/${signal}`))
      .flatMap((request) => decode(signal, request)[`resource${key}`])
      .flatMap((batch) =>
        batch[`scope${key}`].flatMap((scoped: Json) =>
          scoped[key.toLowerCase()].map((item: Json) => ({
            ...item,
            scope: scoped.scope.name,
            resource: valuesOf(batch.resource),
          })),
        ),
      );
  return {
    ...server,
    spans: () =>
      received("traces", "Spans").map((span) => ({
        ...span,
        traceId: hex(span.traceId),
        spanId: hex(span.spanId),
        parentSpanId: hex(span.parentSpanId),
        attributes: valuesOf(span),
      })),
    /** One for each data point. */
    points: (): Json[] =>
      received("metrics", "Metrics").flatMap(({ name, resource, sum, histogram }) =>
        (sum ?? histogram).dataPoints.map((point: Json) => ({
          name,
          resource,
          attributes: valuesOf(point),
          value: point.asDouble ?? point.asInt ?? point.sum,
        })),
      ),
  };
}
