import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import {
  commandFiles,
  type Inputs,
  inputVariables,
  type Job,
  jobVariables,
  parsePairs,
  readAction,
} from "./runner-env.js";
import { createLog } from "./runner-log.js";

export const ACTION_ROOT = resolve(process.env.ACTION_ROOT || fileURLToPath(new URL("../..", import.meta.url)));
export const ACTION_NODE = process.env.ACTION_NODE || process.execPath;

type Env = Record<string, string | undefined>;

export interface RunnerOptions {
  inputs?: Inputs;
  /** The step's `env:`. `undefined` removes one of the runner's variables. */
  env?: Env;
  root?: string;
  node?: string;
  nodeOptions?: string[];
  /** False leaves out the post step, as when the runner dies. */
  post?: boolean;
  /** The job's later steps. */
  beforePost?: () => unknown;
  /** Changes each step's command. Signals go to the first program, so it should exec the rest. */
  wrap?: (argv: string[], step: "main" | "post") => string[];
  /** Gets each line as the job's log shows it. */
  onLine?: (line: string) => void;
}

/** How long the runner waits for a descendant that still holds the step's output. */
const OUTPUT_GRACE_MS = 5000;

/**
 * The live processes of a run. Only those whose working directory is under its folders have their environment
 * read, so that no one else's is.
 */
export function processesOf(trackingId: string, root: string) {
  const pids = existsSync("/proc") ? readdirSync("/proc").filter((name) => /^\d+$/.test(name)) : [];
  return pids.flatMap((pid) => {
    const fields = (file: string) => readFileSync(`/proc/${pid}/${file}`, "utf8").split("\0");
    try {
      if (!readlinkSync(`/proc/${pid}/cwd`).includes(`${root}/`)) return [];
      if (!fields("environ").includes(`RUNNER_TRACKING_ID=${trackingId}`)) return [];
      return [{ pid: Number(pid), command: fields("cmdline").join(" ").trim() }];
    } catch {
      return []; // It has ended, or is another user's.
    }
  });
}

/** Starts the action's main step, then its post step, as the runner does. */
export function startAction(job: Job, options: RunnerOptions = {}) {
  const { root = ACTION_ROOT, node = ACTION_NODE, nodeOptions = [], wrap = (argv) => argv } = options;
  const { runs } = readAction(root);
  const env = { ...jobVariables(job), ...options.env, ...inputVariables(root, options.inputs ?? {}, job.github.token) };
  const log = createLog();
  let current: ChildProcess;
  let aborted = false;

  async function step(name: "main" | "post", extra: Env) {
    const files = commandFiles(job.folders);
    const [program = "", ...args] = wrap([node, ...nodeOptions, join(root, runs[name])], name);
    const child = spawn(program, args, { cwd: job.folders.workspace, env: { ...env, ...extra, ...files } });
    // After the fork, whose cost depends on the size of this process.
    const startedAt = performance.now();
    current = child;
    child.stdin.end();
    log.startStep();
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        const shown = log.add(line);
        if (shown !== undefined) options.onLine?.(shown);
      });
    }
    let outputHeld = false;
    let grace: NodeJS.Timeout | undefined;
    child.once("exit", () => {
      grace = setTimeout(() => {
        outputHeld = true;
        child.stdout.destroy();
        child.stderr.destroy();
      }, OUTPUT_GRACE_MS);
    });
    const [exitCode, signal] = await once(child, "close");
    clearTimeout(grace);
    const read = (path: string) => readFileSync(path, "utf8");
    return {
      exitCode: exitCode as number | null,
      signal: signal as NodeJS.Signals | null,
      durationMs: performance.now() - startedAt,
      /** Something the step started still held its output 5 s after it ended. */
      outputHeld,
      outputs: parsePairs(read(files.GITHUB_OUTPUT)),
      state: parsePairs(read(files.GITHUB_STATE)),
      summary: read(files.GITHUB_STEP_SUMMARY),
      githubEnv: read(files.GITHUB_ENV),
      githubPath: read(files.GITHUB_PATH),
    };
  }

  const survivors = () => processesOf(env.RUNNER_TRACKING_ID, job.folders.root);

  async function steps() {
    const main = await step("main", {});
    await options.beforePost?.();
    const carried = {
      ...parsePairs(main.githubEnv),
      ...Object.fromEntries(Object.entries(main.state).map(([name, value]) => [`STATE_${name}`, value])),
      PATH: [...main.githubPath.split("\n").filter(Boolean).reverse(), env.PATH].join(delimiter),
    };
    const post = runs.post && options.post !== false && !aborted ? await step("post", carried) : undefined;
    return {
      ...main,
      post,
      postExitCode: post?.exitCode,
      summary: main.summary + (post?.summary ?? ""),
      /** Both steps' output as the job's page shows it: masked, from each `add-mask` on. */
      log: log.shown(),
      rawLog: log.raw(),
      annotations: log.annotations,
      /** Every log command that the runner obeyed. */
      commands: log.commands,
      masks: log.masks,
      env,
      survivors,
    };
  }

  const finished = steps().finally(log.end);
  const main = current;
  return {
    pid: main.pid as number,
    finished,
    survivors,
    log: log.shown,
    waitForLog: log.waitFor,

    /** Cancel and job timeout: three signals to the main step's process alone. */
    cancel({ termAfterMs = 7500, killAfterMs = 2500 } = {}) {
      main.kill("SIGINT");
      const timers = [
        setTimeout(() => main.kill("SIGTERM"), termAfterMs).unref(),
        setTimeout(() => main.kill("SIGKILL"), termAfterMs + killAfterMs).unref(),
      ];
      main.once("exit", () => timers.forEach(clearTimeout));
      return finished;
    },

    /** Signals the step that is running. */
    kill(signal: NodeJS.Signals = "SIGKILL") {
      current.kill(signal);
      return finished;
    },

    /** Ends the job and its orphans, with no post step. */
    async abort() {
      aborted = true;
      current.kill("SIGKILL");
      for (const { pid } of survivors()) {
        try {
          process.kill(pid, "SIGKILL");
        } catch {
          // It ended with its parent.
        }
      }
      await finished.catch(() => {});
    },
  };
}
