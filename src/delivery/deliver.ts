// The end of a run's work: push it, keep what cannot be pushed, and bring the pull request up to date.

import { changedFiles, trialMerge } from "../git/diff.js";
import { problemOf } from "../lib/errors.js";
import { codeList, urlPath } from "../lib/markdown.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { noteBulk } from "../workspace/bulk.js";
import { noteIgnoredScratch } from "../workspace/ignored-files.js";
import { hasWork, tipOf } from "../workspace/state.js";
import { wipBranch, wipBranchesAmong } from "./checkpoints.js";
import { deliverOtherBranches } from "./other-pulls.js";
import { keepPatches } from "./patch.js";
import { closePull, pullOf, updatePull } from "./pull-request.js";
import { actualBranchName, deleteBranch, isAtOwnPush, pushedHead, saveHead } from "./push.js";
import { type FinalPush, type PullSnapshot, pushFinal, type Rework, snapshotPull } from "./push-final.js";
import { type Delivery, type DeliveryProblem, isFinished } from "./state.js";
import { incomplete, notPushed, partlyPatched, pullNotUpdated } from "./status-text.js";

/** The agent undid all that the checkpoints had pushed. A branch to which someone else has added stays. */
async function withdraw(run: PlannedRun): Promise<void> {
  const { journal, plan } = run;
  const { pull } = journal.delivery;
  if (plan.route !== "own" || !(await isAtOwnPush(run, plan.branch))) return;
  await closePull(run);
  if (pull) journal.note(`The agent undid its changes, so #${pull.number} is closed.`);
  await deleteBranch(run, plan.branch);
}

async function deliverNothing(run: PlannedRun): Promise<Delivery> {
  const [patches, failure] = await Promise.all([
    keepPatches(run, false),
    withdraw(run).catch((error) => pullNotUpdated(error, true)),
  ]);
  return { patches, problem: partlyPatched(patches, false) ?? incomplete(run.journal) ?? (failure || undefined) };
}

async function listFiles(run: PlannedRun): Promise<void> {
  // After a rebase the range would hold other people's changes too, so the list from before it stands.
  const { hostGit, plan, journal } = run;
  const { onto, mergedBase } = journal.workspace;
  if (onto) return;
  // What came with a merge of the base is not the work's, and a conflict has no true count of lines.
  const merge = mergedBase ? await trialMerge(hostGit, plan.start, mergedBase) : undefined;
  const files = await changedFiles(hostGit, merge?.tree ?? mergedBase ?? plan.start, tipOf(run));
  const conflicts = merge?.conflicts ?? [];
  journal.save("delivery", { conflicts, files: files.filter(({ path }) => !conflicts.includes(path)) });
}

/** Where a person finds the work: in its pull request, or else through a comparison. */
function links(run: PlannedRun, pushed: FinalPush, inPull: boolean, snapshot?: PullSnapshot): Partial<Delivery> {
  const { plan, job, journal } = run;
  const { branch, aside } = pushed;
  const pull = pullOf(run);
  const besideOurBranch = aside && !snapshot?.closed && (pull || inPull);
  const target = besideOurBranch ? actualBranchName(journal, plan.branch) : plan.base;
  const compareUrl = branch && `${job.repoUrl}/compare/${urlPath(target)}...${urlPath(branch)}?expand=1`;
  if (!pull || !inPull) return { branch, compareUrl };
  const { number, url, draft } = pull;
  const shown = { number, url, draft, own: plan.route === "own", closed: snapshot?.closed };
  return { branch, pull: shown, compareUrl: aside ? compareUrl : undefined };
}

async function deliverWork(run: PlannedRun, snapshot: PullSnapshot | undefined, rework?: Rework): Promise<Delivery> {
  const { plan, config, journal } = run;
  // A draft that was found finished as it is has all of its work already.
  if (tipOf(run) === plan.start) saveHead(run, plan.branch, { local: plan.start, remote: plan.start });
  const checkpointed = pushedHead(run, plan.branch) !== undefined;
  const pushed = await pushFinal(run, snapshot, rework);
  const { branch, refusal } = pushed;
  const patches = await keepPatches(run, refusal !== undefined);
  let problem: DeliveryProblem | undefined = refusal
    ? notPushed(refusal)
    : (pushed.problem ?? partlyPatched(patches, branch !== undefined) ?? incomplete(journal));

  // A pull request that got none of this run's work is left as it is.
  const inPull = checkpointed || (branch !== undefined && !pushed.aside);
  if (inPull && plan.route === "own" && !snapshot?.closed) {
    const ready = isFinished(journal) && !problem && !config["require-push-approval"];
    await updatePull(run, ready, snapshot?.text).catch((error) => {
      problem ??= pullNotUpdated(error, journal.delivery.pull !== undefined);
    });
  }
  return { ...links(run, pushed, inPull, snapshot), patches, problem };
}

/** Until all the work is delivered, the wip branch may have more of it. */
const wipIsNeeded = ({ workspace, delivery: { result } }: Journal) =>
  !workspace.allCommitted || !result || result.problem?.fatal;

/** Puts the committed work where it belongs. `pushesDone` tells when no checkpoint is on its way any more. */
export async function deliver(run: PlannedRun, pushesDone: Promise<unknown>, rework?: Rework): Promise<void> {
  const { journal } = run;
  const delivering = hasWork(journal)
    ? Promise.all([snapshotPull(run, pushesDone), listFiles(run)]).then(([snapshot]) =>
        deliverWork(run, snapshot, rework),
      )
    : pushesDone.then(() => deliverNothing(run));
  const fail = (error: unknown): Delivery => ({ patches: [], problem: { ...problemOf(error), fatal: true } });
  const own = await delivering.catch(fail);
  const { others, patches, problem } = await deliverOtherBranches(run).catch(fail);
  const result = { ...own, others, patches: [...own.patches, ...patches], problem: own.problem ?? problem };
  journal.save("delivery", { result });
  noteBulk(journal);
  noteIgnoredScratch(journal);
  const saved = wipBranchesAmong(Object.keys(journal.delivery.heads), wipBranch(run));
  if (wipIsNeeded(journal) && saved.length > 0) journal.note(`The work as it was last saved is on ${codeList(saved)}.`);
}

export async function dropWipBranches(run: RunContext): Promise<void> {
  if (wipIsNeeded(run.journal)) return;
  const tried = run.journal.delivery.sent.map(({ branch }) => actualBranchName(run.journal, branch));
  await Promise.all(wipBranchesAmong(tried, wipBranch(run)).map((branch) => deleteBranch(run, branch)));
}
