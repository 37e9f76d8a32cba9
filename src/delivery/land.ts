// The final push: onto the planned branch where that is right, and otherwise onto a side branch.
import { log } from "../edges/log.js";
import { fetchRefs, remoteTip } from "../edges/repository.js";
import { code } from "../text/markdown.js";
import { messageOf, type Problem } from "../values/error.js";
import { isFinished } from "../values/readiness.js";
import type { Rework } from "../values/work.js";
import { type PullState, setDraft } from "./pull-request.js";
import { type Delivering, originOf, ownName, type PushOutcome, pushBranch } from "./push.js";

export interface Landing {
  outcome: PushOutcome;
  /** The work is on the side branch. */
  aside?: boolean;
  setback?: Problem;
}

const ROUNDS = 3;
const MERGE_BY_HAND = "Open the comparison and merge it from there, or ask again.";

/** Replays the work on what someone else pushed, and checks it again. */
async function integrate(run: Delivering, rework?: Rework): Promise<boolean> {
  const { journal, outside, job, plan } = run;
  const { state } = journal;
  const branch = ownName(state, plan.branch);
  const onto = await remoteTip(outside, job, branch);
  if (!onto || !rework) return false;
  if (onto === (state.heads[branch]?.remote ?? originOf(run))) return true;
  log.info(`Someone else pushed to ${branch}, so the work is rebased.`);
  await fetchRefs(outside, job, ["--no-tags"], [onto]);
  // Workflow changes were left out of what we pushed, so those commits are replayed too.
  const from = (!state.workflowsRefused && state.heads[branch]?.local) || originOf(run);
  if (!(await rework.rebase(onto, from))) return false;
  journal.save({ onto, heads: { ...state.heads, [branch]: { local: onto, remote: onto } } });
  await rework.recheck?.();
  return true;
}

export async function land(run: Delivering, pull: PullState | undefined, rework?: Rework): Promise<Landing> {
  const { plan } = run;
  const { state } = run.journal;
  const aside = async (cause?: string): Promise<Landing> => ({
    outcome: await pushBranch(run, plan.sideBranch),
    aside: true,
    setback: cause ? { cause, remedy: MERGE_BY_HAND } : undefined,
  });
  if (pull && pull.state !== "OPEN") {
    return aside(`The pull request was ${pull.state.toLowerCase()} during the run, and lacks the latest work.`);
  }
  const known = [plan.start, state.onto, ...state.sent.map(({ remote }) => remote)];
  // A push would also succeed after someone dropped commits from the branch, and would bring them back.
  let moved = pull !== undefined && !known.includes(pull.headRefOid);
  const mayPush = () => plan.route === "own" || (plan.route === "theirs" && isFinished(state));
  const failed = (error: unknown) => log.info(messageOf(error));
  for (let round = 0; round < ROUNDS && mayPush(); round++) {
    if (moved && !(await integrate(run, rework).catch(failed))) break;
    if (!mayPush()) break;
    if (!isFinished(state)) await setDraft(run, true).catch(failed);
    const outcome = await pushBranch(run, plan.branch);
    if (outcome.kind === "declined")
      return aside(`${code(plan.branch)} refused the push: ${code(outcome.reason, 400)}`);
    if (outcome.kind !== "moved") return { outcome };
    moved = true;
  }
  if (!mayPush()) return aside();
  return aside(`Someone else pushed to ${code(plan.branch)}, and the work could not be rebased on their commits.`);
}
