import { createHash, randomUUID } from "node:crypto";
import { inflateRawSync } from "node:zlib";
import { type Received, type Sent, serveOnLoopback } from "./loopback.js";

const TWIRP = "/twirp/github.actions.results.api.v1.ArtifactService/";

/** Reads a zip by its central directory, as the entries' own headers are written before their sizes are known. */
function unzip(zip: Buffer) {
  const files: Record<string, Buffer> = {};
  const end = zip.lastIndexOf("PK\x05\x06");
  let at = zip.readUInt32LE(end + 16);
  for (let left = zip.readUInt16LE(end + 10); left > 0; left--) {
    const [nameLength = 0, ...more] = [28, 30, 32].map((offset) => zip.readUInt16LE(at + offset));
    const header = zip.readUInt32LE(at + 42);
    const start = header + 30 + zip.readUInt16LE(header + 26) + zip.readUInt16LE(header + 28);
    const stored = zip.subarray(start, start + zip.readUInt32LE(at + 20));
    files[zip.toString("utf8", at + 46, at + 46 + nameLength)] = zip[at + 10] ? inflateRawSync(stored) : stored;
    at += more.reduce((sum, length) => sum + length, 46 + nameLength);
  }
  return files;
}

const refusal = (status: number, code: string, msg: string): Sent => ({ status, body: { code, msg } });

/**
 * GitHub's artifact service as `@actions/artifact` uses it: two Twirp calls around an upload to Azure's blob storage.
 * Give `env` to a run. Runs that share one service are jobs of one workflow run, so a name can be used once.
 */
export async function startArtifactService() {
  const runBackendId = randomUUID();
  const claims = { scp: `Actions.ExampleScope Actions.Results:${runBackendId}:${randomUUID()}` };
  const token = [{ alg: "RS256" }, claims, randomUUID()]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  const uploads = new Map<string, { name: string; blocks: Map<string, Buffer>; zip?: Buffer }>();
  /** By name, then by path. */
  const artifacts = new Map<string, Record<string, Buffer>>();
  const uploadNamed = (name: string) => [...uploads.values()].find((upload) => upload.name === name);

  function call(method: string, { name, workflow_run_backend_id: run, size, hash }: Record<string, string>): Sent {
    if (run !== runBackendId || !name) return refusal(400, "invalid_argument", "not an artifact of this run");
    const upload = uploadNamed(name);
    if (method === "CreateArtifact") {
      if (service.full) return refusal(403, "permission_denied", "insufficient usage to create artifact");
      if (upload || artifacts.has(name))
        return refusal(409, "already_exists", "an artifact with this name already exists on the workflow run");
      const signature = randomUUID();
      uploads.set(signature, { name, blocks: new Map() });
      return { body: { ok: true, signed_upload_url: `${server.url}/account/results/artifact.zip?sig=${signature}` } };
    }
    const zip = method === "FinalizeArtifact" ? upload?.zip : undefined;
    if (!zip) return refusal(404, "not_found", "artifact not found");
    if (size !== String(zip.length) || hash !== `sha256:${createHash("sha256").update(zip).digest("hex")}`)
      return refusal(400, "invalid_argument", "the size or hash is not the blob's");
    artifacts.set(name, unzip(zip));
    return { body: { ok: true, artifact_id: String(9000 + artifacts.size) } };
  }

  function putBlob({ url: { searchParams: query }, body }: Received): Sent {
    const upload = uploads.get(query.get("sig") ?? "");
    if (!upload) return { status: 403 };
    if (query.get("comp") === "block") upload.blocks.set(query.get("blockid") ?? "", body);
    else {
      const listed = [...body.toString().matchAll(/<Latest>(.*?)<\/Latest>/g)];
      upload.zip = Buffer.concat(listed.flatMap(([, id = ""]) => upload.blocks.get(id) ?? []));
    }
    return { status: 201 };
  }

  const server = await serveOnLoopback((request) => {
    if (request.method === "PUT") return putBlob(request);
    if (request.headers.authorization !== `Bearer ${token}`) return refusal(401, "unauthenticated", "bad token");
    return call(request.url.pathname.replace(TWIRP, ""), JSON.parse(request.body.toString()));
  });
  const service = {
    env: { ACTIONS_RESULTS_URL: `${server.url}/`, ACTIONS_RUNTIME_TOKEN: token },
    artifacts,
    requests: server.requests,
    /** Set this to refuse uploads as an account does that has used up its storage. */
    full: false,
    close: server.close,
  };
  return service;
}
