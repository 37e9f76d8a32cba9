import type { Config } from "../../config/config.js";
import { httpFetch } from "../../edges/http.js";
import { messageOf } from "../../values/error.js";

export const SIGNALS = ["traces", "metrics"] as const;
export type Signal = (typeof SIGNALS)[number];

/** One OTLP request: ours in JSON, or the CLI's in protobuf. */
export interface Payload {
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
export async function sendToCollector(config: Config, { signal, body }: Payload): Promise<string | undefined> {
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
