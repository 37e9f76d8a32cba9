import type { Env } from "../config/job.js";
import type { World } from "../run/create-context.js";
import { agentEnvironment } from "../sandbox/environment.js";
import { envOutside, SYSTEM_PATH } from "../sandbox/host.js";
import type { SpawnOptions } from "../sandbox/process.js";

/** Settings that an installer needs even when they hold a login. */
export const INSTALLER_SETTINGS = /^((https?|no|all)_proxy|APT_CONFIG|DPKG_\w+|RUSTUP_\w+)$/i;

/** Installers run outside the sandbox, so they get none of the job's secrets and none of the checkout's settings. */
export function installerOptions({ job, folders }: World, env: Env = {}): SpawnOptions & { timeoutMs: number } {
  const settings = Object.keys(job.env).filter((name) => INSTALLER_SETTINGS.test(name));
  const ordinary = envOutside(job, agentEnvironment(job, settings).env);
  const PATH = `${ordinary.PATH}:${SYSTEM_PATH}`;
  return { cwd: folders.private, env: { ...ordinary, PATH, ...env }, timeoutMs: 30 * 60_000 };
}
