// What the sandbox can reach: the action's own servers, the job's services, and what `network-allow` names.

import type { Socket } from "node:net";
import { hostname } from "node:os";
import type { Config } from "../../config/config.js";
import type { Env, Job } from "../../config/job.js";
import { type Destination, type Service, writeDestination } from "../../config/parsers.js";
import { jvmProxyOptions } from "../../sandbox/jvm-proxy.js";
import type { Door, Wall } from "../../sandbox/wall.js";
import { connected, connectToAny, joinSockets, networkProxy } from "./proxy.js";
import type { BlockedHost } from "./rules.js";

/** Above the ports that the kernel hands out, and so not the broker's or a service's. */
const PROXY_PORT = 61_080;
const LOOPBACK = ["127.0.0.1", "::1"];

/**
 * A container job need not list a service's ports, and then the runner does not tell them. These are those of SQL
 * Server, Oracle, MySQL, NATS, PostgreSQL, RabbitMQ, Redis, Cassandra, Kafka, Elasticsearch, Memcached and MongoDB.
 */
const USUAL_PORTS = [1433, 1521, 3306, 4222, 5432, 5672, 6379, 9042, 9092, 9200, 11_211, 27_017];

export const relay = (at: Door["at"], reach: () => Promise<Socket>): Door => ({
  at,
  accept: (socket) =>
    reach().then(
      (server) => joinSockets(socket, server),
      () => socket.destroy(),
    ),
});

/** The runner mounts its work folder there in a `container:` job, where services have names and not local ports. */
const isContainerJob = (job: Job) => job.workspace.startsWith("/__w/");

/** Each service gets a loopback address of its own, as two may use one port. */
function namedServices(services: Service[], entries: Destination[]) {
  return services.map(({ name, ports }, index) => {
    const host = `127.0.2.${index + 1}`;
    const known = ports.length > 0 ? ports.map(({ container }) => container) : USUAL_PORTS;
    const listed = entries.flatMap((entry) => (entry.host === name && entry.port) || []);
    const doors = [...new Set([...known, ...listed])].map((port) =>
      relay({ host, port }, () => connected({ host: name, port })),
    );
    return { name, host, doors };
  });
}

function withProxyVariables(env: Env, anyHost: boolean): Env {
  const url = `http://127.0.0.1:${PROXY_PORT}`;
  const direct = ["localhost", ...LOOPBACK, "0.0.0.0", hostname()].join();
  const jvm = jvmProxyOptions({ http_proxy: url, https_proxy: url });
  // Every JVM announces JAVA_TOOL_OPTIONS on stderr, which can fail a test, so it is set only when it can help.
  const jvmVariables = anyHost ? ["JAVA_TOOL_OPTIONS"] : ["MAVEN_OPTS", "GRADLE_OPTS"];
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !/^(all|ftp|https?|no)_proxy$/i.test(name))),
    ...{ HTTPS_PROXY: url, NO_PROXY: direct, https_proxy: url, no_proxy: direct },
    // A proxy's refusal of plain HTTP is a reply, and fails a test that expects an unreachable or mocked host.
    ...(anyHost && { HTTP_PROXY: url, http_proxy: url }),
    // These outrank a settings file that names the job's own proxy, or the program reads no other.
    ...{ npm_config_proxy: url, npm_config_https_proxy: url, CARGO_HTTP_PROXY: url },
    ...{ YARN_HTTP_PROXY: url, YARN_HTTPS_PROXY: url },
    // Node then sends `[::1]` to the proxy too, and Python's httpx fails on the NO_PROXY entry that would stop it.
    ...(anyHost && { NODE_USE_ENV_PROXY: "1" }),
    ...Object.fromEntries(jvmVariables.map((name) => [name, [env[name] ?? [], jvm].flat().join(" ")])),
  };
}

/** What the agent can reach besides its own servers, for the prompt. */
export function reachableHosts(job: Job, config: Config): string[] {
  const services = config.services.flatMap(({ name, ports }) =>
    isContainerJob(job) ? name : ports.map(({ published }) => `localhost:${published} (${name})`),
  );
  return [...config["network-allow"].map(writeDestination), ...services];
}

interface WallPlan {
  job: Job;
  config: Config;
  /** The action's own servers. */
  own: Door[];
  onBlocked(blocked: BlockedHost): void;
}

export function planWall({ job, config, own, onBlocked }: WallPlan): Wall {
  const published = config.services.flatMap(({ ports }) => ports.map(({ published }) => published));
  const entries = [...config["network-allow"], ...published.map((port) => ({ host: "localhost", port }))];
  const localPorts = new Set(entries.flatMap(({ host, port }) => (host === "localhost" && port) || []));
  const services = namedServices(isContainerJob(job) ? config.services : [], entries);
  const proxy = networkProxy({ entries, services: services.map(({ name }) => name), onBlocked });
  const anyHost = entries.some(({ host }) => host !== "localhost");
  return {
    doors: [
      { at: { host: "127.0.0.1", port: PROXY_PORT }, accept: proxy },
      ...own,
      ...[...localPorts].flatMap((port) =>
        LOOPBACK.map((host) => relay({ host, port }, () => connectToAny(LOOPBACK, port))),
      ),
      ...services.flatMap(({ doors }) => doors),
    ],
    names: Object.fromEntries(services.map(({ name, host }) => [name, host])),
    environment: (env) => withProxyVariables(env, anyHost),
  };
}
