import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import type { Config } from "../config/config.js";
import { CLI_PIN } from "../config/inputs.js";
import type { Job } from "../config/job.js";
import { writeDestination } from "../config/parsers.js";
import { type Git, gitOnHost } from "../git/git.js";
import type { Token } from "../github/token.js";
import { plural } from "../lib/format.js";
import { log } from "../lib/log.js";
import type { Effects } from "../run/context.js";
import type { Folders } from "../sandbox/folders.js";
import { shellQuote } from "../sandbox/shell.js";
import { dryGitHub, remember, would } from "./github.js";
import { scriptedModels } from "./scenarios.js";

type Switch = { [Name in keyof Config]: [name: Name, off: Config[Name], action: string] }[keyof Config];

/** All that would install something, reach another service, or run the repository's code with no sandbox around it. */
const SWITCHED_OFF: Switch[] = [
  ["sandbox", false, "isolate the agent in a sandbox"],
  ["apt", [], "install packages"],
  ["languages", [], "install toolchains"],
  ["setup-command", false, "run setup-command"],
  ["skills", [], "install skills"],
  ["plugins", [], "install plugins"],
  ["skills-discovery", false, "list the skills catalogue"],
  ["agents", [], "start A2A agents"],
  ["memory-repo", "", "sync the agent's memory"],
  ["mcp-config", "", "start the MCP servers"],
  ["otel-exporter-otlp-endpoint", undefined, "export telemetry"],
  ["record-demo", false, "record a demo, if asked for one"],
  ["sign-commits", false, "sign the commits"],
  ["enable-git-hooks", false, "run the repository's hooks, if it has any"],
  ["verify-command", "", "check the work with verify-command"],
  ["output-schema", "", "hold the answer to output-schema"],
];

function sayWhatIsOff(config: Config): void {
  would(config["infer-path"] ? `run ${config["infer-path"]}` : `install infer ${config.version}`);
  const reachable = config["network-allow"].map(writeDestination).join(", ");
  if (config.walled) would(`close the sandbox's network${reachable && `, except for ${reachable}`}`);
  for (const [name, , action] of SWITCHED_OFF) {
    const given = config[name];
    if (!Array.isArray(given)) given && would(action);
    else if (given.length > 0) would(`${action}: ${given.join(", ")}`);
  }
}

async function pretendPush(folders: Folders, git: Git, refspec: string) {
  const [commit = "", ref = ""] = refspec.split(":");
  const branch = ref.replace("refs/heads/", "");
  if (commit) would(`push to ${branch}`, await git(["show", "--stat", "--format=%h %s", commit]));
  else would(`delete the branch ${branch}`);
  remember(folders, { heads: { [branch]: commit } });
  return { code: 0, stdout: "", stderr: "" };
}

/** The same effects, except that nothing outside the run's folders changes. Post gets the copy that main made. */
export async function dryRun(real: Effects, folders: Folders, token: Token): Promise<Effects> {
  const scenario = real.config["mock-agent-scenario"];
  const workspace = join(folders.root, "checkout");
  const launcher = join(folders.shared, "bundled-agent");
  if (!existsSync(workspace)) {
    log.info(`===== DRY RUN (${scenario}): a scripted agent works on a copy, and nothing is written to GitHub =====`);
    sayWhatIsOff(real.config);
    const self = [process.execPath, process.argv[1] ?? ""].map(shellQuote).join(" ");
    writeFileSync(launcher, `#!/bin/sh\nexec ${self} "$@"\n`, { mode: 0o755 });
    await copyCheckout(real.job, folders, token, workspace);
  }
  const job = { ...real.job, workspace, env: { ...real.job.env, GITHUB_WORKSPACE: workspace } };
  const off = Object.fromEntries(SWITCHED_OFF.map(([name, value]) => [name, value]));
  // No spread of `real`: a way out that is added to it must not compile until it has a dry form here.
  return {
    job,
    config: { ...real.config, ...off, "infer-path": launcher, version: CLI_PIN },
    github: dryGitHub(real.github, job, folders, token),
    resolveModel: (name) => name || "dry-run/scripted",
    createModels: (onUsage) => scriptedModels(scenario, onUsage),
    push: (git, refspec) => pretendPush(folders, git, refspec),
    pushLfs: async (_, ids) => would(`upload ${plural(ids.length, "LFS object")}`),
    async uploadArtifact(name, files, root) {
      would(`upload the artifact ${name}`, files.map((file) => relative(root, file)).join("\n"));
      return job.runUrl;
    },
    explain: (title, text) => log.info(`===== DRY RUN: ${title} =====\n${text}`),
  };
}

const PROBE_MS = 5000;

/** Clones the checkout's last commit into `copy`, and only reads the checkout. */
async function copyCheckout(job: Job, folders: Folders, token: Token, copy: string): Promise<void> {
  mkdirSync(copy);
  // The run then asks for a checkout, as a real one would.
  if (!existsSync(join(job.workspace, ".git"))) return;
  const git = gitOnHost(folders, job.serverUrl, token, { cwd: copy, env: {} });
  await git(["clone", "--quiet", "--shared", "--origin=origin", job.workspace, "."]);
  await git(["remote", "set-url", "origin", job.repoUrl]);
  if ((await git.attempt(["ls-remote", job.repoUrl, "HEAD"], { timeoutMs: PROBE_MS })).code === 0) return;
  log.warning(`[dry-run] git cannot read ${job.repoUrl}, so the checkout stands in for it.`);
  await git(["config", `url.${copy}.insteadOf`, job.repoUrl]);
}
