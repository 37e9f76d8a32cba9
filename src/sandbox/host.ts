// Running programs outside the sandbox, where the job's secrets are. The agent or a fork may have written any file
// of the checkout, so no program comes from there, and no variable leads one there.
import { spawn } from "node:child_process";
import { accessSync, constants, existsSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { getExecOutput } from "@actions/exec";
import type { Env } from "../config/job.js";
import { isWithin } from "./paths.js";
import { type Launcher, type SpawnOptions, spawnGroup } from "./process.js";

export const SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";

/** The runner's own variables, which the action's libraries read and which load nothing. */
const RUNNER_VARIABLE = /^(GITHUB|RUNNER|INPUT|STATE|ACTIONS)_/;

function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : resolve(path);
}

function isInCheckout(path: string): boolean {
  const checkout = process.env.GITHUB_WORKSPACE;
  if (!checkout) return false;
  return `${path}/`.includes(`${checkout}/`) || (isAbsolute(path) && isWithin(realPathOf(checkout), realPathOf(path)));
}

/** The folders in which the host looks for programs. A relative one would depend on the working directory. */
export const hostPath = (path = process.env.PATH ?? "") =>
  path.split(":").filter((folder) => isAbsolute(folder) && !isInCheckout(folder));

/** `LD_LIBRARY_PATH`, `PYTHONPATH` and many others would have a program load files from the checkout. */
function withoutCheckout(env: Env): Env {
  const kept = Object.entries(env).flatMap(([name, value]) => {
    if (RUNNER_VARIABLE.test(name)) return [[name, value]];
    const entries = name === "PATH" ? hostPath(value) : value.split(":").filter((entry) => !isInCheckout(entry));
    return entries.length > 0 ? [[name, entries.join(":")]] : [];
  });
  return Object.fromEntries(kept);
}

/** Libraries start programs such as `tar` with this process's own variables. Call it again after adding one. */
export function dropCheckoutFromEnvironment(): void {
  const safe = withoutCheckout(process.env as Env);
  for (const name of Object.keys(process.env)) if (!(name in safe)) delete process.env[name];
  Object.assign(process.env, safe);
}

let safeEnvironment: Env | undefined;

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The full path of one of the system's own programs. sudo would search a PATH of its own for a bare name. */
export const systemProgram = (name: string) =>
  SYSTEM_PATH.split(":")
    .map((folder) => join(folder, name))
    .find(existsSync) ?? name;

/**
 * The one way to start a program on the host. It gets those of this process's variables that `inherits` accepts, and
 * then `env`, which is for values that the action itself made. A PATH in `env` is searched first.
 */
export const onHost = (inherits: (name: string) => boolean): Launcher => ({
  launch([name = "", ...args], { cwd, env }) {
    safeEnvironment ??= withoutCheckout(process.env as Env);
    const inherited = Object.entries(safeEnvironment).filter(
      ([variable]) => variable !== "GITHUB_WORKSPACE" && inherits(variable),
    );
    const path = hostPath([env.PATH, inherits("PATH") ? safeEnvironment.PATH : "", SYSTEM_PATH].join(":"));
    const candidates = name.includes("/") ? [resolve(cwd, name)] : path.map((folder) => join(folder, name));
    // A link may lead from a safe folder into the checkout.
    const program = candidates.find((candidate) => isProgram(candidate) && !isInCheckout(candidate));
    const missing = ["/bin/sh", "-c", 'echo "$0: no such program outside the checkout" >&2; exit 127', name];
    const variables = { ...Object.fromEntries(inherited), ...env, PATH: path.join(":") };
    return spawnGroup(program ? [program, ...args] : missing, { cwd, env: variables });
  },
});

/** For programs that need the job's settings and logins, such as git, docker and az. */
export const host = onHost((name) => !/^(INPUT|STATE|ACTIONS)_/.test(name));

/** For the programs that build and clear the sandbox, which get no variable of the job's. */
export const bareHost = onHost(() => false);

export const NO_SETTINGS: SpawnOptions = { cwd: "/", env: {} };

/** Starts a system program with Node's IPC channel as its input, since sudo closes every descriptor above 2. */
export const spawnWithChannel = ([program = "", ...args]: string[]) =>
  spawn(program, args, { ...NO_SETTINGS, detached: true, stdio: ["ipc", "ignore", "pipe"] });

/** Runs a short system program, such as `rm`, with no variable of the job's. */
export const runSystemProgram = ([name = "", ...args]: string[]) =>
  getExecOutput(systemProgram(name), args, {
    cwd: "/",
    env: { PATH: SYSTEM_PATH },
    silent: true,
    ignoreReturnCode: true,
  });
