import { createInterface } from "node:readline";
import { host } from "../process.js";
import { type Mode, systemProgram } from "./modes.js";
import { SYSTEM_PATH, SYSTEM_PLACE } from "./paths.js";

/**
 * Process 1 of the sandbox. It mounts, prints its id as the runner sees it, and then kills everything else for each
 * line that it reads. When the action dies, however it dies, the input ends and the kernel ends the whole tree.
 */
const SCRIPT = `set -e; PATH=${SYSTEM_PATH}
read -r pid _ </proc/self/stat
echo started
cd "$0"; mount -nc --all --fstab fstab
cd root; pivot_root . .; umount -ncl .; cd /
echo "$pid"
while read -r _; do
  for _ in {1..500}; do kill -KILL -1 2>/dev/null || break; sleep 0.002 || :; done
  echo swept
done`;

export interface Holder {
  pid: number;
  mode: Mode;
  alive(): boolean;
  sweep(): Promise<void>;
  /** Does not wait for the kernel to take the mounts down. Sweep first to know that nothing runs any more. */
  release(): void;
}

export interface Refusal {
  reason: string;
  /** The mode gave us namespaces, and it was a mount that failed. */
  started: boolean;
}

/** `stage` holds the `fstab` to apply and the `root` that it builds. */
export async function startHolder(mode: Mode, stage: string): Promise<Holder | Refusal> {
  const unshare = [systemProgram("unshare"), ...mode.unshare, "--mount", "--pid", "--ipc", "--fork", "--kill-child"];
  const shell = [systemProgram("bash"), "--norc", "-c", SCRIPT, stage];
  const running = host.launch([...mode.elevate, ...unshare, ...shell], SYSTEM_PLACE);
  let said = "";
  running.stderr.on("data", (chunk) => {
    said += chunk;
  });
  let alive = true;
  const ended = running.exit.then(() => {
    alive = false;
    return undefined;
  });
  const lines = createInterface({ input: running.stdout })[Symbol.asyncIterator]();
  const nextLine = (): Promise<string | undefined> => Promise.race([lines.next().then((line) => line.value), ended]);

  const started = (await nextLine()) === "started";
  const pid = Number(await nextLine());
  if (!pid) {
    running.stdin.end();
    await ended;
    return { started, reason: said.trim().split("\n")[0] || "it ended without a message" };
  }
  return {
    pid,
    mode,
    alive: () => alive,
    async sweep() {
      if (!alive) return;
      running.stdin.write("\n");
      await nextLine();
    },
    release() {
      alive = false;
      running.stdin.end();
    },
  };
}
