// The main step. An event that asks for nothing ends here, before the rest of the action is loaded.
import { saveState } from "@actions/core";
import { context } from "@actions/github";
import { loadInputs } from "./config/config.js";
import { readJob } from "./config/job.js";
import { outputsWithoutRun, setOutputs } from "./config/outputs.js";
import { problemOf } from "./lib/errors.js";
import { log } from "./lib/log.js";
import { type EventPayload, readTask } from "./trigger/event.js";

export async function mainStep(): Promise<number> {
  saveState("started", "true");
  try {
    const job = readJob(process.env);
    const inputs = loadInputs(job.env);
    const task = readTask(context.eventName, context.payload as EventPayload, inputs.config);
    const end = "status" in task ? task : await (await import("./run/begin.js")).beginRun(job, inputs, task);
    if (typeof end === "number") return end;
    (end.notice ? log.notice : log.info)(end.reason);
    setOutputs(outputsWithoutRun(end.status, end.reason));
    return 0;
  } catch (error) {
    const { cause, remedy } = problemOf(error);
    log.error(`${cause}\n${remedy}`);
    setOutputs(outputsWithoutRun("failed", "Agent failed with exit code 1"));
    return 1;
  }
}
