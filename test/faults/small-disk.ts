// A runner whose workspace and temporary folder share a small disk: a tmpfs, in a mount namespace of the test's own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";

const MOUNT = `set -e
mount -t tmpfs -o size=48m small "$1"
mkdir "$1/_temp" && cp -a "$2" "$1/workspace" && mount --bind "$1/workspace" "$2"
echo mounted && exec cat`;

/** Bounded, so that it could not fill a real disk even without the tmpfs. */
export const fill = (path: string) => `head -c 60000000 /dev/urandom > ${path}`;

export function smallDisk({ root, workspace }) {
  const disk = join(root, "small");
  const asRoot = process.getuid?.() === 0;
  let pid: number | undefined;
  return {
    env: { RUNNER_TEMP: join(disk, "_temp") },
    /** Call this once the workspace is checked out. */
    async mount() {
      mkdirSync(disk);
      const holder = spawn("unshare", [asRoot ? "-m" : "-Urm", "sh", "-c", MOUNT, "sh", disk, workspace], {
        stdio: ["pipe", "pipe", "inherit"],
      });
      onTestFinished(() => void holder.stdin.end());
      const [said] = await Promise.race([once(holder.stdout, "data"), once(holder, "exit")]);
      if (String(said) !== "mounted\n") throw new Error("The small disk could not be mounted.");
      pid = holder.pid;
    },
    wrap: (argv: string[]) => [
      "nsenter",
      `--target=${pid}`,
      "--mount",
      ...(asRoot ? [] : ["--user", "--preserve-credentials"]),
      "env",
      "-C",
      workspace,
      ...argv,
    ],
  };
}
