import { spawnSync } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";

export const isCi = process.env.CI === "true";

/** The program's path. The sbin folders are searched too, for `sshd`. */
export function which(program: string) {
  const folders = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin", "/sbin"];
  return folders
    .map((folder) => join(folder, program))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

/** For `skipIf`. In CI nothing may be skipped for want of a program, so there it throws. */
export function has(program: string) {
  if (which(program)) return true;
  if (isCi) throw new Error(`${program} is not installed, and CI may not skip the tests that need it.`);
  return false;
}

export const realCli = process.env.TEST_AGENT === "bundled" ? undefined : which("infer");

const UNSHARE = ["unshare", "--mount", "--pid", "--ipc", "--fork", "--kill-child"];
const MOUNT = ["mount", "-t", "proc", "proc", "/proc"];
const LAUNCHES = {
  root: [...UNSHARE, ...MOUNT],
  sudo: ["sudo", "-n", ...UNSHARE, ...MOUNT],
  "user namespace": [...UNSHARE, "--user", "--map-current-user", "--keep-caps", ...MOUNT],
};

const launches = ([program = "", ...args]: string[]) =>
  spawnSync(program, args, { env: { PATH: process.env.PATH }, stdio: "ignore" }).status === 0;

export const sandboxSwitchedOff = process.env.TEST_SANDBOX === "off";

/** The first way in which this machine can make namespaces. */
export const sandboxMode = sandboxSwitchedOff
  ? undefined
  : Object.entries(LAUNCHES).find(([, argv]) => launches(argv))?.[0];

export const canSandbox = sandboxMode !== undefined;

/** Which agent runs, and whether in a sandbox. */
export function describeCapabilities() {
  const whyBundled = process.env.TEST_AGENT === "bundled" ? "TEST_AGENT=bundled" : "`infer` is not on PATH";
  const whyOff = sandboxSwitchedOff ? "TEST_SANDBOX=off" : "this machine cannot make namespaces";
  return [
    realCli ? `Agent: the real CLI (${realCli})` : `Agent: the bundled one (${whyBundled})`,
    canSandbox ? `Sandbox: on (${sandboxMode})` : `Sandbox: off (${whyOff}), so runs use \`sandbox: false\``,
  ];
}
