import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { gitAt, gitSettings, tokenSettings } from "../edges/git.js";
import { log } from "../edges/log.js";
import { envOutside } from "../edges/outside-env.js";
import { host } from "../edges/process.js";
import type { World } from "../edges/world.js";

const PROBE_MS = 5000;

/** Clones the checkout's last commit into `copy`, and only reads the checkout. */
export async function copyCheckout({ job, config }: World, copy: string): Promise<void> {
  mkdirSync(copy);
  // The run then asks for a checkout, as a real one would.
  if (!existsSync(join(job.workspace, ".git"))) return;
  const settings = gitSettings([
    ...tokenSettings(job.serverUrl, config["github-token"]),
    ["core.hooksPath", "/dev/null"],
  ]);
  const git = gitAt(host, { cwd: copy, env: { ...envOutside(job), ...settings, GIT_LFS_SKIP_SMUDGE: "1" } });
  await git(["clone", "--quiet", "--shared", "--origin=origin", job.workspace, "."]);
  await git(["remote", "set-url", "origin", job.repoUrl]);
  if ((await git.attempt(["ls-remote", job.repoUrl, "HEAD"], { timeoutMs: PROBE_MS })).code === 0) return;
  log.warning(`[dry-run] git cannot read ${job.repoUrl}, so the checkout stands in for it.`);
  await git(["config", `url.${copy}.insteadOf`, job.repoUrl]);
}
