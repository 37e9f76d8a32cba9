// Getting commits onto a branch of the remote: never by force, and never the default branch.

import { LOGIN_REFUSED } from "../git/git.js";
import { fetchBranch, isAncestor, remoteTip, retryGit } from "../git/remote.js";
import { messageOf } from "../lib/errors.js";
import { oneLine } from "../lib/format.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { uploadLfsObjects } from "../workspace/lfs.js";
import { originOf, tipOf } from "../workspace/state.js";
import { moveBranch, refusalOfApi, replay, touchesWorkflows, workflowsDiffer } from "./replay.js";
import type { PushedCommit, PushRefusal } from "./state.js";

export type PushOutcome = PushRefusal | { kind: "pushed"; branch: string } | { kind: "empty" };

export const NO_WORKFLOWS: PushRefusal = {
  kind: "declined",
  reason: "The token may not push changes to workflow files.",
};

export function readPushRefusal(stdout: string, stderr: string): PushRefusal {
  const [, rejection = ""] = /^!\t\S+\t(.*)$/m.exec(stdout) ?? [];
  const said = stderr.split("\n").filter((line) => /^(remote|fatal|error):/.test(line) && !/failed to push/.test(line));
  const reason = oneLine([rejection, ...said].join(" "), 400);
  if (/Unable to determine if workflow|Internal Server Error|unpacker error/.test(rejection))
    return { kind: "failed", reason };
  if (/refusing to allow .* workflow/.test(rejection)) return { kind: "workflows", reason };
  // A branch named `fix` leaves no room for `fix/issue-1`.
  if (/exists; cannot create/.test(rejection + stderr)) return { kind: "declined", reason };
  if (/^\[rejected\]|cannot lock ref|failed to update ref|incorrect old value/.test(reason))
    return { kind: "moved", reason };
  if (rejection.startsWith("[remote rejected]")) return { kind: "declined", reason };
  if (LOGIN_REFUSED.test(stderr)) return { kind: "expired", reason };
  return { kind: /error: 40[34]|HTTP 403|not found/.test(stderr) ? "forbidden" : "failed", reason };
}

async function pushWithGit(run: RunContext, refspec: string, from?: string): Promise<PushRefusal | undefined> {
  const { code, stdout, stderr } = await retryGit(
    () => run.push(run.hostGit, refspec, run.job.repoUrl, from),
    // GitHub also answers 403 when it limits the rate.
    ({ stdout, stderr }) => ["failed", "forbidden"].includes(readPushRefusal(stdout, stderr).kind),
  );
  return code === 0 ? undefined : readPushRefusal(stdout, stderr);
}

/**
 * GitHub compares a new branch's workflows with the default branch's, so it can refuse one that is only behind. Once the
 * branch exists at the work's start, only the new commits count.
 */
async function pushToBranch(run: PlannedRun, branch: string, commit: string, { origin: sha, mustHave }: Push) {
  const ref = `refs/heads/${branch}`;
  const refusal = await pushWithGit(run, `${commit}:${ref}`, mustHave);
  if (refusal?.kind !== "workflows" || (await touchesWorkflows(run, `${sha}..${commit}`))) return refusal;
  const created = await run.github.rest.git.createRef({ ...run.job.repo, ref, sha }).catch(() => undefined);
  return created ? pushWithGit(run, `${commit}:${ref}`) : refusal;
}

export const leavesWorkflowsOut = async (run: PlannedRun, origin: string, commit: string) =>
  run.journal.delivery.workflowsRefused && workflowsDiffer(run, origin, commit);

/** Whether the base has gone on from `origin`, and changed its workflows on the way. */
async function workflowsMoved(run: PlannedRun, origin: string): Promise<boolean> {
  const tip = await fetchBranch(run, run.plan.base);
  return tip !== undefined && (await isAncestor(run.hostGit, origin, tip)) && workflowsDiffer(run, origin, tip);
}

export const saveHead = ({ journal }: RunContext, branch: string, head: PushedCommit) =>
  journal.save("delivery", { heads: { ...journal.delivery.heads, [branch]: head } });

interface Push {
  local: string;
  /** The newest commit under it that came from the remote. */
  origin: string;
  /** The push is refused if someone took this commit off the branch. Otherwise it would succeed, and bring it back. */
  mustHave?: string;
}

async function send(run: PlannedRun, branch: string, push: Push): Promise<PushOutcome> {
  const { journal, config, plan } = run;
  const { local, origin } = push;
  const base = pushedHead(run, branch) ?? { local: origin, remote: origin };
  if (branch === plan.defaultBranch)
    return { kind: "declined", reason: "The action never pushes to the default branch." };
  // Without its workflow changes it is not the tree that was checked.
  if (plan.route === "theirs" && branch === plan.branch && (await leavesWorkflowsOut(run, origin, local)))
    return NO_WORKFLOWS;
  const signing = config["sign-commits"];
  // The API has no lease.
  if (signing && push.mustHave && (await remoteTip(run, branch)) !== push.mustHave)
    return { kind: "moved", reason: "The branch is not where the run left it." };
  await uploadLfsObjects(run, base.local, local);
  let refusal: PushRefusal | undefined;
  let remote = local;
  try {
    if (signing || journal.delivery.workflowsRefused) remote = await replay(run, base, local, origin);
    if (remote === origin && !journal.delivery.heads[branch]) return { kind: "empty" };
    journal.save("delivery", { sent: [...journal.delivery.sent, { branch, local, remote }] });
    if (signing) await moveBranch(run, branch, remote);
    else refusal = await pushToBranch(run, branch, remote, push);
  } catch (error) {
    if (!signing) throw error;
    refusal = await refusalOfApi(run, error, `${origin}..${local}`);
  }
  const mayBeBehind = refusal?.kind === "workflows" || (signing && refusal?.kind === "forbidden");
  if (refusal && mayBeBehind && !journal.delivery.heads[branch] && (await workflowsMoved(run, origin)))
    return { ...refusal, kind: "behind" };
  if (refusal?.kind === "workflows" && !journal.delivery.workflowsRefused) {
    journal.save("delivery", { workflowsRefused: true });
    return send(run, branch, push);
  }
  if (refusal) return refusal;
  saveHead(run, branch, { local, remote });
  return { kind: "pushed", branch };
}

/** The jobs of a matrix share a run id, so a name that is meant to be this run's alone may be taken. */
export function actualBranchName({ key, delivery: { sent } }: Journal, wanted: string): string {
  const renamed = `${wanted}-${key}`;
  return sent.some(({ branch }) => branch === renamed) ? renamed : wanted;
}

/** How far the work is on that branch, as far as this run knows. */
export function pushedHead({ journal }: RunContext, wanted: string): PushedCommit | undefined {
  const head = journal.delivery.heads[actualBranchName(journal, wanted)];
  return head && head.remote === journal.workspace.refetched ? { ...head, local: head.remote } : head;
}

/** The pushes that were tried, or those after the push of `since`. One may have arrived although no answer did. */
export function pushesTo({ journal }: RunContext, wanted: string, since?: string): PushedCommit[] {
  const sent = journal.delivery.sent.filter(({ branch }) => branch === actualBranchName(journal, wanted));
  return sent.slice(sent.findLastIndex(({ remote }) => remote === since) + 1);
}

/** Whether the branch is at a push of ours. */
export async function isAtOwnPush(run: RunContext, wanted: string): Promise<boolean> {
  const pushes = pushesTo(run, wanted);
  const tip = pushes.length > 0 && (await remoteTip(run, actualBranchName(run.journal, wanted)));
  return pushes.some(({ remote }) => remote === tip);
}

/** Safe to repeat, also after a kill in the middle of it. */
export async function pushBranch(run: PlannedRun, wanted: string, given?: Partial<Push>): Promise<PushOutcome> {
  const { journal, plan } = run;
  const push = { local: tipOf(run), origin: originOf(run), ...given };
  const branch = actualBranchName(journal, wanted);
  const head = pushedHead(run, wanted);
  if (head?.local === push.local) return { kind: "pushed", branch };
  try {
    const outcome = await send(run, branch, push);
    if (outcome.kind !== "moved") return outcome;
    const tip = await remoteTip(run, branch);
    const arrived = pushesTo(run, wanted, head?.remote).find(({ remote }) => remote === tip);
    if (arrived) saveHead(run, branch, arrived);
    // A branch that has only grown takes the push, if the agent has merged what is new.
    const hasGrown = tip && push.mustHave && (await isAncestor(run.hostGit, push.mustHave, tip));
    if (arrived || hasGrown) return await pushBranch(run, wanted, { ...push, mustHave: undefined });
    const shared = wanted === plan.branch && plan.sharedBranch;
    return shared || head ? outcome : await send(run, `${wanted}-${journal.key}`, push);
  } catch (error) {
    return { kind: "failed", reason: oneLine(messageOf(error), 400) };
  }
}

/** Deletes a branch only while it holds nothing but our own push. */
export async function deleteBranch(run: RunContext, wanted: string): Promise<void> {
  if (!(await isAtOwnPush(run, wanted))) return;
  const branch = actualBranchName(run.journal, wanted);
  const refusal = await pushWithGit(run, `:refs/heads/${branch}`);
  if (refusal) throw new Error(`${branch} could not be deleted: ${refusal.reason}`);
}
