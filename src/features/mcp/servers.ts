import { LineCounter, parseDocument } from "yaml";
import { z } from "zod";
import type { Env } from "../../config/job.js";
import { ActionError } from "../../lib/errors.js";
import { code } from "../../lib/markdown.js";
import { withUnixLineEnds } from "../../lib/markdown-parser.js";
import { isOrdinaryValue, isSecretName, secretValues } from "../../lib/secret-shapes.js";

export interface StdioServer {
  name: string;
  command: string;
  args: string[];
  env: Env;
  cwd?: string;
}

export interface HttpServer {
  name: string;
  url: string;
  headers: Env;
  sse: boolean;
}

export type McpServer = StdioServer | HttpServer;

const EXAMPLE = '{"mcpServers": {"docs": {"command": "node", "args": ["server.js"]}}}';

/** No cause may quote a value, as any of them may be a secret. */
export const badConfig = (cause: string, remedy = `Write it like ${code(EXAMPLE)}.`) =>
  new ActionError(`\`mcp-config\` is not valid: ${cause}`, remedy);

const scalar = z.union([z.string(), z.number(), z.boolean()], "expected text").transform(String);
const entrySchema = z.object({
  type: z.enum(["stdio", "http", "streamable-http", "streamableHttp", "sse"]).optional(),
  command: z.string().trim().optional(),
  args: z.array(scalar).default([]),
  env: z.record(z.string().regex(/^[A-Za-z_]\w*$/), scalar).default({}),
  cwd: z.string().optional(),
  url: z.string().trim().optional(),
  headers: z.record(z.string().regex(/^[\w-]+$/), scalar).default({}),
});
type ServerEntry = z.infer<typeof entrySchema>;

const STRING_OR_COMMENT = /("(?:\\.|[^"\\\n])*"|'[^'\n]*')|\u00a0|(?<![^\s,{[])(?:\/\/.*|\/\*\s[\s\S]*?\*\/)/g;

/** YAML reads JSON, and also the trailing commas and single quotes that people type. Editors add comments, and web pages no-break spaces. */
function parseLoosely(text: string): unknown {
  const lineCounter = new LineCounter();
  const blanked = (found: string, string?: string) => string ?? found.replace(/./g, " ");
  const uncommented = withUnixLineEnds(text).replace(STRING_OR_COMMENT, blanked);
  const document = parseDocument(uncommented.trimEnd(), { lineCounter, prettyErrors: false });
  const [fault] = document.errors;
  if (!fault) {
    try {
      return JSON.parse(JSON.stringify(document.toJS()));
    } catch {
      throw badConfig("a value that starts with * needs quotes.");
    }
  }
  const { line, col } = lineCounter.linePos(fault.pos[0]);
  const kind = fault.code === "DUPLICATE_KEY" ? "a name is given twice" : "it cannot be read as JSON";
  throw badConfig(`${kind}, at line ${line}, column ${col}.`);
}

function serverOf(name: string, { type, command, args, env, cwd, url, headers }: ServerEntry): McpServer {
  if (command && !url) return { name, command, args, env, cwd };
  if (command || !url) throw badConfig(`the server ${code(name)} needs either a \`command\` or a \`url\`.`);
  const parsed = /^https?:\/\//i.test(url) && URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || parsed.password) {
    throw badConfig(`the \`url\` of ${code(name)} must start with https:// or http://, and hold no password.`);
  }
  const trimmed = Object.fromEntries(Object.entries(headers).map(([header, value]) => [header, value.trim()]));
  return { name, url, headers: trimmed, sse: type ? type === "sse" : /\/sse\/?$/.test(parsed.pathname) };
}

function secretsInUrl(text: string): string[] {
  if (!/^\w[\w+]*:\/\//.test(text) || !URL.canParse(text)) return [];
  const { password, searchParams, pathname } = new URL(text);
  const keyLike = pathname.split("/").filter((part) => part.length >= 20 && !isOrdinaryValue(part));
  return [password, ...keyLike, ...secretValues(searchParams)];
}

function secretsOf(server: McpServer): string[] {
  if ("url" in server) return [...secretValues(Object.entries(server.headers)), ...secretsInUrl(server.url)];
  const { args, env } = server;
  // `--api-key VALUE`, `--token=VALUE`, `-e TOKEN=VALUE`, `--header "Authorization: VALUE"`
  const settings = args.flatMap((arg, index): [string, string][] => {
    const [, name = arg, value = arg.startsWith("-") ? args[index + 1] : undefined] =
      /^([\w-]+)[=:] ?(.+)/.exec(arg) ?? [];
    return value && !/^(--|\.{0,2}\/)/.test(value) && isSecretName(name) ? [[name, value]] : [];
  });
  const inUrls = [...args, ...Object.values(env)].flatMap(secretsInUrl);
  return [...secretValues([...settings, ...Object.entries(env)]), ...inUrls];
}

/** Reads the servers, with `${NAME}` and `${NAME:-default}` filled in from the step's variables. */
export function readServers(text: string, variables: Env): { servers: McpServer[]; secrets: string[] } {
  const { mcpServers, servers: alias } = Object(parseLoosely(text));
  const entries: unknown = mcpServers ?? alias;
  if (!entries || typeof entries !== "object" || Array.isArray(entries)) {
    throw badConfig("it has no `mcpServers` object.");
  }
  const used: [string, string][] = [];
  const fill = (_: string, name: string, fallback?: string) => {
    const value = variables[name] || fallback;
    if (value === undefined) {
      throw badConfig(`it uses the variable ${name}, which is empty.`, `Set ${name} in the step's \`env:\`.`);
    }
    used.push([name, value]);
    return value;
  };
  const expand = (_: string, value: unknown) =>
    typeof value === "string" ? value.replace(/\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}/g, fill) : value;

  const servers = Object.entries(entries).flatMap(([name, given]) => {
    if (given?.disabled === true) return [];
    const entry = entrySchema.safeParse(JSON.parse(JSON.stringify(given, expand)));
    if (entry.success) return serverOf(name, entry.data);
    const [issue] = entry.error.issues;
    throw badConfig(`${code([name, ...(issue?.path ?? [])].join("."))}: ${issue?.message}.`);
  });
  return { servers, secrets: [...new Set([...secretValues(used), ...servers.flatMap(secretsOf)])].filter(Boolean) };
}
