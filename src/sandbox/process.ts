import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { constants } from "node:os";
import type { Readable, Writable } from "node:stream";
import type { Env } from "../config/job.js";

export interface SpawnOptions {
  cwd: string;
  env: Env;
  /** In the sandbox: the job's own network, out of the agent's sight. All that the program starts ends with it. */
  online?: boolean;
}

export interface RunningProgram {
  pid: number | undefined;
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** The exit code as a shell gives it: 128 plus the signal's number after a kill, 127 if it could not start. */
  exit: Promise<number>;
  /** Signals the program and all that it started. */
  kill(signal: NodeJS.Signals): void;
}

/** Starts programs: on the runner itself, or in the sandbox. */
export interface Launcher {
  launch(argv: string[], spawnOptions: SpawnOptions): RunningProgram;
}

/** How long to wait for the last output when a background process keeps the pipes open, or passes it on. */
const DRAIN_MS = 500;

function exitOf(child: ChildProcessWithoutNullStreams): Promise<number> {
  return new Promise((resolve) => {
    child.on("error", (error) => {
      child.stderr.emit("data", Buffer.from(error.message));
      resolve(127);
    });
    child.on("exit", (code, signal) => {
      const done = () => resolve(code ?? 128 + (signal ? constants.signals[signal] : 0));
      const timer = setTimeout(() => setImmediate(done), DRAIN_MS);
      child.on("close", () => {
        clearTimeout(timer);
        done();
      });
    });
  });
}

/** Signals a process, or with a negative id a group. One that has already ended is fine. */
export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // Already gone.
  }
}

/** Starts a program in a process group of its own. Only host.ts and the unisolated sandbox call this. */
export function spawnGroup([program = "", ...args]: string[], { cwd, env }: SpawnOptions): RunningProgram {
  const child = spawn(program, args, { cwd, env, detached: true });
  // A program may exit without reading its input.
  child.stdin.on("error", () => {});
  const { pid, stdin, stdout, stderr } = child;
  return { pid, stdin, stdout, stderr, exit: exitOf(child), kill: (signal) => pid && signalProcess(-pid, signal) };
}

export interface RunOptions extends SpawnOptions {
  input?: string | Buffer;
  timeoutMs?: number;
  /** Kills the program. */
  signal?: AbortSignal;
}

export interface RunResult {
  code: number;
  stdout: string;
  bytes: Buffer;
  stderr: string;
}

/** Runs a program to its end and collects what it prints. */
export async function runProgram(launcher: Launcher, argv: string[], options: RunOptions): Promise<RunResult> {
  const running = launcher.launch(argv, options);
  const out: Buffer[] = [];
  const err: Buffer[] = [];
  running.stdout.on("data", (chunk) => out.push(chunk));
  running.stderr.on("data", (chunk) => err.push(chunk));
  running.stdin.end(options.input);
  const kill = () => running.kill("SIGKILL");
  const timer = setTimeout(() => {
    err.push(Buffer.from(`\n${argv[0]} timed out`));
    kill();
  }, options.timeoutMs ?? 600_000);
  options.signal?.addEventListener("abort", kill);
  const code = await running.exit;
  options.signal?.removeEventListener("abort", kill);
  clearTimeout(timer);
  const bytes = Buffer.concat(out);
  return {
    code,
    bytes,
    get stdout() {
      return bytes.toString();
    },
    stderr: Buffer.concat(err).toString(),
  };
}

/** Returns the result, and throws with what the program said unless it succeeded. */
export function requireSuccess(argv: string[], result: RunResult): RunResult {
  if (result.code === 0) return result;
  const said = (result.stderr || result.stdout).trim().slice(-2000);
  throw new Error(`${argv.slice(0, 2).join(" ")} failed with exit code ${result.code}: ${said}`);
}

/** Like `runProgram`, but returns the output and throws unless the program succeeds. */
export async function programOutput(launcher: Launcher, argv: string[], options: RunOptions): Promise<string> {
  return requireSuccess(argv, await runProgram(launcher, argv, options)).stdout;
}

/** Where the CLI, its shell, hooks and every git command that touches the work tree run. */
export interface Sandbox extends Launcher {
  /** Ends every process inside, online ones too, and leaves the sandbox usable. */
  sweep(): Promise<void>;
  /** Ends every process inside, and the sandbox. Safe to repeat. */
  close(): Promise<void>;
  /**
   * Saves the files that are the sandbox's own, and of the agent's folder those in `kept`. Returns what opens
   * a throwaway sandbox with them and with the checkout as it is by then. Absent if nothing is isolated.
   */
  snapshot?(kept: string[]): Promise<() => Promise<Sandbox>>;
}
