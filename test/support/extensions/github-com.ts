import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { listenForTest } from "../loopback.js";

/**
 * The CLI downloads skills from fixed GitHub hosts. This proxy answers for them itself and forwards nothing.
 * `repositories` holds files by `owner/name@ref`.
 */
export async function startGitHubCom(folder: string, repositories: Record<string, Record<string, string>>) {
  const [key, cert] = [join(folder, "proxy.key"), join(folder, "proxy.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=stand-in";
  const names = "subjectAltName=DNS:api.github.com,DNS:raw.githubusercontent.com";
  execFileSync("openssl", [...request.split(" "), "-addext", names, "-keyout", key, "-out", cert], { stdio: "ignore" });

  const requests: { url: string; authorization?: string }[] = [];
  const site = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ url = "", headers }, reply) => {
    requests.push({ url, authorization: headers.authorization });
    const [, treeName, treeRef] = /^\/repos\/(.+)\/git\/trees\/([^?]+)/.exec(url) ?? [];
    const [, name, ref, path] = /^\/([^/]+\/[^/]+)\/([^/]+)\/(.+)/.exec(url) ?? [];
    const listed = repositories[`${treeName}@${treeRef}`];
    const body = listed
      ? JSON.stringify({ tree: Object.keys(listed).map((path) => ({ path, type: "blob" })) })
      : repositories[`${name}@${ref}`]?.[path];
    reply.writeHead(body === undefined ? 404 : 200).end(body);
  });
  const proxy = createServer().on("connect", (_, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    site.emit("connection", socket);
  });
  const port = await listenForTest(proxy);
  return { requests, env: { HTTPS_PROXY: `http://127.0.0.1:${port}`, NO_PROXY: "127.0.0.1", SSL_CERT_FILE: cert } };
}
