import { changedFiles } from "../edges/diff.js";
import { log } from "../edges/log.js";
import { code, urlPath } from "../text/markdown.js";
import { messageOf } from "../values/error.js";
import { hasWork, isFinished } from "../values/readiness.js";
import type { Delivery, Patch, Rework } from "../values/work.js";
import { type Landing, land } from "./land.js";
import { submodulesPatch, wholePatch, workflowsPatch } from "./patch.js";
import { closePull, describePull, openPull, type PullState, pullOf, readPull, setDraft } from "./pull-request.js";
import { type Delivering, deleteBranch, ownName, type Refusal, tipOf } from "./push.js";

type Setback = Delivery["setback"];

const PATCH_SETBACKS: Partial<Record<Patch["holds"], Setback>> = {
  workflows: {
    cause: "The token may not push changes to workflow files, so those are in a patch.",
    remedy: "Apply the patch, or set `github-token` to a GitHub App's token with the `workflows` permission.",
  },
  submodules: {
    cause: "The agent changed files inside a submodule, which is another repository, so those are in a patch.",
    remedy: "Apply the patch, and commit it in the submodule.",
  },
};

function pushSetback({ kind, reason }: Refusal): Setback {
  const cure = {
    expired: "`github-token` has expired or was revoked. Set `max-minutes` below its lifetime.",
    declined:
      "Let the action push to its branches in the repository's rules. If they want signatures, set `sign-commits: true`.",
  }[kind as string];
  const remedy = cure ?? "Check that the workflow's `permissions` include `contents: write`.";
  return {
    cause: `The work could not be pushed: ${code(reason, 400)}`,
    remedy: `${remedy} The work is kept as a patch.`,
    fatal: true,
  };
}

function pullSetback(error: unknown, exists: boolean): Setback {
  const reason = messageOf(error);
  const cure = /not permitted to create/.test(reason)
    ? 'turn on "Allow GitHub Actions to create and approve pull requests" under Settings → Actions → General'
    : "check that the workflow's `permissions` include `pull-requests: write` and `contents: write`";
  return {
    cause: `The work is pushed, but its pull request could not be ${exists ? "updated" : "opened"}: ${code(reason, 400)}`,
    remedy: `${exists ? "Check its state by hand" : "Open it from the comparison"}. For later runs, ${cure}.`,
  };
}

async function settlePull(run: Delivering, branch: string | undefined, ready: boolean, known?: PullState) {
  const { journal } = run;
  if (!journal.state.pull && (!branch || (await openPull(run, branch, !ready)) === "created")) return;
  const current = known ?? (await readPull(run));
  if (current && current.state !== "OPEN") return;
  if (current && journal.state.pull) journal.save({ pull: { ...journal.state.pull, draft: current.isDraft } });
  const results = await Promise.allSettled([describePull(run, current?.body ?? ""), setDraft(run, !ready)]);
  for (const result of results) if (result.status === "rejected") throw result.reason;
}

/** The agent undid all that the checkpoints had pushed. */
async function withdraw(run: Delivering): Promise<void> {
  await closePull(run);
  await deleteBranch(run, run.plan.branch);
}

async function patchesFor(run: Delivering, landing?: Landing): Promise<Patch[]> {
  const refused = landing && "reason" in landing.outcome;
  const own = refused ? wholePatch(run) : run.journal.state.workflowsRefused ? workflowsPatch(run) : undefined;
  return (await Promise.all([own, submodulesPatch(run)])).filter((patch) => patch !== undefined);
}

async function deliverWork(run: Delivering, known: PullState | undefined, rework?: Rework): Promise<Delivery> {
  const { journal, plan, config, job } = run;
  const { state } = journal;
  const head = state.heads[ownName(state, plan.branch)];
  const closed = known && known.state !== "OPEN" ? (known.state === "MERGED" ? "merged" : "closed") : undefined;
  const landing: Landing =
    tipOf(run) === plan.start || (closed && head?.local === tipOf(run) && head.remote === known?.headRefOid)
      ? { outcome: { kind: "pushed", branch: ownName(state, plan.branch) } }
      : await land(run, known, rework);
  const { outcome, aside } = landing;
  const branch = outcome.kind === "pushed" ? outcome.branch : undefined;
  const patches = await patchesFor(run, landing);
  let setback: Setback = "reason" in outcome ? pushSetback(outcome) : landing.setback;
  const patchSetback = patches[0] && PATCH_SETBACKS[patches[0].holds];
  setback ??= patchSetback && { ...patchSetback, fatal: !branch };

  // Beside the work's own pull request, a side branch changes nothing in it.
  if (plan.route === "own" && !closed && !(aside && !head)) {
    const ready = isFinished(state) && !setback && !config["require-push-approval"];
    await settlePull(run, aside ? undefined : branch, ready, known).catch((error) => {
      setback ??= pullSetback(error, Boolean(state.pull));
    });
  }
  const pull = pullOf(run);
  const target = aside && !closed && (pull || head) ? ownName(state, plan.branch) : plan.base;
  return {
    branch,
    pull:
      pull && (head || (branch && !aside))
        ? { number: pull.number, url: pull.url, draft: pull.draft, own: plan.route === "own", closed }
        : undefined,
    compareUrl:
      branch && (aside || !pull)
        ? `${job.repoUrl}/compare/${urlPath(target)}...${urlPath(branch)}?expand=1`
        : undefined,
    patches,
    setback,
  };
}

/** Puts the sealed work where it belongs. `pushesDone` tells when no checkpoint is on its way any more. */
export async function deliver(run: Delivering, pushesDone: Promise<void>, rework?: Rework): Promise<Delivery> {
  const { journal, plan, outside } = run;
  const { state } = journal;
  const unread = (error: unknown) => void log.info(`The pull request could not be read: ${messageOf(error)}`);
  const [known, files] = await Promise.all([
    hasWork(state) ? readPull(run).catch(unread) : undefined,
    // After a rebase the range would hold other people's changes too.
    state.onto ? state.files : hasWork(state) ? changedFiles(outside, plan.start, tipOf(run)) : [],
    pushesDone,
  ]);
  journal.save({ files });
  const existed = plan.pull !== undefined || plan.start !== plan.trusted;
  if (hasWork(state) && (files?.length || (existed && state.sent.length > 0) || tipOf(run) === plan.start)) {
    return deliverWork(run, known, rework);
  }
  if (state.sent.length > 0 && plan.route === "own") await withdraw(run);
  const patches = await patchesFor(run);
  return { patches, setback: patches[0] && PATCH_SETBACKS[patches[0].holds] };
}
