import { createInterface } from "node:readline";
import { bareHost, NO_SETTINGS, SYSTEM_PATH, systemProgram } from "./host.js";

/** One way to get the right to mount. */
export interface Mode {
  name: "root" | "sudo" | "user namespace";
  /** Goes before a command that needs that right. */
  elevate: string[];
  unshare: string[];
  nsenter: string[];
  /** How setpriv gives the right up again. */
  drop: string[];
}

/** The modes that this user could have, best first. */
export function possibleModes(): Mode[] {
  const uid = process.getuid?.();
  const userNamespace = (drop: string[]): Mode => ({
    name: "user namespace",
    elevate: [],
    unshare: ["--user", "--map-current-user", "--keep-caps"],
    nsenter: ["--user", "--preserve-credentials"],
    drop,
  });
  if (uid === 0) {
    // With none of these, root cannot unpack an archive or edit a checkout that another user owns.
    const drop = ["--bounding-set=-all,+chown,+dac_override,+fowner", "--inh-caps=-all"];
    return [
      { name: "root", elevate: [], unshare: [], nsenter: [], drop: ["--clear-groups", ...drop] },
      userNamespace(drop),
    ];
  }
  const drop = [`--reuid=${uid}`, `--regid=${process.getgid?.()}`, "--clear-groups"];
  return [
    {
      name: "sudo",
      elevate: [systemProgram("sudo"), "-n"],
      unshare: [],
      nsenter: [],
      drop: [...drop, "--bounding-set=-all", "--inh-caps=-all"],
    },
    // A user other than root loses its capabilities when nsenter starts the next program.
    userNamespace([]),
  ];
}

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

export interface HolderFailure {
  reason: string;
  /** The mode gave us namespaces, and it was a mount that failed. */
  started: boolean;
}

/** `stage` holds the `fstab` to apply and the `root` that it builds. */
export async function startHolder(mode: Mode, stage: string): Promise<Holder | HolderFailure> {
  const unshare = [systemProgram("unshare"), ...mode.unshare, "--mount", "--pid", "--ipc", "--fork", "--kill-child"];
  const shell = [systemProgram("bash"), "--norc", "-c", SCRIPT, stage];
  const running = bareHost.launch([...mode.elevate, ...unshare, ...shell], NO_SETTINGS);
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
