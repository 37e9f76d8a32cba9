import type { Env, Job } from "../config/job.js";
import type { RunContext } from "../run/context.js";
import { agentEnvironment } from "../sandbox/environment.js";
import { onHost } from "../sandbox/host.js";
import type { Launcher, RunOptions } from "../sandbox/process.js";

/** Settings that an installer needs even when they hold a login. */
export const INSTALLER_SETTINGS = /^((https?|no|all)_proxy|APT_CONFIG|DPKG_\w+|RUSTUP_\w+)$/i;

/** Installers run outside the sandbox, so they get none of the job's secrets and none of the checkout's settings. */
export function installerHost(job: Job): Launcher {
  const settings = Object.keys(job.env).filter((name) => INSTALLER_SETTINGS.test(name));
  const ordinary = agentEnvironment(job, settings).env;
  return onHost((name) => name in ordinary);
}

export const installerOptions = ({ folders }: RunContext, env: Env = {}): RunOptions => ({
  cwd: folders.private,
  env,
  timeoutMs: 30 * 60_000,
});
