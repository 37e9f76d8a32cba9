import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import { which } from "../capabilities.js";
import { listenForTest } from "../loopback.js";

export function newKey(path: string) {
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", path]);
  return readFileSync(path, "utf8");
}

/** A real sshd for each loopback connection. It accepts one key, and runs git's commands only. */
export async function startSshd(folder: string) {
  // As root it insists on this folder, which only its service would create.
  if (process.getuid?.() === 0) mkdirSync("/run/sshd", { recursive: true });
  const key = newKey(join(folder, "deploy"));
  newKey(join(folder, "host"));
  const config = join(folder, "sshd_config");
  const settings = [
    `HostKey ${join(folder, "host")}`,
    `AuthorizedKeysFile ${join(folder, "deploy.pub")}`,
    'ForceCommand git shell -c "$SSH_ORIGINAL_COMMAND"',
    ...["StrictModes no", "AuthenticationMethods publickey", "DisableForwarding yes", "PermitUserRC no"],
  ];
  writeFileSync(config, settings.join("\n"));
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    const sshd = spawn(which("sshd") ?? "", ["-i", "-q", "-f", config], { stdio: [socket, socket, "ignore"] });
    sshd.on("exit", () => socket.destroy());
  });
  const port = await listenForTest(server);
  return { key, urlFor: (path: string) => `ssh://${userInfo().username}@127.0.0.1:${port}${path}` };
}
