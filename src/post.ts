// The post step: it finishes a run whose main step could not, and removes the run's files. It never fails the job.
import { readJob } from "./config/job.js";
import { messageOf } from "./lib/errors.js";
import { removeLeftovers } from "./run/leftovers.js";

export async function postStep(root: string): Promise<number> {
  try {
    if (!process.env.STATE_finished) await (await import("./run/finish.js")).recoverRun(readJob(process.env), root);
    removeLeftovers(root);
  } catch (error) {
    // Loaded only here, as the log's library would double the time of a step that has nothing to finish.
    const { log } = await import("./lib/log.js");
    log.warning(`The run could not be finished: ${messageOf(error)}`);
  }
  return 0;
}
