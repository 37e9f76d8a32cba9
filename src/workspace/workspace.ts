import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Env } from "../config/job.js";
import { type Git, gitAt, gitSettings, type Identity, identityEnv, QUIET_GIT } from "../git/git.js";
import { pathList } from "../git/status.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import { gitConfigFile } from "../sandbox/folders.js";
import { configText, type GitSetting } from "../sandbox/git-directory.js";
import { hostPath } from "../sandbox/host.js";
import { programOutput, type Sandbox, type SpawnOptions } from "../sandbox/process.js";
import { agentGitFolder } from "../sandbox/repositories.js";
import { type Shell, shellAt } from "../sandbox/shell.js";
import type { Hooks } from "./hooks.js";
import type { PreexistingChanges } from "./preexisting-changes.js";

/** The checkout as the agent sees it. */
export interface Workspace {
  run: PlannedRun;
  sandbox: Sandbox;
  identity: Identity;
  /** The agent's commands run with this. */
  spawnOptions: SpawnOptions;
  shell: Shell;
  /** The same, for the hooks and `verify-command`. */
  checkShell: Shell;
  /** The action's own git commands, which run no hook unless they name the hooks' folder. */
  sandboxGit: Git;
  /** The same commands and variables, in another sandbox. */
  within(sandbox: Sandbox): Workspace;
  /** Runs one of our own shell scripts with the arguments as `$1`, `$2`, … */
  script(text: string, args: string[], options?: { input?: string | Buffer; env?: Env }): Promise<string>;
}

/** The workspace once the work tree is on the run's branch. */
export interface EnteredWorkspace extends Workspace {
  /** The full paths of the files that the model wrote itself, and not through a build or a test. */
  writtenByHand: Set<string>;
  preexisting: PreexistingChanges;
  hooks?: Hooks;
}

/** Where the agent's `.git` is, seen from the host. */
export const agentGitDirectory = ({ config, folders, job }: RunContext) =>
  config.sandbox ? agentGitFolder(folders) : join(job.workspace, ".git");

/** The variables that make the sandbox's git use an index beside the agent's. */
export const spareIndex = ({ run }: Workspace, name: string) => ({
  GIT_INDEX_FILE: `${run.folders.agent}/${name}-index`,
});

export async function removePaths({ script }: Workspace, paths: string[]): Promise<void> {
  if (paths.length > 0) await script("xargs -0 rm -rf --", [], { input: pathList(paths) });
}

function writeGlobalConfig({ job, config, folders }: RunContext): string {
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
function endingWith(signal: AbortSignal, sandbox: Sandbox, shell: Shell): Shell {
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

export async function createWorkspace(run: PlannedRun, sandbox: Sandbox, agentEnv: Env): Promise<Workspace> {
  const { job, config } = run;
  const identity = await run.identity();
  // A folder of the checkout on the PATH would put its files in place of `git` or `cat`.
  const ownPrograms = { PATH: hostPath(agentEnv.PATH).join(":") };
  const env = {
    ...agentEnv,
    ...(run.plan.fork && ownPrograms),
    ...identityEnv(identity),
    ...(config["no-color"] && { NO_COLOR: "1" }),
    GIT_CONFIG_GLOBAL: writeGlobalConfig(run),
    GIT_TERMINAL_PROMPT: "0",
    GIT_EDITOR: "true",
    GIT_PAGER: "cat",
  };
  const spawnOptions = { cwd: job.workspace, env };
  const ownEnv = { ...env, ...ownPrograms, ...gitSettings(QUIET_GIT), GIT_LITERAL_PATHSPECS: "1" };
  const own = (more?: Env) => ({ cwd: job.workspace, env: { ...ownEnv, ...more } });

  function within(sandbox: Sandbox): Workspace {
    const shell = shellAt(sandbox, spawnOptions, config["command-timeout-minutes"]);
    return {
      within,
      run,
      sandbox,
      identity,
      spawnOptions,
      shell,
      checkShell: endingWith(run.signal, sandbox, shell),
      sandboxGit: gitAt(sandbox, own),
      script: (text, args, options) =>
        programOutput(sandbox, ["sh", "-c", text, "sh", ...args], { ...options, ...own(options?.env) }),
    };
  }
  return within(sandbox);
}
