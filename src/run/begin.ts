// The start of the main step's run. It asks GitHub its first questions, and the rest of the action loads meanwhile.

import { saveState } from "@actions/core";
import type { ParsedInputs } from "../config/config.js";
import type { Job } from "../config/job.js";
import { fetchThread } from "../github/fetch-thread.js";
import type { Thread } from "../github/thread.js";
import { deadlineOf } from "../github/token.js";
import { nextRequestSent } from "../lib/http.js";
import { log, timed } from "../lib/log.js";
import { createFolders } from "../sandbox/folders.js";
import { checkSender } from "../trigger/admission.js";
import { checkRepair } from "../trigger/repair-admission.js";
import type { NotRun, Task } from "../trigger/task.js";
import type { RunContext } from "./context.js";
import { createRunContext } from "./create-context.js";
import { startJournal } from "./journal.js";

/** What has been asked by the time that the pipeline begins. */
export interface FirstQuestions {
  reading: Promise<Thread>;
  /** Why this event may not start a run, or nothing if it may. */
  refusing: Promise<NotRun | undefined>;
}

function endOnSignalsAndDeadline(run: RunContext): void {
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.on(signal, () => {
      log.info(`${signal}: stopping the agent and delivering its work.`);
      run.end({ kind: "cancelled" });
    });
  }
  const deadline = deadlineOf(run);
  if (deadline) setTimeout(() => run.end({ kind: "deadline" }), deadline - Date.now()).unref();
}

/** Returns the step's exit code, or why there was no run after all. */
export async function beginRun(job: Job, { config, faults }: ParsedInputs, task: Task): Promise<number | NotRun> {
  const folders = createFolders(job.temp);
  const journal = startJournal(folders, task, task.model ?? config.model);
  saveState("folder", folders.root);
  const run = await createRunContext(job, config, folders, journal);
  endOnSignalsAndDeadline(run);
  const reading = timed("thread", () =>
    fetchThread(run.github, job, task, config["branch-prefix"], config["base-branch"]),
  );
  const refusing = task.kind === "repair" ? reading.then((thread) => checkRepair(run, thread)) : checkSender(run);
  await Promise.race([nextRequestSent(), Promise.allSettled([reading, refusing])]);
  const { runPipeline } = await import("./pipeline.js");
  return runPipeline(run, [...faults.values()], { reading, refusing });
}
