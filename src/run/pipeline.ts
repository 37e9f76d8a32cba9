// The main step's run from top to bottom: admit, set up, work, finish.

import { setOutputs } from "../config/outputs.js";
import { changesRunner } from "../features/features.js";
import { untilAborted } from "../lib/async.js";
import { messageOf, problemOf } from "../lib/errors.js";
import { shortSha } from "../lib/format.js";
import { log, timed } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { adoptSharedComment, postRefusal } from "../report/comment.js";
import { Progress } from "../report/progress.js";
import { earlierFindings, openCounts } from "../review/earlier-findings.js";
import { checkPull } from "../trigger/admission.js";
import type { NotRun } from "../trigger/task.js";
import { answerCommand, postNotice } from "./answer-command.js";
import type { FirstQuestions } from "./begin.js";
import type { Ending, RunContext } from "./context.js";
import { runDoctor } from "./doctor/doctor.js";
import { enclose } from "./enclosure.js";
import { finish, type Resources, tidy } from "./finish.js";
import { awaitTurn, takesTurns, withdrawComment } from "./hand-over.js";
import { Listener } from "./listener.js";
import { setUp } from "./set-up.js";
import { work } from "./work.js";

/** Returns why there is no run, or nothing if there is one. A mention is told of a refusal once in a thread. */
async function admit(run: RunContext, { reading, refusing }: FirstQuestions): Promise<NotRun | undefined> {
  const { journal, config, task } = run;
  const refusal = await refusing;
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
export async function runPipeline(run: RunContext, faults: string[], asked: FirstQuestions): Promise<number | NotRun> {
  const { task, config, journal } = run;
  const { reading } = asked;
  const resources: Resources = { stops: [] };
  // The sandbox opens while GitHub answers. Nothing runs in it before the sender is admitted.
  if (!task.command && !changesRunner(run)) void enclose(run, resources);
  const notRun = await timed("admission", () => admit(run, asked));
  if (notRun) {
    await tidy(run, resources);
    return notRun;
  }

  if (task.command === "doctor") return runDoctor(run, resources, faults, reading);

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
    const prepared = await untilAborted(setUp(run, resources, faults, listener.thread), run.signal);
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
