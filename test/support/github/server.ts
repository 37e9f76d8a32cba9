import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { APP_PATH, isAppJwt, isLiveAppToken } from "./app.js";
import { builders } from "./builders.js";
import { events } from "./events.js";
import { answerGit, GIT_PATH } from "./git-http.js";
import { answerGraphql, githubSchema } from "./graphql.js";
import { found, Refusal } from "./records.js";
import type { Files } from "./repository.js";
import { answerRest } from "./rest.js";
import { createState, type State } from "./state.js";
import { createTraffic, faultReply, json, type LoggedRequest, plain, type Reply } from "./traffic.js";

export interface GitHubOptions {
  files?: Files;
  defaultBranch?: string;
  /** Check requests and replies against GitHub's descriptions. A benchmark turns it off. */
  validate?: boolean;
  latencyMs?: number;
}

function kindOf(pathname: string): LoggedRequest["kind"] {
  if (pathname === "/api/graphql") return "graphql";
  if (pathname.startsWith("/api/v3/")) return "rest";
  return GIT_PATH.test(pathname) ? "git" : "web";
}

function tokenIn(authorization = "") {
  const [scheme = "", value = ""] = authorization.split(" ");
  return /^basic$/i.test(scheme) ? Buffer.from(value, "base64").toString().replace(/^.*?:/, "") : value;
}

function describe(state: State, { method = "GET", url = "/", headers }: IncomingMessage, bytes: Buffer): LoggedRequest {
  const { pathname, searchParams } = new URL(url, state.url);
  const kind = kindOf(pathname);
  const isJson = kind === "rest" || kind === "graphql" || pathname.endsWith("/objects/batch");
  const body = isJson && bytes.length ? JSON.parse(bytes.toString()) : undefined;
  const token = tokenIn(headers.authorization);
  const isWrite = {
    rest: method !== "GET" && method !== "HEAD",
    graphql: /(^|\})\s*mutation\b/.test(body?.query ?? ""),
    git: pathname.endsWith("/git-receive-pack") || method === "PUT",
    web: false,
  }[kind];
  const path = decodeURIComponent(pathname.replace(/^\/api\/v3/, ""));
  const hasToken = APP_PATH.test(path)
    ? isAppJwt(state, token)
    : token === state.token || state.otherTokens.has(token) || isLiveAppToken(state, token);
  return { method, path, query: Object.fromEntries(searchParams), kind, isWrite, hasToken, headers, body };
}

function answerWeb(state: State, { path, query }: LoggedRequest): Reply {
  const job = state.checks.find((check) => path === `/job-logs/${check.id}`);
  if (job) return plain(200, job.log.replace(/^(?=.)/gm, "2020-01-01T00:00:00.0000000Z "));
  const attachment = state.attachments.get(/^\/private-user-images\/1\/2-([\w-]+)\./.exec(path)?.[1] ?? "");
  const { type, bytes } = found(attachment?.signature === query.jwt ? attachment : undefined);
  return { status: 200, headers: { "content-type": type }, body: bytes };
}

async function answer(state: State, request: LoggedRequest, bytes: Buffer, validate: boolean) {
  try {
    if (request.kind === "git") return await answerGit(state, request, bytes);
    if (request.kind === "web") return answerWeb(state, request);
    if (!request.hasToken || state.settings.tokenExpired) throw new Refusal(401, "Bad credentials");
    return await (request.kind === "rest" ? answerRest : answerGraphql)(state, request, validate);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const { status, message, errors } = error;
    return json(status, { message, errors, documentation_url: "https://docs.github.com/rest", status: String(status) });
  }
}

/** A GitHub with one repository, `acme/widgets`, kept in `folder`. */
export async function startGitHub(folder: string, options: GitHubOptions = {}) {
  const { files = { "README.md": "# widgets\n" }, defaultBranch = "main", validate = true, latencyMs = 0 } = options;
  const traffic = createTraffic();

  async function serve(incoming: IncomingMessage, response: ServerResponse) {
    const bytes = await buffer(incoming).catch(() => undefined);
    if (!bytes) return; // The client went away.
    const request = describe(github, incoming, bytes);
    const fault = await traffic.arrive(request);
    if (github.latencyMs) await sleep(github.latencyMs);
    const real = !fault || fault.after ? await answer(github, request, bytes, validate) : undefined;
    if (fault?.drop) incoming.socket.destroy();
    else if (!fault?.hang) {
      const { status, headers, body } = fault ? faultReply(fault, request) : found(real);
      request.status = status;
      response.writeHead(status, headers).end(body);
    }
    traffic.settle(request);
  }

  const servers: ReturnType<typeof createServer>[] = [];
  async function listen(address: object) {
    const server = createServer({ keepAliveTimeout: 600_000 }, (incoming, response) =>
      serve(incoming, response).catch((error) => {
        github.violations.push(`${incoming.method} ${incoming.url}: ${error.stack}`);
        response.writeHead(500).end();
      }),
    );
    servers.push(server);
    await once(server.listen(address), "listening");
    return server.address();
  }

  const { port } = (await listen({ host: "127.0.0.1", port: 0 })) as AddressInfo;
  const state = createState(folder, `http://127.0.0.1:${port}`, defaultBranch);
  state.repository.commit(defaultBranch, files, { message: "Start the project" });

  const github = Object.assign(state, builders(state), traffic.handles, {
    events: events(state),
    latencyMs,
    /** Does the slow part of the first GraphQL request now. */
    warmUp: githubSchema,
    /** Also serves on a Unix socket, for `gh`'s `http_unix_socket`. Returns its path. */
    listenOnSocket: async () => (await listen({ path: join(folder, "http.sock") })) as string,
    async stop() {
      const closed = servers.map((server) => new Promise((resolve) => server.close(resolve)));
      for (const server of servers) server.closeAllConnections();
      await Promise.all(closed);
    },
  });
  return github;
}

export type GitHubStandIn = Awaited<ReturnType<typeof startGitHub>>;
