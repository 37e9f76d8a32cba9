// The main step's run from top to bottom: admit, set up, work, finish.

import { saveState } from "@actions/core";
import type { ParsedInputs } from "../config/config.js";
import type { Job } from "../config/job.js";
import { setOutputs } from "../config/outputs.js";
import { changesRunner } from "../features/features.js";
import { fetchThread } from "../github/fetch-thread.js";
import type { Thread } from "../github/thread.js";
import { deadlineOf } from "../github/token.js";
import { startEarly, untilAborted } from "../lib/async.js";
import { messageOf, problemOf } from "../lib/errors.js";
import { shortSha } from "../lib/format.js";
import { nextRequestSent } from "../lib/http.js";
import { log, timed } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { loadPriceTable } from "../models/prices.js";
import { adoptSharedComment, postRefusal } from "../report/comment.js";
import { Progress } from "../report/progress.js";
import { earlierFindings, openCounts } from "../review/earlier-findings.js";
import { createFolders } from "../sandbox/folders.js";
import { checkPull, checkSender } from "../trigger/admission.js";
import { checkRepair } from "../trigger/repair-admission.js";
import type { NotRun, Task } from "../trigger/task.js";
import { answerCommand, postNotice } from "./answer-command.js";
import type { Ending, RunContext } from "./context.js";
import { createRunContext } from "./create-context.js";
import { runDoctor } from "./doctor/doctor.js";
import { enclose } from "./enclosure.js";
import { finish, type Resources, tidy } from "./finish.js";
import { awaitTurn, takesTurns, withdrawComment } from "./hand-over.js";
import { startJournal } from "./journal.js";
import { Listener } from "./listener.js";
import { setUp } from "./set-up.js";
import { work } from "./work.js";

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

/** Returns why there is no run, or nothing if there is one. A mention is told of a refusal once in a thread. */
async function admit(run: RunContext, reading: Promise<Thread>): Promise<NotRun | undefined> {
  const { journal, config, task } = run;
  const refusal = task.kind === "repair" ? await checkRepair(run, await reading) : await checkSender(run);
  if (refusal?.status === "refused" && task.kind === "repair") await postNotice(run, refusal.reason);
  // Nothing in an issue's thread can stop the run, so the first comment need not wait for it.
  const thread = refusal || task.subject?.isPull ? await reading.catch(() => undefined) : undefined;
  const notRun = refusal ?? (thread && checkPull(task, thread, config));
  if (notRun?.status === "refused" && task.kind === "mention" && thread) await postRefusal(run, notRun.reason, thread);
  if (notRun && thread && task.kind === "automatic") setOutputs({ findings: openCounts(earlierFindings(thread)) });
  if (notRun || task.command === "doctor") return notRun;
  if (task.command) return answerCommand(run, task.command, await reading);
  if (task.kind === "automatic" && thread) adoptSharedComment(run, thread);
  // Without the thread, an automatic review would start a second shared comment.
  journal.save("run", {
    admitted: task.kind !== "automatic" || thread !== undefined,
    listens: takesTurns(run, thread),
  });
  return undefined;
}

/** Returns the step's exit code, or why there was no run after all. */
export async function runTask(job: Job, { config, faults }: ParsedInputs, task: Task): Promise<number | NotRun> {
  const folders = createFolders(job.temp);
  const journal = startJournal(folders, task, task.model ?? config.model);
  saveState("folder", folders.root);
  const run = await createRunContext(job, config, folders, journal);
  endOnSignalsAndDeadline(run);
  const resources: Resources = { stops: [] };

  const reading = startEarly(
    timed("thread", () => fetchThread(run.github, job, task, config["branch-prefix"], config["base-branch"])),
  );
  const admitting = timed("admission", () => admit(run, reading));
  // The sandbox opens and the prices load while GitHub answers. Nothing runs before the sender is admitted.
  await Promise.race([nextRequestSent(), admitting]);
  if (!task.command && !changesRunner(run)) void enclose(run, resources);
  if (!task.command) void startEarly(loadPriceTable());
  const notRun = await admitting;
  if (notRun) {
    await tidy(run, resources);
    return notRun;
  }

  if (task.command === "doctor") return runDoctor(run, resources, [...faults.values()], reading);

  const progress = new Progress(run);
  resources.progress = progress;
  // Nothing is spent where no result could be posted, so the agent waits for the first comment.
  const acknowledged = progress.acknowledge().catch((error) => run.end({ kind: "failed", problem: problemOf(error) }));
  let ending: Ending = { kind: "done" };
  try {
    const listener = new Listener(run, await untilAborted(reading, run.signal));
    resources.stops.push(listener.stop);
    const withdrawal = await untilAborted(awaitTurn(run, listener, progress, acknowledged), run.signal);
    if (withdrawal) {
      await progress.stop();
      await withdrawComment(run, withdrawal).catch((error) => log.warning(messageOf(error)));
      await tidy(run, resources);
      return withdrawal;
    }
    void listener.listen();
    const prepared = await untilAborted(setUp(run, resources, [...faults.values()], listener.thread), run.signal);
    if (!journal.review.skipped) ending = await timed("agent", () => work(prepared, progress, listener, acknowledged));
  } catch (error) {
    ending = { kind: "failed", problem: problemOf(error) };
  }
  await acknowledged;
  journal.save("run", { ending: journal.run.ending ?? ending });
  if (task.kind === "repair")
    journal.note(`This run began because CI failed on ${shortSha(task.subject?.headSha ?? "")}.`);
  if (task.intent === "plan" && journal.run.ending?.kind === "done" && config["enable-git-operations"]) {
    journal.note(
      `Nothing was changed. Reply ${code(`${config["trigger-phrase"]} go ahead`)} to have this carried out.`,
    );
  }
  return finish(run, resources, "main");
}
