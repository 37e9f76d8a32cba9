// The entry of the main step, of the post step and of the bundled agent. It loads only what the event needs.
import { readFileSync } from "node:fs";
import { readConfig } from "./config/config.js";
import { type Job, readJob } from "./config/job.js";
import { saveState, setOutputs } from "./config/outputs.js";
import { basicCredential } from "./git/git.js";
import { messageOf, problemOf } from "./lib/errors.js";
import { log } from "./lib/log.js";
import { redactByShape } from "./lib/redact.js";
import { outputsWithoutRun } from "./report/publish.js";
import { removeLeftovers } from "./run/leftovers.js";
import { readTask } from "./trigger/event.js";

function readInputs(job: Job) {
  const reading = readConfig(job.env);
  const { config, secrets } = reading;
  for (const secret of secrets) log.mask(secret);
  if (config["github-token"]) log.mask(basicCredential(config["github-token"]));
  log.setDebug(config.debug || job.env.RUNNER_DEBUG === "1");
  redactByShape(config["enable-heuristic-redaction"]);
  return reading;
}

async function mainStep(job: Job): Promise<number> {
  saveState(job, "started", "true");
  try {
    const reading = readInputs(job);
    const payload = job.env.GITHUB_EVENT_PATH ? JSON.parse(readFileSync(job.env.GITHUB_EVENT_PATH, "utf8")) : {};
    const request = await readTask(job.eventName, payload, reading.config);
    const end = "status" in request ? request : await (await import("./run/pipeline.js")).main(job, reading, request);
    if (typeof end === "number") return end;
    (end.notice ? log.notice : log.info)(end.reason);
    setOutputs(job, outputsWithoutRun(end.status, end.reason));
    return 0;
  } catch (error) {
    const { cause, remedy } = problemOf(error);
    log.error(`${cause}\n${remedy}`);
    setOutputs(job, outputsWithoutRun("failed", "Agent failed with exit code 1"));
    return 1;
  }
}

/** Never fails the job. */
async function postStep(job: Job, root: string): Promise<number> {
  try {
    if (!job.env.STATE_finished) await (await import("./post.js")).post(job, readInputs(job).config, root);
    removeLeftovers(root);
  } catch (error) {
    log.warning(`The run could not be finished: ${messageOf(error)}`);
  }
  return 0;
}

async function enter(job: Job, args: string[]): Promise<number> {
  if (args.length > 0) return (await import("./dry-run/stand-in/cli.js")).runBundledAgent(args, job.env);
  if (!job.env.STATE_started) return mainStep(job);
  return job.env.STATE_folder ? postStep(job, job.env.STATE_folder) : 0;
}

const exitCode = await enter(readJob(process.env), process.argv.slice(2));
// An open socket must not hold the step up.
process.stdout.write("", () => process.exit(exitCode));
