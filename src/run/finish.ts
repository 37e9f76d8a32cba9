// Deliver, report and undo. Main and post share this, so every step is safe to repeat.

import { readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { saveState } from "@actions/core";
import { loadInputs } from "../config/config.js";
import type { Job } from "../config/job.js";
import type { Checkpoints } from "../delivery/checkpoints.js";
import { deliver, dropWipBranches } from "../delivery/deliver.js";
import { openOtherPulls } from "../delivery/other-pulls.js";
import { rewordPull } from "../delivery/pull-request.js";
import { postThreadReplies, standingOf } from "../delivery/thread-replies.js";
import { collectArtifacts } from "../features/artifacts.js";
import { finishFeatures } from "../features/features.js";
import { messageOf } from "../lib/errors.js";
import { log, timed } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import type { Progress } from "../report/progress.js";
import { publishReport } from "../report/publish.js";
import { deriveReport } from "../report/report.js";
import { noteWaitingCi } from "../report/waiting-ci.js";
import { deliverReview } from "../review/deliver-review.js";
import { agentEnvironment } from "../sandbox/environment.js";
import { foldersIn, hostProgramsFile, removeFolders, transcriptFile } from "../sandbox/folders.js";
import type { Sandbox } from "../sandbox/process.js";
import { endTracked } from "../sandbox/process-tree.js";
import type { NotRun } from "../trigger/task.js";
import { DISK_FULL, isDiskFull, releaseRoom } from "../workspace/disk.js";
import { readStartingPoint, type StartingPoint } from "../workspace/entry.js";
import { addLaterStepsFiles } from "../workspace/preexisting-changes.js";
import { createWorkspace } from "../workspace/workspace.js";
import { createWorktree, type Worktree } from "../workspace/worktree.js";
import type { Ending, Phase, PlannedRun, RunContext } from "./context.js";
import { createRunContext } from "./create-context.js";
import { type Enclosure, openSandboxFor } from "./enclosure.js";
import { reopenJournal } from "./journal.js";

/** What this process has set up so far. */
export interface Resources {
  progress?: Progress;
  enclosure?: Promise<Enclosure>;
  sandbox?: Promise<Sandbox>;
  worktree?: Promise<Worktree>;
  checkpoints?: Checkpoints;
  chores?: Promise<void>;
  stops: (() => Promise<void>)[];
}

const KILLED: Ending = {
  kind: "failed",
  problem: {
    cause: "The action was killed from outside, and its post step finished the run.",
    remedy: "The runner may be short of memory. Ask again to carry on, or use a larger runner.",
  },
};

const warn = (what: string) => (error: unknown) => log.warning(`${what}: ${messageOf(error)}`);

const stopAll = ({ stops }: Resources) => Promise.allSettled(stops.splice(0).map((stop) => stop()));

/** The run fails, and its last checkpoint is delivered. */
function notCommitted(error: unknown): Ending {
  const cause = `The agent's last changes could not be committed: ${code(messageOf(error), 600)}`;
  return { kind: "failed", problem: { cause, remedy: "Ask again to carry on from the last checkpoint." } };
}

async function deliverAll(run: PlannedRun, resources: Resources, phase: Phase, worktree?: Worktree): Promise<void> {
  const { journal, signal, plan } = run;
  // There is no time for checks after a cancel, and the post step may be running because of one.
  const mayCheck = () => phase === "main" && !signal.aborted && journal.run.ending?.kind === "done";
  const rework = worktree && {
    rebase: worktree.rebase,
    recheck: async () => void (mayCheck() && (await worktree.check())),
  };
  if (plan.route !== "none" && !journal.delivery.result) {
    await deliver(run, Promise.resolve(resources.checkpoints?.stop()), rework);
    await rewordPull(run).catch((error) => journal.noteFailure("The pull request could not be reworded", error));
  }
  await postThreadReplies(run).catch((error) => journal.noteFailure("The replies were not posted", error));
  await openOtherPulls(run);
}

/** Ends and removes all that the run set up, except the files that later steps may want. */
export async function tidy(run: RunContext, resources: Resources, keepFolders = false): Promise<void> {
  const { folders, journal } = run;
  await stopAll(resources);
  await (await resources.sandbox?.catch(() => undefined))?.close().catch(warn("The sandbox could not be closed"));
  endTracked(hostProgramsFile(folders));
  await run.revokeTokens?.();
  if (keepFolders) return;
  // From here on there is nothing left for the post step to finish, and soon no journal to do it with.
  saveState("finished", "true");
  const patches = journal.delivery.result?.patches.map(({ path }) => path) ?? [];
  await removeFolders(folders, [transcriptFile(folders), ...patches]).catch(warn("Files were left behind"));
}

/** Frees the room that was kept back. Whatever filled the disk is ended first, or it would take that too. */
async function makeRoom(run: RunContext, resources: Resources): Promise<void> {
  const { journal } = run;
  const full = isDiskFull(run);
  if (full) await (await resources.sandbox?.catch(() => undefined))?.sweep();
  releaseRoom(run);
  const finished = journal.run.ending?.kind === "done" && journal.workspace.allCommitted;
  if (full && !finished) journal.save("run", { diskFull: true, ending: DISK_FULL });
}

/** Returns the step's exit code, or why the run does not count. */
export async function finish(run: RunContext, resources: Resources, phase: Phase): Promise<number | NotRun> {
  const { journal, config, task } = run;
  await makeRoom(run, resources);
  let ending = journal.run.ending ?? KILLED;
  journal.save("run", { ending });
  const [worktree] = await Promise.all([resources.worktree?.catch(() => undefined), stopAll(resources)]);
  const progressStopped = resources.progress?.stop();
  await worktree?.commitRemainingWork(phase).catch((error) => {
    ending = notCommitted(error);
    journal.save("run", { ending });
  });
  const planned = journal.run.plan && { ...run, plan: journal.run.plan };
  const delivering = planned && deliverAll(planned, resources, phase, worktree);
  await timed("delivery", () =>
    Promise.all([
      delivering,
      delivering && noteWaitingCi(planned, delivering).catch(warn("The workflows could not be read")),
      collectArtifacts(run).catch(warn("artifacts")),
      progressStopped,
    ]),
  );
  await deliverReview(run, planned && standingOf(planned).delivered);

  const report = deriveReport(journal, ending, config);
  const [commented] = await Promise.all([
    publishReport(run, report, phase),
    worktree?.leave().catch(warn("The checkout could not be put in order")),
    dropWipBranches(run).catch(warn("A branch was left behind")),
    resources.chores,
  ]);
  await finishFeatures(run, report.status);
  // The post step tries the comment again.
  await tidy(run, resources, !commented && phase === "main");
  if (journal.review.skipped) return { status: "skipped", reason: journal.review.skipped };
  // A direct run's result is in the summary and the outputs.
  const failed = report.status === "failed" || (!commented && task.kind !== "direct");
  return failed ? report.exitCode || 1 : 0;
}

/** When the first other step after `since` began, or Infinity. The runner makes a new state file for each step. */
function nextStepStart({ env: { GITHUB_STATE: own = "" } }: Job, since: number): number {
  const others = readdirSync(dirname(own)).filter((name) => name.startsWith("save_state_") && name !== basename(own));
  const births = others.map((name) => statSync(join(dirname(own), name)).birthtimeMs);
  return Math.min(...births.filter((born) => born > since));
}

/** The agent's git directory is still there, and gets a new sandbox. */
async function reopenWorktree(run: PlannedRun, resources: Resources, start: StartingPoint): Promise<Worktree> {
  const { job, config, journal } = run;
  resources.sandbox = openSandboxFor(run, job.env, []);
  const workspace = await createWorkspace(run, await resources.sandbox, agentEnvironment(job, config["pass-env"]).env);
  const laterSteps = nextStepStart(job, journal.startedAt);
  // A git directory that the agent wrecked fails here, and is repaired when the work is committed.
  await addLaterStepsFiles(workspace, start.preexisting, laterSteps).catch(() => {});
  return createWorktree(workspace, start);
}

/** Finishes a run whose main step could not. */
export async function recoverRun(job: Job, root: string): Promise<void> {
  const folders = foldersIn(root);
  endTracked(hostProgramsFile(folders));
  const journal = reopenJournal(folders);
  const run = await createRunContext(job, loadInputs(job.env).config, folders, journal);
  const { admitted, plan } = journal.run;
  const resources: Resources = { stops: [] };
  if (!admitted) return tidy(run, resources);
  log.info("The main step did not finish, so this one does.");
  await makeRoom(run, resources);
  const start = readStartingPoint(folders);
  if (plan && start && !journal.workspace.left) {
    resources.worktree = reopenWorktree({ ...run, plan }, resources, start);
    await resources.worktree.catch((error) =>
      log.warning(`Only the last checkpoint can be delivered: ${messageOf(error)}`),
    );
  }
  await finish(run, resources, "post");
}
