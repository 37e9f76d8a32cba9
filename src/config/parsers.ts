import { unescape as unescapePercents } from "node:querystring";
import { templateVariables } from "../lib/format.js";

// Each parser turns an input's text into its value, or throws the remedy.

export type Parser<T> = (text: string) => T;

export const text: Parser<string> = (value) => value.replace(/\r\n?/g, "\n");

export const flag: Parser<boolean> = (value) => {
  if (/^(true|yes|on|1)$/i.test(value)) return true;
  if (/^(false|no|off|0)$/i.test(value)) return false;
  throw new Error("Use true or false.");
};

/** A shell command, false for none, or empty for the default. */
export const commandOrOff: Parser<string | false> = (value) =>
  /^(off|false|no|none)$/i.test(value) ? false : /^(on|true|yes|auto)$/i.test(value) ? "" : text(value);

export const optional =
  <T>(parse: Parser<T>): Parser<T | undefined> =>
  (value) =>
    value === "" ? undefined : parse(value);

export const integer =
  (least: number, most = Number.MAX_SAFE_INTEGER): Parser<number> =>
  (value) => {
    const digits = /^\d{1,3}([,_\s]\d{3})+$/.test(value) ? value.replace(/\D/g, "") : value;
    const number = /^\d+(\.0{1,2})?$/.test(digits) ? Number(digits) : Number.NaN;
    if (number >= least && number <= most) return number;
    const range = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
    throw new Error(`Use a whole number ${range}.`);
  };

export const amount =
  (most: number): Parser<number> =>
  (value) => {
    const number = /^(\d+\.?\d*|\.\d+)$/.test(value) ? Number(value) : 0;
    if (number > 0 && number <= most) return number;
    throw new Error(`Use a number above 0 and up to ${most}, written like 2.5.`);
  };

export const oneOf =
  <const T extends string>(...choices: T[]): Parser<T> =>
  (value) => {
    const choice = choices.find((candidate) => candidate.toLowerCase() === value.toLowerCase());
    if (choice) return choice;
    throw new Error(`Use one of ${choices.join(", ")}.`);
  };

export const shaped =
  (pattern: RegExp, remedy: string): Parser<string> =>
  (value) => {
    if (pattern.test(value)) return value;
    throw new Error(remedy);
  };

export const httpUrl: Parser<string> = (value) => {
  if (/^https?:\/\//i.test(value) && URL.canParse(value)) return value.replace(/\/+$/, "");
  throw new Error("Use a full URL that starts with https:// or http://.");
};

/** Entries as people type them: blank lines, `#` comments, YAML dashes and quotes, stray spaces and commas. */
function entries(value: string, split: (line: string) => string[]): string[] {
  return value
    .split(/[\r\n]+/)
    .map((line) => line.trim().replace(/^-\s+/, ""))
    .filter((line) => !line.startsWith("#"))
    .flatMap(split)
    .map((entry) => entry.trim().replace(/^(["'])(.*)\1$/, "$2"))
    .filter(Boolean);
}

const separatedBy =
  (separator: RegExp) =>
  <T>(parse: Parser<T>): Parser<T[]> =>
  (value) => {
    const items = entries(value.replace(/^\[([^[\]]*)\]$/, "$1"), (line) => line.replace(/\s#.*/, "").split(separator));
    return [...new Set(items)].map((item) => {
      try {
        return parse(item);
      } catch (error) {
        throw new Error(`The entry ${JSON.stringify(item)} is not valid. ${(error as Error).message}`);
      }
    });
  };

/** Entries that may hold spaces, by comma or line. */
export const list = separatedBy(/,/);

/** Paths in the repository by comma or line. A comma inside braces, as in `*.{pem,key}`, belongs to its glob. */
export const globs = separatedBy(/,(?![^{]*\})/)((glob) => glob.replace(/^\.?\/(?=.)/, ""));

/** Entries without spaces, by comma, space or line. */
export const words = separatedBy(/[\s,]+/);

/** Regular expressions by comma or line. A comma inside brackets, as in `a{1,3}`, belongs to its expression. */
export const patterns: Parser<string[]> = (value) =>
  entries(value, (line) => {
    const parts = [""];
    let depth = 0;
    for (const [token] of line.matchAll(/\\.|\[(?:\\.|[^\]\\[])*\]|./g)) {
      if (token === "(" || token === "{") depth++;
      if (token === ")" || token === "}") depth--;
      if (token === "," && depth <= 0) parts.push("");
      else parts[parts.length - 1] += token;
    }
    return parts;
  });

/** `key=value` pairs by comma or line, percent-encoded as in OpenTelemetry's variables. */
export const pairs: Parser<Record<string, string>> = (value) =>
  Object.fromEntries(
    entries(value, (line) => line.split(",")).map((entry) => {
      const [, key, rest = ""] = /^([\w./-]+)\s*=\s*(.*)$/.exec(entry) ?? [];
      if (!key) throw new Error("Write each entry as key=value.");
      return [key, unescapePercents(rest)];
    }),
  );

/** Dollars for a million tokens, by model. The key `*` holds a line that names no model. */
export const prices = (value: string) =>
  Object.fromEntries(
    entries(value, (line) => [line]).map((line) => {
      const field = /\b(input|output|cache[-_]read|cache[-_]write)\s*[=:]\s*\$?(\d*\.?\d+)(?:\s*,(?!\d)|\s|$)/gi;
      const found = new Map(
        [...line.matchAll(field)].map(([, key = "", n]) => [key.toLowerCase().replace("_", "-"), Number(n)]),
      );
      const [input, output] = [found.get("input"), found.get("output")];
      const model = line.replace(field, "").trim().replace(/:$/, "");
      if (input === undefined || output === undefined || /[\s=]/.test(model)) {
        throw new Error("Give dollars per million tokens, like `input=3, output=15`, after an optional model name.");
      }
      const price = { input, output, cacheRead: found.get("cache-read"), cacheWrite: found.get("cache-write") };
      return [model || "*", price] as const;
    }),
  );

export const template =
  (...variables: string[]): Parser<string> =>
  (value) => {
    const unknown = templateVariables(value).filter((name) => !variables.includes(name));
    if (unknown.length === 0) return text(value);
    const known = variables.length > 0 ? `Its variables are ${variables.join(", ")}.` : "It has no variables.";
    throw new Error(`{{${unknown[0]}}} is not a variable of this template. ${known}`);
  };

export interface InputDefinition<T> {
  parse: Parser<T>;
  default: string;
  description: string;
  secret?: boolean;
  /** A variable of the step that stands in when the input is empty. */
  variable?: string;
}

export function input<T>(parse: Parser<T>, fallback: string, description: string): InputDefinition<T> {
  return { parse, default: fallback, description };
}

export function secret<T>(parse: Parser<T>, fallback: string, description: string): InputDefinition<T> {
  return { ...input(parse, fallback, description), secret: true };
}

/** A key keeps its letters, but rarely its line breaks, on the way into a secret. Some people save it in base64. */
export function privateKey(value: string): string {
  const pem = value.includes("-----") ? value : Buffer.from(value, "base64").toString();
  const [, label, body] = /-----BEGIN ((?:RSA )?PRIVATE KEY)-----([^-]+)-----END/.exec(pem) ?? [];
  if (!body) throw new Error("Give the whole of the App's .pem file, from its BEGIN line to its END line.");
  const lines = body.replace(/\\[nr]|\s/g, "").replace(/.{1,64}/g, "$&\n");
  return `-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`;
}

// The `network-allow` and `services` inputs.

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
