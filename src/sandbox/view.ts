import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import type { Job } from "../config/job.js";
import { ActionError } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { withoutCredentials } from "../lib/secret-shapes.js";
import { loginPaths, settingsFiles } from "./environment.js";
import type { MountRule, View } from "./mounts.js";
import type { SandboxPlan } from "./open.js";
import { entryAt, expandHome, isWithin, type Link, rememberingEntries, resolveLinks, textIfReadable } from "./paths.js";
import { CERTIFICATES, neededByPathEntry, pathsNamedBy, toolchainFolders } from "./toolchains.js";
import { socketFiles } from "./wall.js";

/** Each launch runs programs from these while it is still privileged, so they are never replaced or made writable. */
const SYSTEM = ["/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/bin", "/sbin", "/lib", "/lib64"];
const NEVER_WRITABLE = [...SYSTEM, "/etc", "/run", "/dev", "/proc", "/sys"];
/** What lies in /dev/shm is no part of /dev: a runner may keep its folders there. */
const inSharedMemory = (path: string) => path.startsWith("/dev/shm/");
const touches = (folders: string[], path: string) =>
  folders.some(
    (folder) => (isWithin(folder, path) && !(folder === "/dev" && inSharedMemory(path))) || isWithin(path, folder),
  );

const DEVICE_LINKS: Link[] = [
  { path: "/dev/ptmx", target: "pts/ptmx" },
  { path: "/dev/fd", target: "/proc/self/fd" },
  ...["stdin", "stdout", "stderr"].map((name, fd) => ({ path: `/dev/${name}`, target: `/proc/self/fd/${fd}` })),
];

function kernelRules(others: MountRule[]): MountRule[] {
  const devices = ["null", "zero", "full", "random", "urandom", "tty"].map((name) => `/dev/${name}`);
  // Root needs no capability to write to these.
  const switches = ["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"].map((name) => `/proc/${name}`);
  return [
    { path: "/proc", show: "fresh", type: "proc", options: "nosuid,nodev,noexec" },
    { path: "/sys", show: "read", live: true },
    { path: "/run", show: "empty", readOnly: true },
    { path: "/dev", show: "empty", readOnly: true },
    { path: "/dev/pts", show: "fresh", type: "devpts", options: "newinstance,ptmxmode=0666,mode=0620" },
    // A fresh mount has no mount points in it.
    others.some(({ path }) => inSharedMemory(path))
      ? { path: "/dev/shm", show: "empty" }
      : { path: "/dev/shm", show: "fresh", type: "tmpfs", options: "nosuid,nodev" },
    ...[...devices, ...switches].filter(entryAt).map((path): MountRule => ({ path, show: "read" })),
  ];
}

/** The runner's work folder holds `_actions` and other repositories, and its own folder holds its registration. */
function runnerFolders({ env, temp }: Job): string[] {
  const work = basename(temp) === "_temp" ? [dirname(temp)] : [];
  const candidates = [...work.map(dirname), resolve(process.execPath, "../../../..")];
  const installed = candidates.filter((folder) =>
    [".runner", ".credentials"].some((name) => entryAt(join(folder, name))),
  );
  const files = pathsNamedBy(env, /^GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY|EVENT_PATH)$/);
  return [temp, ...work, ...installed, ...files.map(dirname), join(dirname(temp), "_actions")];
}

/** What the sandbox shows of the runner. The workspace's repositories come on top of this. */
export function viewOfRunner({ job, folders, passPaths, readable, wall }: SandboxPlan, workspace: string): View {
  const { env } = job;
  const home = env.HOME || homedir();
  const links = [...DEVICE_LINKS];
  const look = rememberingEntries();
  const realPath = (path: string) => resolveLinks(path, workspace, look)?.real;
  const real = (paths: string[]) => [...new Set(paths.flatMap((path) => realPath(path) ?? []))];
  const reach = (paths: string[]) => {
    links.push(...paths.flatMap((path) => resolveLinks(path, workspace, look)?.links ?? []));
    return real(paths);
  };
  const outside = (path: string) => !isWithin(workspace, path);

  const temporary = [
    "/tmp",
    "/var/tmp",
    ...pathsNamedBy(env, /^(TMPDIR|TMP|TEMP|XDG_(CACHE|CONFIG|DATA|STATE)_HOME)$/),
  ];
  const hidden = reach([home, "/home", "/root", ...runnerFolders(job), ...real(temporary).filter(outside)]).filter(
    (path) => !touches(SYSTEM, path) && !touches(["/run", "/dev", "/proc"], path),
  );
  reach([job.workspace, ...temporary]);
  const isHidden = (path: string) => outside(path) && hidden.some((folder) => isWithin(folder, path));
  const mayReturn = (path: string) => outside(path) && !hidden.includes(path) && !touches([folders.root, "/run"], path);
  const throwaway = (path: string): MountRule => ({
    path,
    show: touches(NEVER_WRITABLE, path) || look(path)?.isSocket() ? "read" : "overlay",
  });

  const programs = reach(pathsNamedBy(env, /^(PATH|LD_LIBRARY_PATH)$/))
    .filter(isHidden)
    .flatMap((entry) => neededByPathEntry(entry, hidden, realPath));
  const toolchains = [...reach(toolchainFolders(env, home)), ...reach(programs).filter(isHidden)].filter(mayReturn);

  const passed = passPaths.flatMap((given) => {
    const [path] = reach([resolve(workspace, expandHome(given, home))]);
    if (!path) log.warning(`\`pass-paths\` names ${given}, which does not exist.`);
    else if (hidden.includes(path) || touches([folders.root, "/proc"], path) || path === "/run") {
      const remedy = "Name only the files or folders inside it that the agent needs, or set `sandbox: false`.";
      throw new ActionError(`\`pass-paths\` names ${given}, which holds the runner's own files.`, remedy);
    }
    return path ?? [];
  });
  const isPassed = (path: string) => passed.some((folder) => isWithin(folder, path));

  const logins = real([...loginPaths(env, home, workspace), ...(wall ? socketFiles() : [])])
    .filter((path) => !isPassed(path) && !touches([...SYSTEM, "/dev", "/proc", "/sys", "/run"], path))
    .filter((path) => !isWithin(path, workspace) && !isWithin(path, "/etc") && !isWithin(folders.root, path))
    .map(
      (path): MountRule => (entryAt(path)?.isDirectory() ? { path, show: "empty" } : { path, show: "text", text: "" }),
    );
  const settings = reach(settingsFiles(env, home, workspace)).flatMap((path): MountRule[] => {
    const original = isPassed(path) ? undefined : textIfReadable(path);
    if (original === undefined) return [];
    const text = withoutCredentials(original);
    return text !== original || isHidden(path) ? [{ path, show: "text", text }] : [];
  });
  const shown = reach([...readable, ...pathsNamedBy(env, CERTIFICATES), "/etc/resolv.conf"]).filter(
    (path) => outside(path) && !hidden.includes(path) && path !== folders.private && !isWithin(folders.agent, path),
  );

  const rules: MountRule[] = [
    ...hidden.map((path): MountRule => ({ path, show: "empty" })),
    ...toolchains.map(throwaway),
    ...settings,
    ...logins,
    ...passed.filter(outside).map((path) => ({ ...throwaway(path), live: true })),
    ...shown.map((path): MountRule => ({ path, show: "read" })),
    { path: folders.root, show: "empty", readOnly: true, pinned: true },
    { path: folders.shared, show: "read", live: true },
    { path: folders.agent, show: "write" },
    { path: workspace, show: "write", pinned: true },
  ];
  return { rules: [...kernelRules(rules), ...rules], links };
}
