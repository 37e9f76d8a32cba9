import { statusOf } from "../github/client.js";
import { WIP } from "../github/thread.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { PlannedRun } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { pullBody, pullTitle } from "./pull-text.js";
import { actualBranchName } from "./push.js";
import type { PullText } from "./state.js";

const STATE_QUERY = `query PullState($owner: String!, $repo: String!, $number: Int!) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) { state isDraft headRefOid title body } }
}`;

interface PullState extends PullText {
  state: "OPEN" | "CLOSED" | "MERGED";
  isDraft: boolean;
  headRefOid: string;
}

/** A run that carries on with the action's own pull request keeps it up to date. */
export function adoptOwnPull({ journal, plan: { pull, route } }: PlannedRun): void {
  if (!pull || route !== "own") return;
  journal.save("delivery", { pull: { id: pull.id, number: pull.number, url: pull.url, draft: pull.draft } });
}

export const proposePullText = (journal: Journal, proposed: PullText) => journal.save("delivery", { proposed });

/** The pull request that the work is for, which is not always one that the action may change. */
export const pullOf = ({ journal, plan }: PlannedRun) => journal.delivery.pull ?? plan.pull;

export async function readPull(run: PlannedRun): Promise<PullState | undefined> {
  const number = pullOf(run)?.number;
  if (!number) return undefined;

  type Reply = { repository?: { pullRequest?: PullState } };
  return (await run.github.graphql<Reply>(STATE_QUERY, { ...run.job.repo, number })).repository?.pullRequest;
}

/** Finds or creates the branch's pull request. Where there are no drafts, that waits for the end of the run. */
export async function openPull(
  run: PlannedRun,
  branch: string,
  draft: boolean,
): Promise<"created" | "found" | "later"> {
  const { github, journal, job, plan } = run;
  const { draftsRefused } = journal.delivery;
  const { ending } = journal.run;
  if (draftsRefused && !ending) return "later";
  const find = async () =>
    (await github.rest.pulls.list({ ...job.repo, head: `${job.repo.owner}:${branch}`, state: "open" })).data[0];
  const title = `${draft && draftsRefused ? WIP : ""}${pullTitle(run)}`;
  const fields = { head: branch, base: plan.base, title, body: pullBody(run), draft: draft && !draftsRefused };
  let pull: { node_id: string; number: number; html_url: string; draft?: boolean } | undefined;
  let result: "created" | "found" = "created";
  try {
    pull = (await github.rest.pulls.create({ ...job.repo, ...fields, request: { find } })).data;
  } catch (error) {
    if (statusOf(error) !== 422) throw error;
    if (fields.draft && /draft/i.test(messageOf(error))) {
      journal.save("delivery", { draftsRefused: true });
      return openPull(run, branch, draft);
    }
    [pull, result] = [await find(), "found"];
    if (!pull) throw error;
  }
  journal.save("delivery", {
    pull: { id: pull.node_id, number: pull.number, url: pull.html_url, draft: Boolean(pull.draft) },
  });
  log.info(`Pull request: ${pull.html_url}`);
  return result;
}

export async function setDraft({ github, journal }: PlannedRun, draft: boolean): Promise<void> {
  const { pull, draftsRefused } = journal.delivery;
  if (!pull || pull.draft === draft || (draft && draftsRefused)) return;
  const mutation = draft ? "convertPullRequestToDraft" : "markPullRequestReadyForReview";
  const query = `mutation SetDraft($id: ID!) { ${mutation}(input: { pullRequestId: $id }) { clientMutationId } }`;
  try {
    await github.graphql(query, { id: pull.id });
    journal.save("delivery", { pull: { ...pull, draft } });
  } catch (error) {
    if (!draft || !/draft/i.test(messageOf(error))) throw error;
    journal.save("delivery", { draftsRefused: true });
  }
}

async function describePull(run: PlannedRun, current: PullText, ready: boolean): Promise<void> {
  const { pull, proposed, draftsRefused } = run.journal.delivery;
  const bare = proposed?.title && !run.plan.pull ? pullTitle(run) : current.title.replace(new RegExp(`^${WIP}`), "");
  const title = `${!ready && (draftsRefused || current.title.startsWith(WIP)) ? WIP : ""}${bare}`;
  const fields = { body: pullBody(run, current.body), ...(title !== current.title && { title }) };
  if (pull)
    await run.github.rest.pulls.update({
      ...run.job.repo,
      pull_number: pull.number,
      ...fields,
      request: { keepsImages: true },
    });
}

/** Opens the run's pull request or brings it up to date. `text` is what it says now, if that is known. */
export async function updatePull(run: PlannedRun, ready: boolean, text?: PullText): Promise<void> {
  const { journal, plan } = run;
  if (!journal.delivery.pull && (await openPull(run, actualBranchName(journal, plan.branch), !ready)) === "created") {
    return setDraft(run, !ready);
  }
  const read = text ? undefined : await readPull(run);
  const current = text ?? (read?.state === "OPEN" ? read : undefined);
  if (!current || !journal.delivery.pull) return;
  if (read) journal.save("delivery", { pull: { ...journal.delivery.pull, draft: read.isDraft } });
  const results = await Promise.allSettled([describePull(run, current, ready), setDraft(run, !ready)]);
  for (const result of results) if (result.status === "rejected") throw result.reason;
}

export async function closePull({ github, job, journal }: PlannedRun): Promise<void> {
  const { pull } = journal.delivery;
  if (pull) await github.rest.pulls.update({ ...job.repo, pull_number: pull.number, state: "closed" });
}
