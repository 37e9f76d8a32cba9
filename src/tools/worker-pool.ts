// The action's side of the workers. The agent can kill, stop or impersonate one, so nothing about them is trusted.

import { cpSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { clip, duration, oneLine, parseJson } from "../lib/format.js";
import { isWithin } from "../sandbox/paths.js";
import type { RunningProgram } from "../sandbox/process.js";
import type { ToolScope } from "./files/reach.js";
import type { ToolOutcome, ToolSetting } from "./toolbox.js";
import type { WorkerJobs } from "./worker.js";

const MOST_WORKERS = 3;
/** Most calls take a millisecond or two, which is less than starting a worker. */
const PATIENCE_MS = 50;
const LONGEST_CALL_MS = 120_000;
/** Kept free in each result for a remark on the call's arguments. */
const REMARK_CHARACTERS = 150;
/** JSON spells a control character with six. */
const WORST_SPELLING = 6;

export type AskWorker = <Job extends keyof WorkerJobs>(
  job: Job,
  args: WorkerJobs[Job],
  signal: AbortSignal,
) => Promise<ToolOutcome>;

interface Call {
  order: string;
  attempts: number;
  settle(outcome: ToolOutcome): void;
}

interface Worker {
  program: RunningProgram;
  state: "starting" | "idle" | "asked" | "working";
  call?: Call;
}

const failure = (text: string): ToolOutcome => ({ text: `Error: ${text}`, failed: true });

/** With `uses: ./` the bundle lies in the checkout, where the agent may rebuild it, so the workers run a copy. */
function workerEntry({ checkout, shared }: ToolScope): string {
  const entry = realpathSync(process.argv[1] ?? "");
  if (!isWithin(checkout, entry)) return entry;
  cpSync(dirname(entry), join(shared, "tools"), { recursive: true });
  return join(shared, "tools", basename(entry));
}

function outcomeIn(reply: string, room: number): ToolOutcome | undefined {
  const { text, failed } = Object(parseJson(reply));
  if (typeof text !== "string") return undefined;
  return failed ? failure(clip(text, room)) : { text: clip(text, room), failed: false };
}

/**
 * Starts one worker now, and more while calls wait. Each serves one call at a time, as a search holds its thread: so
 * slow calls run side by side, and ending one that hangs harms no other.
 */
export function startWorkers(setting: ToolSetting): AskWorker {
  const { sandbox, spawnOptions, folders, isolated } = setting;
  const room = setting.resultCharacters - REMARK_CHARACTERS;
  const checkout = realpathSync(spawnOptions.cwd);
  const { agent, shared, scratch } = folders;
  const scope: ToolScope = { checkout, home: spawnOptions.env.HOME ?? agent, agent, shared, scratch, isolated, room };
  const argv = [process.execPath, workerEntry(scope), "tools"];
  // None of the agent's variables, such as NODE_OPTIONS. ripgrep would keep its code in a temporary folder.
  const options = { ...spawnOptions, cwd: "/", env: { TMPDIR: "/dev/null" } };
  const limitMs = Math.min(LONGEST_CALL_MS, setting.commandTimeoutMinutes * 60_000);
  const workers = new Set<Worker>();
  const waiting = new Set<Call>();

  function dispatch(): void {
    for (const call of waiting) {
      const worker = [...workers].find(({ state }) => state === "idle");
      if (!worker) break;
      waiting.delete(call);
      Object.assign(worker, { state: "asked", call });
      worker.program.stdin.write(call.order);
    }
    if (waiting.size > 0 && workers.size === 0) start();
  }

  function retire(worker: Worker, why: string): void {
    if (!workers.delete(worker)) return;
    worker.program.kill("SIGKILL");
    // A worker that cannot start counts against the first call in line, or they would be started without end.
    const call = worker.state === "starting" && workers.size === 0 ? [...waiting][0] : worker.call;
    if (call && worker.state !== "working" && ++call.attempts < MOST_WORKERS + 2) waiting.add(call);
    else call?.settle(failure(`The tool's process ${why}. Check what was done, and try again.`));
    dispatch();
  }

  function hear(worker: Worker, line: string): void {
    if (!line && worker.state === "asked") worker.state = "working";
    else if (!line && worker.state === "starting") worker.state = "idle";
    else {
      const { call } = worker;
      const outcome = worker.state === "working" && outcomeIn(line, room);
      if (outcome) {
        Object.assign(worker, { state: "idle", call: undefined });
        call?.settle(outcome);
      } else retire(worker, "gave a broken reply");
    }
    dispatch();
  }

  function start(): void {
    const program = sandbox.launch(argv, options);
    const worker: Worker = { program, state: "starting" };
    workers.add(worker);
    let unfinished = "";
    let complaint = "";
    program.stdout.setEncoding("utf8").on("data", (text: string) => {
      if (!workers.has(worker)) return;
      const lines = (unfinished + text).split("\n");
      unfinished = lines.pop() ?? "";
      for (const line of lines) hear(worker, line);
      if (unfinished.length > (room + 100) * WORST_SPELLING) retire(worker, "gave a broken reply");
    });
    program.stderr.setEncoding("utf8").on("data", (text: string) => {
      complaint = (complaint + text).slice(-1000);
    });
    void program.exit.then((code) => retire(worker, `ended with status ${code} ${oneLine(complaint, 300)}`.trim()));
  }

  start();
  return (job, args, signal) =>
    new Promise((resolve) => {
      const call: Call = { order: `${JSON.stringify({ job, args, scope })}\n`, attempts: 0, settle };
      const stop = () => giveUp("The run ended first.");
      const deadline = setTimeout(giveUp, limitMs, `Ended after ${duration(limitMs)}. Ask for less at a time.`);
      const patience = setInterval(() => {
        const isCrowded = waiting.has(call) && [...workers].every(({ state }) => state !== "starting");
        if (isCrowded && workers.size < MOST_WORKERS) start();
      }, PATIENCE_MS);

      function settle(outcome: ToolOutcome): void {
        clearTimeout(deadline);
        clearInterval(patience);
        signal.removeEventListener("abort", stop);
        waiting.delete(call);
        resolve(outcome);
      }

      function giveUp(why: string): void {
        settle(failure(why));
        const stuck = [...workers].filter((worker) => worker.call === call || worker.state === "starting");
        for (const worker of stuck) {
          workers.delete(worker);
          worker.program.kill("SIGKILL");
        }
        dispatch();
      }

      // A change is left to finish, as killing its worker could leave half a file.
      if (!["writeText", "editText"].includes(job)) signal.addEventListener("abort", stop);
      waiting.add(call);
      dispatch();
    });
}
