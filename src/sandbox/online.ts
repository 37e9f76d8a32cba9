import { PassThrough } from "node:stream";
import { startEarly } from "../lib/async.js";
import { messageOf } from "../lib/errors.js";
import { enterHolder } from "./enter.js";
import { type Holder, startOnlineHolder } from "./holder.js";
import type { RunningProgram, Sandbox, SpawnOptions } from "./process.js";

/** Starts programs with the holder's files and the job's network. Each gets a holder of its own, which ends with it. */
export function onlineBeside(first: Holder): Omit<Sandbox, "close"> {
  const active = new Set<RunningProgram>();

  async function openOnline(): Promise<Sandbox> {
    const holder = await startOnlineHolder(first);
    const failure = await holder.mountFailure;
    if (failure) throw new Error(failure);
    return enterHolder(holder);
  }

  function launch(argv: string[], spawnOptions: SpawnOptions): RunningProgram {
    const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
    const opening = openOnline();
    const starting = opening.then((sandbox) => sandbox.launch(argv, spawnOptions));

    async function run(): Promise<number> {
      try {
        const running = await starting;
        stdin.pipe(running.stdin);
        running.stdout.pipe(stdout);
        running.stderr.pipe(stderr);
        return await running.exit;
      } catch (error) {
        stdout.end();
        stderr.end(`Cannot start ${argv[0]} with the job's network: ${messageOf(error)}`);
        return 127;
      } finally {
        await (await opening.catch(() => undefined))?.close();
        active.delete(program);
      }
    }

    const kill = (signal: NodeJS.Signals) => void startEarly(starting.then((running) => running.kill(signal)));
    const program = { pid: undefined, stdin, stdout, stderr, exit: run(), kill };
    active.add(program);
    return program;
  }

  return {
    launch,
    async sweep() {
      for (const program of active) program.kill("SIGKILL");
      await Promise.all([...active].map(({ exit }) => exit));
    },
  };
}
