import { envOutside } from "../edges/outside-env.js";
import type { Place } from "../edges/process.js";
import { agentEnvironment } from "../edges/sandbox/environment.js";
import { SYSTEM_PATH } from "../edges/sandbox/paths.js";
import type { World } from "../edges/world.js";
import type { Env } from "../values/addition.js";

/** Settings that an installer needs even when they hold a login. */
export const INSTALLER_SETTINGS = /^((https?|no|all)_proxy|APT_CONFIG|DPKG_\w+|RUSTUP_\w+)$/i;

/** Installers run outside the sandbox, so they get none of the job's secrets and none of the checkout's settings. */
export function installerPlace({ job, folders }: World, env: Env = {}): Place & { timeoutMs: number } {
  const settings = Object.keys(job.env).filter((name) => INSTALLER_SETTINGS.test(name));
  const ordinary = envOutside(job, agentEnvironment(job, settings).env);
  const PATH = `${ordinary.PATH}:${SYSTEM_PATH}`;
  return { cwd: folders.private, env: { ...ordinary, PATH, ...env }, timeoutMs: 30 * 60_000 };
}
