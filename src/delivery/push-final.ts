// The final push: onto the planned branch where that is right, and otherwise onto a side branch.

import { fetchBranch, fetchById, isAncestor, remoteTip } from "../git/remote.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import type { PlannedRun } from "../run/context.js";
import { originOf, tipOf } from "../workspace/state.js";
import { readPull, setDraft } from "./pull-request.js";
import {
  actualBranchName,
  deleteBranch,
  type PushOutcome,
  pushBranch,
  pushedHead,
  pushesTo,
  saveHead,
} from "./push.js";
import { type DeliveryProblem, isFinished, type PullText, type PushRefusal } from "./state.js";
import { onSideBranch } from "./status-text.js";

/** What delivery needs of the work tree. */
export interface Rework {
  /** Replays the commits after `from` on a commit of the remote, and returns the last. Nothing on a conflict. */
  rebase(onto: string, from: string): Promise<string | undefined>;
  /** Runs the checks again on the new tip, if there is time for that. */
  recheck(): Promise<void>;
}

export interface FinalPush {
  /** Where the work is. Absent if nothing was pushed. */
  branch?: string;
  /** That is the side branch. */
  aside?: boolean;
  refusal?: PushRefusal;
  problem?: DeliveryProblem;
}

const ROUNDS = 3;

function finalPushOf(outcome: PushOutcome): FinalPush {
  if (outcome.kind === "empty") return {};
  return outcome.kind === "pushed" ? { branch: outcome.branch } : { refusal: outcome };
}

async function pushToSideBranch(run: PlannedRun, cause?: string): Promise<FinalPush> {
  const pushed = finalPushOf(await pushBranch(run, run.plan.sideBranch));
  return { ...pushed, aside: true, problem: cause && pushed.branch ? onSideBranch(cause) : undefined };
}

function failed(error: unknown): false {
  log.info(messageOf(error));
  return false;
}

/** Whether the whole work is under this commit of the remote. */
async function isUnder(run: PlannedRun, commit: string): Promise<boolean> {
  const { hostGit, plan } = run;
  const { local, remote } = pushedHead(run, plan.branch) ?? { local: plan.start, remote: plan.start };
  if (local !== tipOf(run)) return false;
  if (remote !== commit) await fetchById(run, commit);
  return isAncestor(hostGit, remote, commit);
}

async function pushAfterClosing(run: PlannedRun, { head, closed }: PullSnapshot): Promise<FinalPush> {
  if (await isUnder(run, head).catch(failed)) return { branch: actualBranchName(run.journal, run.plan.branch) };
  const cause = `The pull request was ${closed} during the run, and lacks the latest work.`;
  const pushed = await pushToSideBranch(run, cause);
  // The side branch now has what a checkpoint pushed after the merge.
  const pushedSince = closed === "merged" && pushedHead(run, run.plan.branch)?.remote !== head;
  if (pushedSince && pushed.branch && run.plan.route === "own") await deleteBranch(run, run.plan.branch).catch(failed);
  return pushed;
}

/** Replays the work on what someone else pushed, and checks it again. False if that cannot be done. */
async function catchUp(run: PlannedRun, rework?: Rework): Promise<boolean> {
  const { journal, plan } = run;
  const branch = actualBranchName(journal, plan.branch);
  const head = pushedHead(run, plan.branch);
  const onto = await remoteTip(run, branch);
  if (!onto || onto === (head?.remote ?? originOf(run))) return true;
  if (!rework) return false;
  log.info(`Someone else pushed to ${branch}, so the work is rebased.`);
  await fetchById(run, onto);
  // Workflow changes were left out of what we pushed, so those commits are replayed too.
  const tip = await rework.rebase(onto, head && !journal.delivery.workflowsRefused ? head.local : originOf(run));
  if (!tip) return false;
  saveHead(run, branch, { local: onto, remote: onto });
  await rework.recheck();
  return true;
}

/** Replays the work on the base as it is now, and checks it again. False if that cannot be done. */
async function followBase(run: PlannedRun, rework?: Rework): Promise<boolean> {
  const { plan, journal } = run;
  const onto = await fetchBranch(run, plan.base);
  if (!onto || !rework || !(await rework.rebase(onto, originOf(run)))) return false;
  journal.note(`The workflows of ${code(plan.base)} changed during the run, so the work was rebased on it.`);
  await rework.recheck();
  return true;
}

export async function pushFinal(run: PlannedRun, snapshot?: PullSnapshot, rework?: Rework): Promise<FinalPush> {
  const { plan, journal } = run;
  if (snapshot?.closed) return pushAfterClosing(run, snapshot);
  const mayPush = () => plan.route === "own" || (plan.route === "theirs" && isFinished(journal));
  // A push alone would not tell: it also succeeds after someone dropped commits, and brings them back.
  let moved = snapshot?.moved;
  for (let round = 0; round < ROUNDS; round++) {
    if (moved && mayPush() && !(await catchUp(run, rework).catch(failed))) break;
    if (!mayPush()) return pushToSideBranch(run);
    if (!isFinished(journal) && (await setDraft(run, true).catch(failed)) === false) {
      const cause = "The pull request could not be made a draft again, so it did not get the unfinished work.";
      return pushToSideBranch(run, cause);
    }
    const outcome = await pushBranch(run, plan.branch);
    if (outcome.kind === "declined") {
      return pushToSideBranch(run, `${code(plan.branch)} refused the push: ${code(outcome.reason, 400)}`);
    }
    if (outcome.kind === "behind" && plan.route === "own" && (await followBase(run, rework).catch(failed))) continue;
    if (outcome.kind !== "moved") return finalPushOf(outcome);
    moved = true;
  }
  const cause = `Someone else pushed to ${code(plan.branch)}, and the work could not be rebased on their commits.`;
  return pushToSideBranch(run, cause);
}

// What happened to the pull request while the agent worked.

export interface PullSnapshot {
  closed?: "merged" | "closed";
  head: string;
  /** The head is not where this run left it. */
  moved: boolean;
  text: PullText;
}

const CLOSED = { OPEN: undefined, MERGED: "merged", CLOSED: "closed" } as const;

/** Reads the pull request while the last checkpoint is still on its way, which saves a round trip. */
export async function snapshotPull(run: PlannedRun, pushesDone: Promise<unknown>): Promise<PullSnapshot | undefined> {
  const { journal, plan } = run;
  const { pull } = journal.delivery;
  const expected = pushedHead(run, plan.branch)?.remote ?? originOf(run);
  const unread = (error: unknown) => void log.info(`The pull request could not be read: ${messageOf(error)}`);
  const [read] = await Promise.all([readPull(run).catch(unread), pushesDone]);
  if (!read) return undefined;
  // If that checkpoint has made it a draft, the reply is out of date.
  if (pull && pull === journal.delivery.pull) journal.save("delivery", { pull: { ...pull, draft: read.isDraft } });
  const since = [expected, ...pushesTo(run, plan.branch, expected).map(({ remote }) => remote)];
  return { closed: CLOSED[read.state], head: read.headRefOid, moved: !since.includes(read.headRefOid), text: read };
}
