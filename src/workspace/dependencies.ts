// Set-up: installing the project's dependencies, with the network, before the agent changes or runs anything.

import { basename, join } from "node:path";
import type { Env } from "../config/job.js";
import { gitSettings, NO_LFS } from "../git/git.js";
import { startEarly } from "../lib/async.js";
import { clipMiddle } from "../lib/format.js";
import { log, timed } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { jvmProxyOptions } from "../sandbox/jvm-proxy.js";
import type { Launcher } from "../sandbox/process.js";
import { shellAt, shellQuote } from "../sandbox/shell.js";
import type { StartingPoint } from "./entry.js";
import { OUTDATED_LOCK } from "./install-commands.js";
import { beginSetup, endSetup, returnToStart } from "./setup-files.js";
import { NPM_FROM_CACHE, type SetupPlan, type SetupStep, setupToolsFolder } from "./setup-plan.js";
import type { Workspace } from "./workspace.js";

interface SetupFailure {
  step: SetupStep;
  online: boolean;
  output: string;
}

const SHOWN_OUTPUT = 1500;
/** These would push the cause out of what is shown. */
const STACK_FRAME = /^[ \t]+at .*\n/gm;

/** No question, and no request or edit that the install does not need. */
const UNATTENDED: Env = {
  CI: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_update_notifier: "false",
  COREPACK_ENABLE_AUTO_PIN: "0",
};
const FROM_CACHE: Env = {
  ...NPM_FROM_CACHE,
  CARGO_NET_RETRY: "0",
  PIP_RETRIES: "0",
};

/** Of two values the JVM takes the last, so the job's own options win. */
function withJvmProxy(env: Env): Env {
  const options = jvmProxyOptions(env);
  return options.length > 0
    ? { ...env, JAVA_TOOL_OPTIONS: options.concat(env.JAVA_TOOL_OPTIONS ?? []).join(" ") }
    : env;
}

function scriptFor({ folder, before = "", install, environment }: SetupStep, tools: string): string {
  // The first Python environment goes on the agent's PATH through this link, so that a bare `pytest` works.
  const link = `python=$(${environment}) && [ -d "$python" ] && [ ! -e "$tools/python" ] && ln -s "$python" "$tools/python"`;
  return [
    `set -eo pipefail; tools=${shellQuote(tools)}; mkdir -p "$tools/bin"; cd ${shellQuote(`./${folder}`)}`,
    before,
    // A shell of its own, as the command may change folder, exit, or end in a list that `set -e` ignores.
    `status=0; bash --norc -eo pipefail -c ${shellQuote(install)} || status=$?`,
    // An install that failed in part has still brought most of the tools.
    environment ? `${link} || true` : "",
    "exit $status",
  ].join("\n");
}

export class Dependencies {
  /** The agent may have changed files, so nothing runs online any more. */
  handedOver = false;
  /** What the run's start locks is installed. */
  succeeded = false;
  /** The start's lock files that are behind their manifests. Set-up installed from updated copies. */
  readonly outdatedLocks = new Set<string>();
  private installing?: Promise<SetupFailure[]>;
  /** These leave the run's own install whole. */
  private failuresOnBase: SetupFailure[] = [];
  private handingOver?: Promise<void>;
  private readonly notes: string[] = [];
  private stopper = new AbortController();

  /** The plan's `env` is by now all that online programs get: no secret, and nothing that leads to the broker. */
  constructor(
    private readonly workspace: Workspace,
    private readonly found: StartingPoint,
    private readonly setup: SetupPlan,
  ) {}

  async runStep(step: SetupStep, online: boolean, workspace = this.workspace): Promise<SetupFailure[]> {
    const { sandbox, spawnOptions, run } = workspace;
    const signal = AbortSignal.any([run.signal, this.stopper.signal]);
    if (signal.aborted) return [];
    const launcher: Launcher = {
      launch(argv, options) {
        const running = sandbox.launch(argv, { ...options, online });
        const kill = () => running.kill("SIGKILL");
        signal.addEventListener("abort", kill);
        void running.exit.then(() => signal.removeEventListener("abort", kill));
        return running;
      },
    };
    const env = online
      ? { ...withJvmProxy(this.setup.env), ...gitSettings([["safe.directory", "*"]]) }
      : { ...spawnOptions.env, ...FROM_CACHE };
    const shell = shellAt(
      launcher,
      { ...spawnOptions, env: { ...env, ...UNATTENDED } },
      run.config["command-timeout-minutes"],
    );
    return log.group(`Set-up${online ? "" : ", without network"}: ${step.name}`, async () => {
      const { code: exitCode, output } = await shell(scriptFor(step, setupToolsFolder(run.folders)));
      log.info(`${step.install}\n${output}\n${signal.aborted ? "Stopped." : `Exit code ${exitCode}`}`);
      return exitCode === 0 ? [] : [{ step, online, output: `${output.trim()}\nExit code ${exitCode}` }];
    });
  }

  /** A person who edits a manifest often forgets its lock file, and the agent has no network to make up for that. */
  private async installOrRelock(step: SetupStep, isOfStart: boolean): Promise<SetupFailure[]> {
    const failures = await this.runStep(step, true);
    if (!step.relock || !failures.some(({ output }) => OUTDATED_LOCK.test(output))) return failures;
    const copy = join(setupToolsFolder(this.workspace.run.folders), "updated", step.name);
    const install = `${step.relock} && install -D -m 644 ${shellQuote(basename(step.name))} ${shellQuote(copy)}`;
    if ((await this.runStep({ ...step, install }, true)).length > 0) return failures;
    if (isOfStart && !this.outdatedLocks.has(step.name)) {
      this.outdatedLocks.add(step.name);
      this.notes.push(
        `${code(step.name)} is behind its manifest, so set-up installed from an updated copy. If you have not updated it yourself, you may take that:  \`cp ${shellQuote(copy)} ${shellQuote(step.name)}\`.`,
      );
    }
    return [];
  }

  /** If the work tree cannot leave the agent's commits, nothing runs. */
  private async runOnline(commit: string, steps: SetupStep[], isOfStart = false): Promise<SetupFailure[]> {
    const { sandboxGit, run } = this.workspace;
    const moves = commit !== run.plan.start && steps.length > 0;
    const moved = moves
      ? await sandboxGit.attempt(["switch", "--quiet", "--detach", commit], { env: NO_LFS })
      : undefined;
    if (moved?.code) return steps.map((step) => ({ step, online: true, output: moved.stderr }));
    if (moves) log.info("Set-up has the network, so it runs on the files as they were before the agent's changes.");
    const failures = [];
    for (const step of steps) failures.push(...(await this.installOrRelock(step, isOfStart)));
    if (moves) await returnToStart(this.workspace);
    return failures;
  }

  private install(): Promise<SetupFailure[]> {
    this.installing ??= timed("set-up", async () => {
      beginSetup(this.workspace, this.found);
      const { commit, accepted, isOfStart, online, forBase } = this.setup;
      const onBase = await this.runOnline(this.workspace.run.plan.trusted, forBase);
      this.failuresOnBase = onBase.map((failure) => ({
        ...failure,
        step: { ...failure.step, name: `${failure.step.name} of the base` },
      }));
      const failures = await this.runOnline(commit, online, isOfStart);
      // A person's broken manifest must not leave the agent without the rest.
      if (accepted !== commit)
        await this.runOnline(
          accepted,
          failures.map(({ step }) => step),
        );
      for (const step of this.setup.offline) failures.push(...(await this.runStep(step, false)));
      return failures;
    });
    return this.installing;
  }

  /** Lets set-up run beside the model's first calls, where that is harmless. */
  start(): void {
    if (!this.setup.onDemand && !this.handingOver) void startEarly(this.install());
  }

  private report(failures: SetupFailure[]): void {
    const { journal } = this.workspace.run;
    for (const { step, online, output } of failures) {
      const why = online
        ? ""
        : ", without network: on a branch with an agent's commits, a new dependency needs `network-allow`";
      const what = `Set-up failed for ${code(step.name)}${why}`;
      log.warning(`${what}.`);
      journal.note(`${what}. The job's log has its output.`);
      this.notes.push(`${what}:\n${clipMiddle(output.replace(STACK_FRAME, ""), SHOWN_OUTPUT)}`);
    }
  }

  /** Waits for set-up to end, and lists its files. */
  handOver(): Promise<void> {
    this.handingOver ??= this.install().then(async (failures) => {
      await endSetup(this.workspace, this.found);
      this.handedOver = true;
      this.succeeded = failures.length === 0;
      if (!this.workspace.run.signal.aborted && !this.stopper.signal.aborted)
        this.report([...this.failuresOnBase, ...failures]);
    });
    return this.handingOver;
  }

  /** What the model should know of set-up. Each note is given once. */
  takeNotes = () => this.notes.splice(0);

  /** Ends a set-up that the agent has not waited for. It begins again if the agent needs it after all. */
  async stop(): Promise<void> {
    if (this.handedOver) return;
    this.stopper.abort();
    await (this.handingOver ?? this.installing);
    this.installing = undefined;
    this.stopper = new AbortController();
  }
}
