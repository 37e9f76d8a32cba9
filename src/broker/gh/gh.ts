import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import type { Feature } from "../../run/context.js";
import { guarded, type Route } from "../server.js";

/**
 * A socket's path holds 108 bytes, which a runner's folders can exceed, so Linux gets an abstract one. Its name fills
 * the whole field, since some versions of Node pad a shorter one and Go does not.
 */
const socketIn = (folder: string) =>
  process.platform === "linux" ? `@${randomBytes(54).toString("hex").slice(1)}` : join(folder, "socket");

/** The real `gh` sends all its requests to a socket of ours, with a token that is good nowhere else. */
export const feature: Feature = {
  async start(workplace) {
    const { folders, job, broker, spawnOptions: place } = workplace;
    const folder = join(folders.shared, "gh");
    const socket = socketIn(folder);
    const { hostname } = new URL(job.serverUrl);
    mkdirSync(folder);
    // JSON is YAML too. The token is in a file, as other tools would send a GH_TOKEN to the real GitHub.
    writeFileSync(join(folder, "config.yml"), JSON.stringify({ version: "1", http_unix_socket: socket }));
    writeFileSync(join(folder, "hosts.yml"), JSON.stringify({ [hostname]: { oauth_token: broker.token } }));

    // gh prefers a token that `pass-env` hands over. The same rules hold for it then.
    const kind = /(^github|\.ghe)\.com$/.test(hostname) ? "TOKEN" : "ENTERPRISE_TOKEN";
    const token = place.env[`GH_${kind}`] || place.env[`GITHUB_${kind}`] || broker.token;
    let proxy: Promise<Route> | undefined;
    const route: Route = async (request, response) => {
      proxy ??= import("./proxy.js").then(({ ghProxy }) => ghProxy(workplace));
      await (await proxy)(request, response);
    };
    const server = createServer(guarded(token, { "/": route })).listen(socket.replace(/^@/, "\0"));
    await once(server, "listening");
    return {
      env: {
        GH_CONFIG_DIR: folder,
        GH_HOST: hostname,
        GH_PROMPT_DISABLED: "1",
        GH_NO_UPDATE_NOTIFIER: "1",
        GH_TELEMETRY: "false",
      },
      async stop() {
        server.close();
        server.closeAllConnections();
      },
    };
  },
};
