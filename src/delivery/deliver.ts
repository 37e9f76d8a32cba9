// The end of a run's work: push it, keep what cannot be pushed, and bring the pull request up to date.

import { changedFiles } from "../git/diff.js";
import { urlPath } from "../lib/markdown.js";
import { addNote } from "../run/journal.js";
import { hasWork } from "../workspace/state.js";
import { keepPatches } from "./patch.js";
import { incomplete, notPushed, partlyPatched, pullNotUpdated } from "./problems.js";
import { closePull, pullOf, updatePull } from "./pull-request.js";
import { actualBranchName, type Delivering, deleteBranch, ownPushAt, pushedHead, tipOf } from "./push.js";
import { type FinalPush, type PullSnapshot, pushFinal, type Rework, snapshotPull } from "./push-final.js";
import { type Delivery, type DeliveryProblem, isFinished } from "./state.js";

/** The agent undid all that the checkpoints had pushed. A branch to which someone else has added stays. */
async function withdraw(run: Delivering): Promise<void> {
  const { journal, plan } = run;
  const { pull } = journal.state;
  if (plan.route !== "own" || !(await ownPushAt(run, plan.branch))) return;
  await closePull(run);
  if (pull) addNote(journal, `The agent undid its changes, so #${pull.number} is closed.`);
  await deleteBranch(run, plan.branch);
}

async function deliverNothing(run: Delivering): Promise<Delivery> {
  const [patches, failure] = await Promise.all([
    keepPatches(run, false),
    withdraw(run).catch((error) => pullNotUpdated(error, true)),
  ]);
  return { patches, problem: partlyPatched(patches, false) ?? incomplete(run.journal.state) ?? (failure || undefined) };
}

async function listFiles(run: Delivering): Promise<void> {
  // After a rebase the range would hold other people's changes too, so the list from before it stands.
  if (!run.journal.state.onto) run.journal.save({ files: await changedFiles(run.hostGit, run.plan.start, tipOf(run)) });
}

/** Where a person finds the work: in its pull request, or else through a comparison. */
function links(run: Delivering, landing: FinalPush, inPull: boolean, seen?: PullSnapshot): Omit<Delivery, "patches"> {
  const { plan, job, journal } = run;
  const { branch, aside } = landing;
  const pull = pullOf(run);
  const besideOurBranch = aside && !seen?.closed && (pull || inPull);
  const target = besideOurBranch ? actualBranchName(journal.state, plan.branch) : plan.base;
  const compareUrl = branch && `${job.repoUrl}/compare/${urlPath(target)}...${urlPath(branch)}?expand=1`;
  if (!pull || !inPull) return { branch, compareUrl };
  const { number, url, draft } = pull;
  const own = plan.route === "own";
  return {
    branch,
    pull: { number, url, draft, own, closed: seen?.closed },
    compareUrl: aside ? compareUrl : undefined,
  };
}

async function deliverWork(run: Delivering, seen: PullSnapshot | undefined, rework?: Rework): Promise<Delivery> {
  const { plan, config } = run;
  const { state } = run.journal;
  const checkpointed = pushedHead(run, plan.branch) !== undefined;
  const landing = await pushFinal(run, seen, rework);
  const { branch, refusal } = landing;
  const patches = await keepPatches(run, refusal !== undefined);
  let setback: DeliveryProblem | undefined = refusal
    ? notPushed(refusal)
    : (landing.problem ?? partlyPatched(patches, branch !== undefined) ?? incomplete(state));

  // A pull request that got none of this run's work is left as it is.
  const inPull = checkpointed || (branch !== undefined && !landing.aside);
  if (inPull && plan.route === "own" && !seen?.closed) {
    const ready = isFinished(state) && !setback && !config["require-push-approval"];
    await updatePull(run, ready, seen?.text).catch((error) => {
      setback ??= pullNotUpdated(error, state.pull !== undefined);
    });
  }
  return { ...links(run, landing, inPull, seen), patches, problem: setback };
}

/** Puts the sealed work where it belongs. `pushesDone` tells when no checkpoint is on its way any more. */
export async function deliver(run: Delivering, pushesDone: Promise<unknown>, rework?: Rework): Promise<Delivery> {
  if (!hasWork(run.journal.state)) return pushesDone.then(() => deliverNothing(run));
  const [seen] = await Promise.all([snapshotPull(run, pushesDone), listFiles(run)]);
  return deliverWork(run, seen, rework);
}
