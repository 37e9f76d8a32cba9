import { createInterface } from "node:readline";
import { bareHost, NO_SETTINGS, SYSTEM_PATH, systemProgram } from "./host.js";

/** One way to get the right to mount. */
export interface Mode {
  name: "root" | "sudo" | "user namespace";
  /** Goes before a command that needs that right. */
  elevate: string[];
  unshare: string[];
  nsenter: string[];
  /** How setpriv gives the right up again. `confine` in trampoline.ts does the same. */
  drop: string[];
  /** Where the user is root only in a namespace: how unshare makes another below it, with the user's own ids. */
  ownIds?: string;
}

/** The modes that this user could have, best first. */
export function possibleModes(): Mode[] {
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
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
  const drop = [`--reuid=${uid}`, `--regid=${gid}`, "--clear-groups"];
  return [
    {
      name: "sudo",
      elevate: [systemProgram("sudo"), "-n"],
      unshare: [],
      nsenter: [],
      drop: [...drop, "--bounding-set=-all", "--inh-caps=-all"],
    },
    { ...userNamespace([]), ownIds: `--map-user=${uid} --map-group=${gid}` },
  ];
}

const bash = (script: string[], zero: string) => [systemProgram("bash"), "--norc", "-c", script.join("\n"), zero];

const STRICT = `set -e; PATH=${SYSTEM_PATH}`;

/** Sets the flags that `ip link set lo up` would, so that iproute2 is not needed. As in Docker, any port is free. */
const LOOPBACK_UP = `mount -nt sysfs sysfs root; echo 0x9 >root/class/net/lo/flags; umount -n root
echo 0 2>/dev/null >/proc/sys/net/ipv4/ip_unprivileged_port_start || :`;

/** Process 1 keeps the namespace with the user's own ids open as descriptor 9. */
const keepOwnIds = (ownIds: string) => `coproc { exec unshare ${ownIds} sh -c 'echo; read _'; }
read -r _ <&"$COPROC"; exec 9<"/proc/$COPROC_PID/ns/user"; kill "$COPROC_PID"; wait`;

export const OWN_IDS = "/proc/1/fd/9";

/** Goes before a program that has entered the holder as its root, and leaves it no capability there. */
export const toOwnIds = ({ ownIds }: Mode) =>
  ownIds ? [systemProgram("nsenter"), `--user=${OWN_IDS}`, "--preserve-credentials"] : [];

/** Process 1 of a sandbox prints its id as the runner sees it, and then mounts. */
const ANNOUNCE = 'read -r pid _ </proc/self/stat; echo "$pid"';

/**
 * Then it kills everything else for each line that it reads. When the action dies, however it dies, the input ends
 * and the kernel ends the whole tree.
 */
const HOLD = `echo mounted
while read -r _; do
  for _ in {1..500}; do kill -KILL -1 2>/dev/null || break; sleep 0.002 || :; done
  echo swept
done`;

const OWN_PROCESSES = ["--pid", "--ipc", "--fork", "--kill-child"];

export type Holder = Awaited<ReturnType<typeof holding>>;

/** `stage` holds the `fstab` to apply and the `root` that it builds. Throws if the mode gives no namespaces. */
export function startHolder(mode: Mode, stage: string, walled: boolean): Promise<Holder> {
  const unshare = systemProgram("unshare");
  // Only root may switch loopback on, and only root keeps its capabilities through nsenter. The ids must be mapped
  // before the network namespace is made.
  const asRoot = mode.name === "user namespace" ? [unshare, "--user", "--map-root-user"] : [];
  const script = [
    ...[STRICT, 'cd "$0"', walled ? LOOPBACK_UP : "", ANNOUNCE],
    "mount -nc --all --fstab fstab; cd root; pivot_root . .; umount -ncl .; cd /",
    ...[mode.ownIds ? keepOwnIds(mode.ownIds) : "", HOLD],
  ];
  const namespaces = [...(walled ? ["--net"] : []), "--mount", ...OWN_PROCESSES];
  return holding(mode, walled, [...asRoot, unshare, ...namespaces, ...bash(script, stage)]);
}

/**
 * A holder with the same files as `first` and the job's network. Its processes stand beside the agent's and not below
 * them, so the agent cannot see them. Its /proc is read-only, as root needs no capability to set the kernel's switches.
 */
export function startOnlineHolder(first: Holder): Promise<Holder> {
  const { mode, pid, walled } = first;
  const enter = [
    ...[STRICT, ANNOUNCE, mode.ownIds ? `exec 9</proc/${pid}/fd/9` : ""],
    `exec nsenter --target=${pid} --mount unshare --mount bash --norc -c "$0"`,
  ];
  const mount = [STRICT, "mount -nt proc -o ro,nosuid,nodev,noexec proc /proc", walled ? "umount -n /etc/hosts" : ""];
  return holding(mode, false, [
    ...[systemProgram("nsenter"), `--target=${pid}`, ...mode.nsenter, "--ipc"],
    ...[systemProgram("unshare"), ...OWN_PROCESSES, ...bash(enter, [...mount, HOLD].join("\n"))],
  ]);
}

async function holding(mode: Mode, walled: boolean, argv: string[]) {
  const running = bareHost.launch([...mode.elevate, ...argv], NO_SETTINGS);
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

  async function whyItEnded(): Promise<string> {
    running.stdin.end();
    await ended;
    return said.trim().split("\n")[0] || "it ended without a message";
  }

  const pid = Number(await nextLine());
  if (!pid) throw new Error(await whyItEnded());
  return {
    pid,
    mode,
    /** It has a network namespace of its own. */
    walled,
    /** Settles once the mounts are made, with the reason if one failed. Nothing may enter them before. */
    mountFailure: nextLine().then((line) => (line === "mounted" ? undefined : whyItEnded())),
    alive: () => alive,
    async sweep() {
      if (!alive) return;
      running.stdin.write("\n");
      await nextLine();
    },
    /** Does not wait for the kernel to take the mounts down. Sweep first to know that nothing runs any more. */
    release() {
      alive = false;
      running.stdin.end();
    },
  };
}
