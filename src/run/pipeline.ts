import { setFlagsFromString } from "node:v8";
import type { ParsedInputs } from "../config/config.js";
import type { Job } from "../config/job.js";
import { saveState } from "../config/outputs.js";
import { fetchThread } from "../github/fetch-thread.js";
import { messageOf, problemOf } from "../lib/errors.js";
import { firstRequestSent } from "../lib/http.js";
import { log, timed } from "../lib/log.js";
import { Progress } from "../report/progress.js";
import { createFolders } from "../sandbox/folders.js";
import type { NotRun, Task } from "../trigger/task.js";
import { acknowledge, admit } from "./admit.js";
import type { Ending } from "./context.js";
import { type OpenRun, openRun } from "./create-context.js";
import type { Resources } from "./finish.js";
import { startJournal } from "./journal.js";

function endOnSignals(run: OpenRun): void {
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.on(signal, () => {
      log.info(`${signal}: stopping the agent and delivering its work.`);
      run.end({ kind: "cancelled" });
    });
  }
  // Work runs side by side, so a failure may come before the step that waits for it. That step reports it.
  process.on("unhandledRejection", (error) => log.debug(`In the background: ${messageOf(error)}`));
  process.on("rejectionHandled", () => {});
}

/** The main step, for an event that asks for a run. Returns its exit code, or why there was no run after all. */
export async function main(job: Job, reading: ParsedInputs, request: Task): Promise<number | NotRun> {
  // The HTTP parser is WebAssembly. Optimising it costs more than it saves here, and holds up the exit.
  setFlagsFromString("--liftoff-only");
  const folders = createFolders(job.temp);
  const journal = startJournal(folders, request, request.model ?? reading.config.model);
  saveState(job, "folder", folders.root);
  const run = await openRun(job, reading.config, folders, journal);
  endOnSignals(run);

  const progress = new Progress(run);
  const live: Resources = { progress, stops: [] };
  const thread = timed("thread", () => fetchThread(run.github, job, request));
  const admission = timed("admission", () => admit(run, thread));
  const acknowledged = admission.then((notRun) => (notRun ? undefined : acknowledge(run, progress)));
  acknowledged.catch((error) => run.end({ kind: "failed", problem: problemOf(error) }));
  // The rest of the action loads while GitHub answers.
  await Promise.race([firstRequestSent, admission]);
  const { start } = await import("./set-up.js");
  const started = start(run, live, { faults: [...reading.faults.values()], thread, admission, acknowledged });

  const notRun = await admission;
  await acknowledged.catch(() => {});
  const { finish, tidy } = await import("./finish.js");
  if (notRun) {
    await tidy(run, live);
    return notRun;
  }
  // On a large machine V8 would let garbage from a long transcript pile up. Start-up is faster without this.
  setFlagsFromString("--heap-growing-percent=25");
  const ending = await started.catch((error): Ending => ({ kind: "failed", problem: problemOf(error) }));
  journal.save({ ending: journal.state.ending ?? ending });
  return finish(run, live);
}
