import { Transform } from "node:stream";
import type { Env } from "../config/job.js";
import type { Holder } from "./holder.js";
import { bareHost, NO_SETTINGS, runSystemProgram, systemProgram } from "./host.js";
import { textIfReadable } from "./paths.js";
import type { RunningProgram, Sandbox, SpawnOptions } from "./process.js";
import { type Leader, type ProcessRow, processesUnder, processRow, signalTrees } from "./process-tree.js";
import { type Trampoline, trampolineFor } from "./trampoline.js";
import type { Wall } from "./wall.js";

function commandFor(trampoline: Trampoline, argv: string[], cwd: string, env: Env): string {
  const variables = Object.entries(env).filter(([, value]) => value !== undefined);
  if ([cwd, ...variables.flat(), ...argv].some((word) => word.includes("\0")))
    throw new Error(`Cannot start ${argv[0]}: an argument or variable holds a NUL byte`);
  return trampoline.encode({ cwd, variables, argv });
}

/** Passes on what follows the trampoline's NUL. What came before it matters only if the NUL never comes. */
function afterMark(onMark: () => void): Transform {
  let before: Buffer[] | undefined = [];
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      if (!before) return done(null, chunk);
      const mark = chunk.indexOf(0);
      if (mark < 0) {
        before.push(chunk);
        return done();
      }
      before = undefined;
      onMark();
      done(null, chunk.subarray(mark + 1));
    },
    flush: (done) => done(null, before && Buffer.concat(before)),
  });
}

/** How many PID namespaces a process is in. Anyone may read this, even of root's processes. */
const depthOf = (pid: number) =>
  textIfReadable(`/proc/${pid}/status`)
    ?.match(/^NSpid:(.*)/m)?.[1]
    ?.split("\t").length;

/** sudo and nsenter stay outside, to report how the program ended. */
const isWrapper = ({ pid }: ProcessRow) => depthOf(pid) === depthOf(process.pid);

/** Starts programs in the holder's namespaces, without its privileges. */
export function enterHolder(holder: Holder, wall?: Wall): Sandbox {
  const { elevate, nsenter } = holder.mode;
  const trampoline = trampolineFor(holder);
  const wrappers = [
    ...elevate,
    ...[systemProgram("nsenter"), `--target=${holder.pid}`, ...nsenter, "--mount", "--pid", "--ipc"],
    ...(holder.walled ? ["--net"] : []),
    ...trampoline.argv,
  ];
  /** The programs still running, and when each is inside. */
  const active = new Map<Leader, Promise<unknown>>();
  let closed = false;

  /** nsenter stops when its program does, and would sleep through the program's death. */
  async function wakeWrappers(leaders: Leader[]): Promise<void> {
    if (leaders.length === 0) return;
    const stopped = processesUnder(leaders).flatMap((row) => (row.state === "T" ? String(row.pid) : []));
    if (stopped.length === 0) return;
    await runSystemProgram([...elevate, systemProgram("bash"), "--norc", "-c", 'kill -CONT "$@"', "-", ...stopped]);
  }

  function launch(argv: string[], { cwd, env }: SpawnOptions): RunningProgram {
    // The holder's id may belong to another process by now.
    if (closed || !holder.alive())
      return bareHost.launch(["sh", "-c", "echo The sandbox has ended >&2; exit 127"], NO_SETTINGS);
    const command = commandFor(trampoline, argv, cwd, wall?.environment(env) ?? env);
    const running = bareHost.launch(wrappers, NO_SETTINGS);
    const leader = running.pid ? processRow(running.pid) : undefined;
    if (!leader) return running;
    running.stdin.write(command);

    const stderr = afterMark(() => stderr.emit("inside"));
    const inside = Promise.race([new Promise((resolve) => stderr.once("inside", resolve)), running.exit]);
    active.set(leader, inside);
    void running.exit.then(() => active.delete(leader));
    return {
      ...running,
      stderr: running.stderr.pipe(stderr),
      // Until the program is inside, there is only a wrapper to signal, and that may belong to root.
      kill: (signal) =>
        void inside.then(() => {
          signalTrees([leader], signal, isWrapper);
          if (signal === "SIGKILL") return wakeWrappers([leader]);
        }),
    };
  }

  async function sweep(): Promise<void> {
    await Promise.all(active.values());
    await wakeWrappers([...active.keys()]);
    await holder.sweep();
  }

  return {
    launch,
    sweep,
    async close() {
      closed = true;
      await sweep();
      holder.release();
    },
  };
}
