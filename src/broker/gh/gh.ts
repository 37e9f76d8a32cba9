import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Env } from "../../config/job.js";
import type { RunContext } from "../../run/context.js";
import type { Door } from "../../sandbox/wall.js";
import { type BrokerAddress, serve } from "../server.js";
import type { GhGate } from "./policy.js";
import { ghProxy } from "./proxy.js";

/**
 * A socket's path holds 108 bytes, which a runner's folders can exceed, so Linux gets an abstract one. Its name fills
 * the whole field, since some versions of Node pad a shorter one and Go does not.
 */
const socketIn = (folder: string) =>
  process.platform === "linux" ? `@${randomBytes(54).toString("hex").slice(1)}` : join(folder, "socket");

/** The real `gh` sends all its requests to a socket of ours, with a token that is good nowhere else. */
export function configureGh({ folders, job }: RunContext, broker: BrokerAddress) {
  const folder = join(folders.shared, "gh");
  const socket = socketIn(folder);
  const { hostname } = new URL(job.serverUrl);
  mkdirSync(folder);
  // JSON is YAML too. The token is in a file, as other tools would send a GH_TOKEN to the real GitHub.
  writeFileSync(join(folder, "config.yml"), JSON.stringify({ version: "1", http_unix_socket: socket }));
  writeFileSync(join(folder, "hosts.yml"), JSON.stringify({ [hostname]: { oauth_token: broker.token } }));
  const quiet = { GH_PROMPT_DISABLED: "1", GH_NO_UPDATE_NOTIFIER: "1", GH_TELEMETRY: "false" };
  const at = { path: socket.replace(/^@/, "\0") };
  let accept: Door["accept"] = (connection) => void connection.destroy();
  let isBehindWall = false;
  return {
    /** The socket will then answer only through this door. */
    moveBehindWall(): Door {
      isBehindWall = true;
      return { at, accept: (connection) => accept(connection) };
    },
    env: { GH_CONFIG_DIR: folder, GH_HOST: hostname, ...quiet },
    /** Starts to answer on the socket, and returns what stops that. */
    async serve(gate: GhGate, agentEnv: Env): Promise<() => Promise<void>> {
      // gh prefers a token that `pass-env` hands over. The same rules hold for it then.
      const kind = /(^github|\.ghe)\.com$/.test(hostname) ? "TOKEN" : "ENTERPRISE_TOKEN";
      const token = agentEnv[`GH_${kind}`] || agentEnv[`GITHUB_${kind}`] || broker.token;
      const server = await serve(at, token, { "/": ghProxy(gate) });
      if (isBehindWall) accept = server.moveBehindWall();
      return server.stop;
    },
  };
}
