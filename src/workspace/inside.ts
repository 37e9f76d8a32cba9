import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../config/config.js";
import type { Folders } from "../edges/folders.js";
import { type Git, gitAt, gitSettings, type Identity, identityEnv } from "../edges/git.js";
import type { Job } from "../edges/job.js";
import { output, type Place } from "../edges/process.js";
import type { Sandbox } from "../edges/sandbox/sandbox.js";
import { type Shell, shellAt } from "../edges/shell.js";
import type { Env } from "../values/addition.js";
import type { Journal } from "../values/journal.js";
import type { Plan } from "../values/work.js";

/** Both sides of the wall, and the run that they serve. */
export interface Site {
  job: Job;
  config: Config;
  folders: Folders;
  journal: Journal;
  sandbox: Sandbox;
  outside: Git;
  identity: Identity;
}

/** The agent's side of the workspace. */
export interface Inside extends Site {
  plan: Plan;
  /** The agent's commands run with this. */
  place: Place;
  shell: Shell;
  /** The action's own git commands, which run no hook unless they name the hooks' folder. */
  git: Git;
  /** Runs one of our own shell scripts with the arguments as `$1`, `$2`, … */
  script(text: string, args: string[], options?: { input?: string | Buffer; env?: Env }): Promise<string>;
}

/** Other features add git settings for the agent by writing these files. git skips one that is not there. */
export const gitConfigFile = (folders: Folders, name: "remote" | "hooks") => join(folders.shared, `${name}.gitconfig`);

export const gitQuote = (value: string) => `"${value.replace(/["\\]/g, "\\$&")}"`;

function writeGlobalConfig({ job, config, folders }: Site): string {
  const file = join(folders.shared, "gitconfig");
  const lines = [
    ...(config.sandbox ? [] : ["[include]", "path = ~/.gitconfig"]),
    "[safe]",
    "directory = *",
    "[gc]",
    "auto = 0",
    "[maintenance]",
    "auto = false",
    // Not for the repositories that a test suite makes.
    `[includeIf ${gitQuote(`gitdir:${job.workspace}/.git`)}]`,
    `path = ${gitQuote(gitConfigFile(folders, "hooks"))}`,
    `path = ${gitQuote(gitConfigFile(folders, "remote"))}`,
  ];
  writeFileSync(file, `${lines.join("\n")}\n`);
  return file;
}

export function insideOf(site: Site, plan: Plan, agentEnv: Env): Inside {
  const { sandbox, job, config } = site;
  const env = {
    ...agentEnv,
    ...identityEnv(site.identity),
    GIT_CONFIG_GLOBAL: writeGlobalConfig(site),
    GIT_TERMINAL_PROMPT: "0",
    GIT_EDITOR: "true",
    GIT_PAGER: "cat",
  };
  const place = { cwd: job.workspace, env };
  const own = {
    cwd: job.workspace,
    env: {
      ...env,
      ...gitSettings([
        ["core.hooksPath", "/dev/null"],
        ["commit.gpgSign", "false"],
      ]),
      GIT_LITERAL_PATHSPECS: "1",
    },
  };
  return {
    ...site,
    plan,
    place,
    shell: shellAt(sandbox, place, config["command-timeout-minutes"]),
    git: gitAt(sandbox, own),
    script: (text, args, options) =>
      output(sandbox, ["sh", "-c", text, "sh", ...args], { ...own, ...options, env: { ...own.env, ...options?.env } }),
  };
}
