import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { unlessDiskFull } from "../lib/errors.js";
import { textIfReadable } from "./paths.js";
import { type Launcher, signalProcess } from "./process.js";

export interface ProcessRow {
  pid: number;
  parent: number;
  /** The session on Linux, the process group elsewhere. A launched program leads both. */
  leader: number;
  state: string;
  /** Tells a process from a later one with the same id. */
  started: string;
}

function rowFromProc(pid: string): ProcessRow[] {
  const stat = textIfReadable(`/proc/${pid}/stat`);
  if (!stat) return [];
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state = "", parent, , leader] = fields;
  return [{ pid: Number(pid), parent: Number(parent), leader: Number(leader), state, started: fields[19] ?? "" }];
}

function rowsFromPs(selection: string[]): ProcessRow[] {
  const columns = ["pid", "ppid", "pgid", "state", "lstart"].flatMap((name) => ["-o", `${name}=`]);
  const { stdout } = spawnSync("/bin/ps", [...selection, ...columns], { env: {}, encoding: "utf8" });
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +(\S)\S* +(.*\S)/gm)].map(
    ([, pid, parent, leader, state = "", started = ""]) => ({
      pid: Number(pid),
      parent: Number(parent),
      leader: Number(leader),
      state,
      started,
    }),
  );
}

export function processRow(pid: number): ProcessRow | undefined {
  return (process.platform === "linux" ? rowFromProc(String(pid)) : rowsFromPs(["-p", String(pid)]))[0];
}

function allRows(): ProcessRow[] {
  if (process.platform !== "linux") return rowsFromPs(["-A"]);
  return readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? rowFromProc(name) : []));
}

export type Leader = Pick<ProcessRow, "pid" | "started">;

/** The live processes that these leaders started: their sessions, and the sessions that those went on to start. */
export function processesUnder(leaders: Leader[]): ProcessRow[] {
  const rows = allRows();
  const started = new Map(rows.map((row) => [row.pid, row.started]));
  const ours = leaders.filter((leader) => (started.get(leader.pid) ?? leader.started) === leader.started);
  const pids = new Set(ours.map((leader) => leader.pid));
  for (let size = 0; size < pids.size; ) {
    size = pids.size;
    for (const row of rows) if (pids.has(row.leader) || pids.has(row.parent)) pids.add(row.pid);
  }
  return rows.filter((row) => pids.has(row.pid) && row.state !== "Z");
}

export function signalTrees(leaders: Leader[], signal: NodeJS.Signals, spare = (_: ProcessRow) => false): void {
  const signalled = new Set<number>();
  for (;;) {
    const fresh = processesUnder(leaders).filter((row) => !signalled.has(row.pid) && !spare(row));
    for (const { pid } of fresh) {
      signalled.add(pid);
      signalProcess(pid, signal);
    }
    // A kill must also reach what was forked meanwhile. Other signals leave a program free to start its clean-up.
    if (signal !== "SIGKILL" || fresh.length === 0) return;
  }
}

/** Notes each launch in `file`, so that even a later process can end the program, with all that it started. */
export const tracked = (launcher: Launcher, file: string): Launcher => ({
  launch(argv, spawnOptions) {
    const running = launcher.launch(argv, spawnOptions);
    const leader = running.pid ? processRow(running.pid) : undefined;
    if (!leader) return running;
    unlessDiskFull(() => appendFileSync(file, `${JSON.stringify(leader)}\n`));
    return { ...running, kill: (signal) => signalTrees([leader], signal) };
  },
});

export function endTracked(file: string): void {
  if (!existsSync(file)) return;
  // A kill or a full disk may have cut a line short.
  const lines = readFileSync(file, "utf8").match(/\{[^{}]*\}/g) ?? [];
  signalTrees(
    lines.map((line) => JSON.parse(line)),
    "SIGKILL",
  );
  rmSync(file);
}
