import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { syncPulls } from "./changes.js";
import { SERVER_ENV } from "./repository.js";
import { FULL_NAME, type State } from "./state.js";
import { json, type LoggedRequest, plain, type Reply } from "./traffic.js";

export const GIT_PATH = /^\/([\w-]+\/[\w.-]+?)(?:\.git)?(\/(?:info\/refs|git-(?:upload|receive)-pack|info\/lfs\/.+))$/;

async function httpBackend(state: State, request: LoggedRequest, body: Buffer, name: string, rest: string) {
  const { settings } = state;
  const ruled = Object.keys(settings.rules).filter((branch) => settings.rules[branch].includes("PULL_REQUEST"));
  const env = {
    ...SERVER_ENV,
    GIT_PROJECT_ROOT: state.root,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: String(request.headers["git-protocol"] ?? ""),
    PATH_INFO: `/${name}.git${rest}`,
    QUERY_STRING: new URLSearchParams(request.query).toString(),
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers["content-type"],
    CONTENT_LENGTH: String(body.length),
    HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    PROTECTED_BRANCHES: name === FULL_NAME ? [...settings.protectedBranches, ...ruled].join(" ") : "",
    REFUSE_WORKFLOWS: settings.canPushWorkflows ? "" : "1",
  };
  const child = spawn("git", ["http-backend"], { env, cwd: state.root, stdio: ["pipe", "pipe", "ignore"] });
  child.stdin.on("error", () => {}).end(body);
  const output = await buffer(child.stdout);
  const split = output.indexOf("\r\n\r\n");
  const lines = output.subarray(0, split).toString().split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
  return { status: Number.parseInt(Status, 10), headers, body: output.subarray(split + 4) };
}

function lfs(state: State, request: LoggedRequest, body: Buffer, name: string, rest: string): Reply {
  const { lfsObjects } = state;
  const type = { "content-type": "application/vnd.git-lfs+json" };
  const [, oid] = /^\/info\/lfs\/objects\/([0-9a-f]{64})$/.exec(rest) ?? [];
  if (oid && request.method === "PUT") {
    if (createHash("sha256").update(body).digest("hex") !== oid) return json(422, { message: "Wrong content" }, type);
    lfsObjects.set(oid, body);
    return { status: 200 };
  }
  if (oid && lfsObjects.has(oid)) return { status: 200, body: lfsObjects.get(oid) };
  if (rest !== "/info/lfs/objects/batch") return json(404, { message: "Not Found" }, type);

  const { operation } = request.body;
  const objects = request.body.objects.map(({ oid, size }) => {
    const href = `${state.url}/${name}.git/info/lfs/objects/${oid}`;
    const actions = { [operation]: { href, header: { Authorization: request.headers.authorization } } };
    if (operation === "upload") return lfsObjects.has(oid) ? { oid, size } : { oid, size, actions };
    if (lfsObjects.has(oid)) return { oid, size, actions };
    return { oid, size, error: { code: 404, message: "Object does not exist on the server" } };
  });
  return json(200, { transfer: "basic", objects }, type);
}

export async function answerGit(state: State, request: LoggedRequest, body: Buffer): Promise<Reply> {
  const { settings, repository } = state;
  const [, name = "", rest = ""] = GIT_PATH.exec(request.path) ?? [];
  const { authorization } = request.headers;
  const writes =
    request.isWrite || request.query.service === "git-receive-pack" || request.body?.operation === "upload";
  const accepted = request.hasToken && !settings.tokenExpired && /^basic /i.test(authorization ?? "");
  if (!accepted && (authorization || writes || settings.private)) {
    return plain(401, "Invalid username or token.", { "www-authenticate": 'Basic realm="GitHub"' });
  }
  if (!existsSync(join(state.root, `${name}.git`))) return plain(404, "Repository not found.");
  if (writes && settings.readOnly) return plain(403, `Permission to ${name}.git denied to ${settings.viewer}.`);
  if (rest.startsWith("/info/lfs/")) return lfs(state, request, body, name, rest);
  if (!request.isWrite || name !== FULL_NAME) return httpBackend(state, request, body, name, rest);

  const before = repository.refs();
  const reply = await httpBackend(state, request, body, name, rest);
  const after = repository.refs();
  for (const ref of new Set([...before.keys(), ...after.keys()])) {
    const push = { ref, before: before.get(ref), after: after.get(ref) };
    if (push.before !== push.after && body.includes(ref)) state.pushes.push(push);
  }
  syncPulls(state);
  return reply;
}
