// The final push: onto the planned branch where that is right, and otherwise onto a side branch.
import { log } from "../edges/log.js";
import { fetchRefs, isAncestor, remoteTip } from "../edges/repository.js";
import { code } from "../text/markdown.js";
import { messageOf } from "../values/error.js";
import { isFinished } from "../values/readiness.js";
import type { Rework, Setback } from "../values/work.js";
import { setDraft } from "./pull-request.js";
import {
  type Delivering,
  deleteBranch,
  headOf,
  originOf,
  ownName,
  type PushOutcome,
  pushBranch,
  type Refusal,
  tipOf,
} from "./push.js";
import { setAside } from "./setbacks.js";
import type { Sighting } from "./sighting.js";

export interface Landing {
  /** Where the work is. Absent if nothing was pushed. */
  branch?: string;
  /** That is the side branch. */
  aside?: boolean;
  refusal?: Refusal;
  setback?: Setback;
}

const ROUNDS = 3;

function landingOf(outcome: PushOutcome): Landing {
  if (outcome.kind === "empty") return {};
  return outcome.kind === "pushed" ? { branch: outcome.branch } : { refusal: outcome };
}

async function landAside(run: Delivering, cause?: string): Promise<Landing> {
  const landing = landingOf(await pushBranch(run, run.plan.sideBranch));
  return { ...landing, aside: true, setback: cause && landing.branch ? setAside(cause) : undefined };
}

function failed(error: unknown): false {
  log.info(messageOf(error));
  return false;
}

/** Whether the whole work is under this commit of the remote. */
async function isUnder(run: Delivering, commit: string): Promise<boolean> {
  const { outside, job, plan } = run;
  const { local, remote } = headOf(run, plan.branch) ?? { local: plan.start, remote: plan.start };
  if (local !== tipOf(run)) return false;
  if (remote !== commit) await fetchRefs(outside, job, ["--no-tags"], [commit]);
  return isAncestor(outside, remote, commit);
}

async function landAfterClosing(run: Delivering, { head, closed }: Sighting): Promise<Landing> {
  if (await isUnder(run, head).catch(failed)) return { branch: ownName(run.journal.state, run.plan.branch) };
  const landing = await landAside(run, `The pull request was ${closed} during the run, and lacks the latest work.`);
  // A checkpoint after the merge brings back a branch that the merge deleted.
  const pushedSince = closed === "merged" && headOf(run, run.plan.branch)?.remote !== head;
  if (pushedSince && landing.branch && run.plan.route === "own") await deleteBranch(run, run.plan.branch).catch(failed);
  return landing;
}

/** Replays the work on what someone else pushed, and checks it again. False if that cannot be done. */
async function catchUp(run: Delivering, rework?: Rework): Promise<boolean> {
  const { journal, outside, job, plan } = run;
  const { state } = journal;
  const branch = ownName(state, plan.branch);
  const head = headOf(run, plan.branch);
  const onto = await remoteTip(outside, job, branch);
  if (!onto || onto === (head?.remote ?? originOf(run))) return true;
  if (!rework) return false;
  log.info(`Someone else pushed to ${branch}, so the work is rebased.`);
  await fetchRefs(outside, job, ["--no-tags"], [onto]);
  // Workflow changes were left out of what we pushed, so those commits are replayed too.
  const tip = await rework.rebase(onto, head && !state.workflowsRefused ? head.local : originOf(run));
  if (!tip) return false;
  journal.save({ tip, onto, unhooked: true, heads: { ...state.heads, [branch]: { local: onto, remote: onto } } });
  await rework.recheck();
  return true;
}

export async function land(run: Delivering, seen: Sighting | undefined, rework?: Rework): Promise<Landing> {
  const { plan } = run;
  const { state } = run.journal;
  if (seen?.closed) return landAfterClosing(run, seen);
  const mayPush = () => plan.route === "own" || (plan.route === "theirs" && isFinished(state));
  // A push alone would not tell: it also succeeds after someone dropped commits, and brings them back.
  let moved = seen?.moved;
  for (let round = 0; round < ROUNDS; round++) {
    if (moved && mayPush() && !(await catchUp(run, rework).catch(failed))) break;
    if (!mayPush()) return landAside(run);
    if (!isFinished(state) && (await setDraft(run, true).catch(failed)) === false) {
      return landAside(run, "The pull request could not be made a draft again, so it did not get the unfinished work.");
    }
    const outcome = await pushBranch(run, plan.branch);
    if (outcome.kind === "declined") {
      return landAside(run, `${code(plan.branch)} refused the push: ${code(outcome.reason, 400)}`);
    }
    if (outcome.kind !== "moved") return landingOf(outcome);
    moved = true;
  }
  const cause = `Someone else pushed to ${code(plan.branch)}, and the work could not be rebased on their commits.`;
  return landAside(run, cause);
}
