import { createHash } from "node:crypto";
import { appRoutes } from "./app.js";
import { completed, operationOf, problemWith } from "./openapi.js";
import { forbidden, Refusal } from "./records.js";
import { gitRoutes } from "./rest-git.js";
import { repositoryRoutes } from "./rest-repository.js";
import { threadRoutes } from "./rest-threads.js";
import { type Shapes, shapes } from "./shapes.js";
import { FULL_NAME, type State } from "./state.js";
import { json, type LoggedRequest, type Reply } from "./traffic.js";

export interface Call extends Pick<LoggedRequest, "query" | "body"> {
  state: State;
  show: Shapes;
  // biome-ignore lint/suspicious/noExplicitAny: strings that the state's look-ups also take as numbers
  params: any;
  accept: string;
  token?: string;
  /** Set by a route whose status is not its usual one. */
  status?: number;
  /** Set by a route whose reply is not JSON. */
  reply?: Reply;
}

export type Routes = Record<string, (call: Call) => unknown>;

/** After adding a route, run scripts/extract-openapi.ts. */
export const ROUTES: Routes = { ...repositoryRoutes, ...threadRoutes, ...gitRoutes, ...appRoutes };

function parameterPattern(_: string, name: string) {
  if (/_(id|number)$/.test(name)) return `(?<${name}>\\d+)`;
  return `(?<${name}>${["ref", "branch", "tag"].includes(name) ? ".+" : "[^/]+"})`;
}

const PATTERNS = Object.keys(ROUTES).map((route) => ({
  route,
  pattern: new RegExp(`^${route.replace(/\{(\w+)\}/g, parameterPattern)}$`),
}));

function requestProblem(operation, { query, body, headers }: LoggedRequest) {
  const typed = Object.entries(query).map(([name, value]) => {
    const isInteger = operation.query.properties[name]?.type === "integer";
    return [name, isInteger ? Number(value) : value];
  });
  // GitHub ignores a field it does not know, but from the action that is a typing mistake.
  const known = operation.body?.properties;
  const unknown =
    known && !headers["user-agent"]?.includes("GitHub CLI") && Object.keys(body ?? {}).find((name) => !known[name]);
  return (
    (unknown ? `unknown field ${unknown}` : undefined) ??
    problemWith(operation.query, Object.fromEntries(typed)) ??
    (operation.body && problemWith(operation.body, body ?? {}))
  );
}

function paged(state: State, { path, query }: LoggedRequest, items: unknown[]) {
  const size = Math.min(Number(query.per_page ?? 30), 100);
  const page = Number(query.page ?? 1);
  const last = Math.ceil(items.length / size);
  const link = (rel: string, to: number) =>
    `<${state.apiUrl}${path}?${new URLSearchParams({ ...query, page: String(to) })}>; rel="${rel}"`;
  const headers = page < last ? { link: `${link("next", page + 1)}, ${link("last", last)}` } : {};
  return { value: items.slice((page - 1) * size, page * size), headers };
}

export function answerRest(state: State, request: LoggedRequest, validate: boolean): Reply {
  const line = `${request.method} ${request.path}`;
  const { route, pattern } = PATTERNS.find(({ pattern }) => pattern.test(line)) ?? {};
  if (!route) {
    state.violations.push(`${line}: the stand-in has no such route`);
    throw new Refusal(404, "Not Found");
  }
  const params = pattern.exec(line)?.groups ?? {};
  if (params.owner && `${params.owner}/${params.repo}` !== FULL_NAME) throw new Refusal(404, "Not Found");
  if (request.isWrite && state.settings.readOnly) throw forbidden();

  const operation = operationOf(route);
  const problem = validate && requestProblem(operation, request);
  if (problem) {
    state.violations.push(`${line}: ${problem}`);
    throw new Refusal(422, `Invalid request. ${problem}`);
  }

  const accept = request.headers.accept ?? "";
  const call: Call = {
    state,
    show: shapes(state, accept),
    params,
    query: request.query,
    body: request.body ?? {},
    token: request.headers.authorization?.split(" ")[1],
    accept,
  };
  const result = ROUTES[route](call);
  if (call.reply) return call.reply;
  if (result === undefined) return { status: 204 };

  const status = call.status ?? (operation.replies[201] ? 201 : 200);
  const { value, headers } = Array.isArray(result) ? paged(state, request, result) : { value: result, headers: {} };
  const reply = completed(operation.replies[status], value);
  const replyProblem = validate && problemWith(operation.replies[status], reply);
  if (replyProblem) state.violations.push(`reply to ${line}: ${replyProblem}`);
  if (request.method !== "GET") return json(status, reply, headers);
  const etag = `W/"${createHash("sha1").update(JSON.stringify(reply)).digest("hex")}"`;
  return request.headers["if-none-match"] === etag ? { status: 304 } : json(status, reply, { ...headers, etag });
}
