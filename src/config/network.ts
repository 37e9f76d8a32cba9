// The `network-allow` and `services` inputs.

import { integer, type Parser, shaped } from "./parsers.js";

/** A host in its one spelling, with a port or for all of them. As an entry, the host may be `*` or start with `*.`. */
export interface Destination {
  host: string;
  port?: number;
}

/** Reads `host` or `host:port`. A name comes out in lower-case ASCII, and an address in its usual form. */
export function readDestination(authority: string): Destination | undefined {
  const [, name, port] = /^([^\s:/\\@?#%[\]]+|\[[\da-f:.]+\])(?::(\d{1,5}))?$/i.exec(authority) ?? [];
  if (!name || !URL.canParse(`http://${authority}`) || Number(port) === 0) return undefined;
  const host = new URL(`http://${name}`).hostname.replace(/\.$/, "");
  if (host.length > 253 || !/^([\w-]+(\.[\w-]+)*|\[.*\])$/.test(host)) return undefined;
  return { host: ["127.0.0.1", "[::1]"].includes(host) ? "localhost" : host, ...(port && { port: Number(port) }) };
}

export const networkEntry: Parser<Destination> = (value) => {
  if (value === "*") return { host: "*" };
  const [, wildcard = "", authority = ""] = /^(?:https?:\/\/)?(\*\.)?(.*?)\/?$/i.exec(value) ?? [];
  const entry = readDestination(authority);
  if (!entry || (wildcard && /^(\[.*|[\d.]+|localhost)$/.test(entry.host))) {
    throw new Error("Write example.com, *.example.com, example.com:8443, localhost:5432 or *, with no path.");
  }
  if (entry.host === "localhost" && !entry.port) throw new Error("Give the server's port too, as in localhost:5432.");
  return { ...entry, host: wildcard + entry.host };
};

export const writeDestination = ({ host, port }: Destination) => (port ? `${host}:${port}` : host);

export interface Service {
  name: string;
  ports: { container: number; published: number }[];
}

/** The runner's `job.services`, which is `null` or `{}` in a job with none. */
export const jobServices: Parser<Service[]> = (value) => {
  const port = (given: unknown) => integer(1, 65_535)(String(given).replace(/\/\w+$/, ""));
  try {
    return Object.entries<{ ports?: object }>(JSON.parse(value || "{}") ?? {}).map(([name, { ports }]) => ({
      name: shaped(/^[\w.-]+$/, "")(name).toLowerCase(),
      ports: Object.entries(ports ?? {}).map(([from, to]) => ({ container: port(from), published: port(to) })),
    }));
  } catch {
    throw new Error("Use {} for no services, or leave the input out for the job's own.");
  }
};
