// Deliver, report and undo. Main and post share this, so every step is safe to repeat.

import { existsSync } from "node:fs";
import { saveState, setOutputs } from "../config/outputs.js";
import { type Checkpoints, wipBranch } from "../delivery/checkpoints.js";
import { deliver } from "../delivery/deliver.js";
import { actualBranchName, deleteBranch, pushedHead } from "../delivery/push.js";
import type { Delivery } from "../delivery/state.js";
import { type NamedFeature, takeLastStep } from "../features/features.js";
import { endOutsideGit } from "../git/remote.js";
import { messageOf, problemOf } from "../lib/errors.js";
import { log, timed } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { cannotComment } from "../report/comment.js";
import type { Progress } from "../report/progress.js";
import { outputsOf, publishComment, publishSummary } from "../report/publish.js";
import { deriveReport, type Report } from "../report/report.js";
import { removeFolders, transcriptFile } from "../sandbox/folders.js";
import type { Sandbox } from "../sandbox/process.js";
import type { NotRun } from "../trigger/task.js";
import type { Worktree } from "../workspace/worktree.js";
import type { Ending } from "./context.js";
import type { OpenRun } from "./create-context.js";
import { addNote } from "./journal.js";

/** What this process has set up so far. */
export interface Resources {
  /** Only the main step has this. */
  progress?: Progress;
  sandbox?: Promise<Sandbox>;
  worktree?: Promise<Worktree>;
  checkpoints?: Checkpoints;
  features?: NamedFeature[];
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

const stopFeatures = (live: Resources) => Promise.allSettled(live.stops.splice(0).map((stop) => stop()));

/** Commits what the agent left. If that fails the run does, and the last checkpoint is delivered. */
async function seal(
  { journal }: OpenRun,
  live: Resources,
  worktree: Worktree | undefined,
  ending: Ending,
): Promise<Ending> {
  try {
    await worktree?.seal(live.progress !== undefined);
    return ending;
  } catch (error) {
    const cause = `The agent's last changes could not be committed: ${code(messageOf(error), 600)}`;
    const failed: Ending = {
      kind: "failed",
      problem: { cause, remedy: "Ask again to carry on from the last checkpoint." },
    };
    journal.save({ ending: failed });
    return failed;
  }
}

async function deliverWork(
  run: OpenRun,
  live: Resources,
  worktree: Worktree | undefined,
  ending: Ending,
): Promise<void> {
  const { journal, signal } = run;
  const { plan, task: request, delivery: earlier } = journal.state;
  if (request.intent === "review") await (await import("../review/deliver-review.js")).deliverReview(run);
  if (!plan || plan.route === "none" || earlier) return;
  // There is no time for checks after a cancel, and the post step may be running because of one.
  const mayCheck = () => live.progress !== undefined && !signal.aborted && ending.kind === "done";
  const rework = worktree && {
    rebase: worktree.rebase,
    recheck: async () => void (mayCheck() && (await worktree.check(signal))),
  };
  // The checkpoint that is pushed meanwhile keeps the work safe.
  if (mayCheck()) await worktree?.compareWithStart().catch(warn("The check could not run on the old code"));
  const delivery = await deliver({ ...run, plan }, Promise.resolve(live.checkpoints?.stop()), rework).catch(
    (error): Delivery => ({ patches: [], problem: { ...problemOf(error), fatal: true } }),
  );
  journal.save({ delivery });
  mentionWip(run);
}

/** Ends and removes all that the run set up, except the files that later steps may want. */
export async function tidy(run: OpenRun, live: Resources, keepFolders = false): Promise<void> {
  const { folders, journal } = run;
  await stopFeatures(live);
  await (await live.sandbox?.catch(() => undefined))?.close().catch(warn("The sandbox could not be closed"));
  await endOutsideGit();
  if (keepFolders) return;
  // From here on there is nothing left for the post step to finish, and soon no journal to do it with.
  saveState(run.job, "finished", "true");
  const patches = journal.state.delivery?.patches.map(({ path }) => path) ?? [];
  await removeFolders(folders, [transcriptFile(folders), ...patches]).catch(warn("Files were left behind"));
}

async function leave({ journal }: OpenRun, worktree?: Worktree): Promise<void> {
  if (journal.state.left) return;
  await worktree?.leave();
  journal.save({ left: true });
}

/** The wip branch may have more than what was delivered. */
const wipIsNeeded = ({ journal: { state } }: OpenRun) =>
  !state.sealed || !state.delivery || state.delivery.problem?.fatal;

function mentionWip(run: OpenRun): void {
  const branch = actualBranchName(run.journal.state, wipBranch(run.job.runId));
  if (wipIsNeeded(run) && pushedHead(run, branch))
    addNote(run.journal, `The work as it was last saved is on ${code(branch)}.`);
}

async function dropWip(run: OpenRun): Promise<void> {
  if (!wipIsNeeded(run)) await deleteBranch(run, wipBranch(run.job.runId));
}

/** Shows the result everywhere, and returns whether the comment has it. */
async function publish(run: OpenRun, live: Resources, report: Report): Promise<boolean> {
  const { journal, job, folders } = run;
  const { skipped, task: request } = journal.state;
  const commenting = skipped ? undefined : timed("comment", () => publishComment(run, report));
  const transcript = existsSync(transcriptFile(folders)) ? transcriptFile(folders) : "";
  if (live.progress) setOutputs(job, outputsOf(report, transcript));
  if (!skipped) publishSummary(run, report);
  try {
    await commenting;
    return true;
  } catch (error) {
    const { message, remedy } = cannotComment(error);
    if (report.status !== "failed") (request.kind === "direct" ? log.warning : log.error)(`${message}\n${remedy}`);
    return false;
  }
}

/** Returns the step's exit code, or why the run does not count. */
export async function finish(run: OpenRun, live: Resources): Promise<number | NotRun> {
  const { journal, config } = run;
  const { state } = journal;
  const features = live.features ?? [];
  const stopped = state.ending ?? KILLED;
  journal.save({ ending: stopped });
  const [worktree] = await Promise.all([live.worktree?.catch(() => undefined), stopFeatures(live)]);
  const quiet = live.progress?.stop();
  const ending = await seal(run, live, worktree, stopped);
  await timed("delivery", () =>
    Promise.all([deliverWork(run, live, worktree, ending), takeLastStep(features, "collect", run), quiet]),
  );

  const report = deriveReport(state, ending, config);
  journal.save({ status: report.status });
  const publishing = publish(run, live, report);
  const leaving = leave(run, worktree).catch(warn("The checkout could not be put in order"));
  const dropping = dropWip(run).catch(warn("A branch was left behind"));
  const commented = await publishing;
  await Promise.all([leaving, live.chores, dropping, takeLastStep(features, "finish", run)]);
  // The post step tries the comment again.
  await tidy(run, live, !commented && live.progress !== undefined);
  if (state.skipped) return { status: "skipped", reason: state.skipped };
  // A direct run's result is in the summary and the outputs.
  const failed = report.status === "failed" || (!commented && state.task.kind !== "direct");
  return failed ? report.exitCode || 1 : 0;
}
