import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../config/config.js";
import type { Env, Job } from "../config/job.js";
import { type Git, gitAt, gitSettings, type Identity, identityEnv } from "../git/git.js";
import type { Journal } from "../run/journal.js";
import { type Folders, gitConfigFile } from "../sandbox/folders.js";
import { configText, type GitSetting } from "../sandbox/git-directory.js";
import { programOutput, type Sandbox, type SpawnOptions } from "../sandbox/process.js";
import { type Shell, shellAt } from "../sandbox/shell.js";
import type { WorkPlan } from "./plan.js";

/** Both sides of the wall, and the run that they serve. */
export interface Site {
  job: Job;
  config: Config;
  folders: Folders;
  journal: Journal;
  sandbox: Sandbox;
  hostGit: Git;
  identity: Identity;
  /** Fires when the run must end. */
  signal: AbortSignal;
}

/** The agent's side of the workspace. */
export interface Workspace extends Site {
  plan: WorkPlan;
  /** The agent's commands run with this. */
  spawnOptions: SpawnOptions;
  shell: Shell;
  /** The same, for the hooks and `verify-command`. */
  checkShell: Shell;
  /** The action's own git commands, which run no hook unless they name the hooks' folder. */
  sandboxGit: Git;
  /** Runs one of our own shell scripts with the arguments as `$1`, `$2`, … */
  script(text: string, args: string[], options?: { input?: string | Buffer; env?: Env }): Promise<string>;
}

function writeGlobalConfig({ job, config, folders }: Site): string {
  const file = join(folders.shared, "gitconfig");
  // Not for the repositories that a test suite makes.
  const inWorkspace = `includeIf.gitdir:${job.workspace}/.git.path`;
  const settings: GitSetting[] = [
    ["safe.directory", "*"],
    ["gc.auto", "0"],
    ["maintenance.auto", "false"],
    [inWorkspace, gitConfigFile(folders, "hooks")],
    [inWorkspace, gitConfigFile(folders, "remote")],
  ];
  if (!config.sandbox) settings.unshift(["include.path", "~/.gitconfig"]);
  writeFileSync(file, configText(settings));
  return file;
}

/** A hook or a check may run for minutes, so the end of the run ends it. */
function endingWith({ signal, sandbox }: Site, shell: Shell): Shell {
  return async (command, input) => {
    if (signal.aborted) return { code: 1, output: "The run ended first." };
    let sweeping: Promise<void> | undefined;
    const sweep = () => {
      sweeping = sandbox.sweep();
    };
    signal.addEventListener("abort", sweep);
    const result = await shell(command, input);
    signal.removeEventListener("abort", sweep);
    await sweeping;
    return result;
  };
}

export function insideOf(site: Site, plan: WorkPlan, agentEnv: Env): Workspace {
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
  const shell = shellAt(sandbox, place, config["command-timeout-minutes"]);
  return {
    ...site,
    plan,
    spawnOptions: place,
    shell,
    checkShell: endingWith(site, shell),
    sandboxGit: gitAt(sandbox, own),
    script: (text, args, options) =>
      programOutput(sandbox, ["sh", "-c", text, "sh", ...args], {
        ...own,
        ...options,
        env: { ...own.env, ...options?.env },
      }),
  };
}
