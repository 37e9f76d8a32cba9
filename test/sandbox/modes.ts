import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { canSandbox } from "../support/capabilities.js";

export const MODES = ["root", "sudo", "user namespace"] as const;
export type Mode = (typeof MODES)[number];

const SYSTEM_ENV = { PATH: "/usr/sbin:/usr/bin:/sbin:/bin" };
const isRoot = process.getuid?.() === 0;
const USER = "infer-test";
const UID = 54321;

const succeeds = ([program, ...args]) => spawnSync(program, args, { env: SYSTEM_ENV }).status === 0;

/** The user exists only in this mount namespace, through a layer over /etc, so the machine stays as it is. */
const BECOME = `set -e
mount -t overlay overlay -o "lowerdir=$0:/etc" /etc
mount -t tmpfs -o mode=755 tmpfs /run
exec setpriv --reuid=${UID} --regid=${UID} --clear-groups "$@"`;

/**
 * The command that runs `argv` as a user for whom the action picks this mode. It keeps the caller's environment and
 * process id, so signals reach `argv`. What is in `folder` at this moment is handed to that user.
 * Other users than root get `argv` back: they can only test the mode that they have.
 */
export function asUser(mode: Mode, folder: string, argv: string[]): string[] {
  if (mode === "root" || !isRoot) return argv;
  const layers = ["-path", join(folder, "etc-*"), "-prune"];
  execFileSync("find", [folder, ...layers, "-o", "-exec", "chown", "-h", `${UID}:${UID}`, "{}", "+"]);
  const etc = mkdtempSync(join(folder, "etc-"));
  const extend = (name, line) => writeFileSync(join(etc, name), `${readFileSync(join("/etc", name))}${line}\n`);
  extend("passwd", `${USER}:x:${UID}:${UID}::/nonexistent:/bin/sh`);
  extend("group", `${USER}:x:${UID}:`);
  writeFileSync(join(etc, "shadow"), `${USER}:*:20000::::::\n`, { mode: 0o600 });
  const rights = mode === "sudo" ? `${USER} ALL=(ALL) NOPASSWD: ALL\n` : "";
  writeFileSync(join(etc, "sudoers"), `Defaults !fqdn, !syslog\n${rights}`, { mode: 0o440 });
  execFileSync("chmod", ["755", etc]);
  // Not sh: dash drops variables with a hyphen in their name, as inputs have.
  return ["unshare", "--mount", "bash", "--norc", "-c", BECOME, etc, ...argv];
}

const UNSHARE = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "true"];
const PROBES = {
  root: UNSHARE,
  sudo: ["sudo", "-n", ...UNSHARE],
  "user namespace": ["unshare", "--user", "--map-current-user", "--keep-caps", ...UNSHARE.slice(1)],
};

/** Whether tests can run the action in this mode here. */
export function hasMode(mode: Mode): boolean {
  if (!canSandbox) return false;
  if (mode === "root") return isRoot && succeeds(PROBES.root);
  if (!isRoot) return succeeds(PROBES[mode]) && (mode === "sudo" || !succeeds(PROBES.sudo));
  const folder = mkdtempSync(join(tmpdir(), "infer-mode-"));
  try {
    return succeeds(asUser(mode, folder, PROBES[mode]));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
