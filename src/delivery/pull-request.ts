import { statusOf } from "../github/client.js";
import { isDraft, WIP } from "../github/thread.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import type { PlannedRun } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { hasWork } from "../workspace/state.js";
import { hasNew, isAskedFor, ownPullText, theirPullText } from "./pull-words.js";
import { actualBranchName } from "./push.js";
import { type DeliveryState, isAgentDone, isFinished, type PullText } from "./state.js";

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

/** An edit is deliberate, so it also replaces what a person wrote. */
export function proposePullText(journal: Journal, part: "title" | "description", text: string, isEdit: boolean): void {
  const { reword = [], ...earlier } = journal.delivery.proposed ?? {};
  journal.save("delivery", { proposed: { ...earlier, [part]: text, reword: isEdit ? [...reword, part] : reword } });
}

async function addLabels({ github, job, config, journal }: PlannedRun, number: number): Promise<void> {
  const labels = config["pr-labels"];
  if (labels.length === 0) return;
  await github.rest.issues
    .addLabels({ ...job.repo, issue_number: number, labels })
    .catch((error) => journal.noteFailure("`pr-labels` could not be added", error));
}

/** Reviewers hear of a pull request when its work is first finished. */
async function askReviewers(run: PlannedRun): Promise<void> {
  const { journal, plan } = run;
  const { pull } = journal.delivery;
  if (pull && isFinished(journal) && (!plan.pull || isDraft(plan.pull))) await requestReviewers(run, pull.number);
}

export async function requestReviewers({ github, job, config, journal }: PlannedRun, pull_number: number) {
  // One at a time, as GitHub refuses the whole request for one bad name.
  for (const name of config["pr-reviewers"]) {
    const [, team] = name.split("/");
    const reviewer = team ? { team_reviewers: [team] } : { reviewers: [name] };
    await github.rest.pulls
      .requestReviewers({ ...job.repo, pull_number, ...reviewer })
      .catch((error) => journal.noteFailure(`${code(name)} of \`pr-reviewers\` could not be asked`, error));
  }
}

/** The pull request that the work is for, which is not always one that the action may change. */
export const pullOf = ({ journal, plan }: PlannedRun) => journal.delivery.pull ?? plan.pull;

export async function readPull(run: PlannedRun): Promise<PullState | undefined> {
  const number = pullOf(run)?.number;
  if (!number) return undefined;

  type Reply = { repository?: { pullRequest?: PullState } };
  return (await run.github.graphql<Reply>(STATE_QUERY, { ...run.job.repo, number })).repository?.pullRequest;
}

/** Where the repository turns out to have no drafts, this throws until the run has ended, and then marks the title. */
export async function findOrCreatePull(
  run: PlannedRun,
  wanted: PullText & { head: string; base: string },
  draft: boolean,
): Promise<{ pull: NonNullable<DeliveryState["pull"]>; created: boolean }> {
  const { github, journal, job } = run;
  const { draftsRefused } = journal.delivery;
  const find = async () =>
    (await github.rest.pulls.list({ ...job.repo, head: `${job.repo.owner}:${wanted.head}`, state: "open" })).data[0];
  const title = `${draft && draftsRefused ? WIP : ""}${wanted.title}`;
  const fields = { ...wanted, title, draft: draft && !draftsRefused };
  let found: { node_id: string; number: number; html_url: string; draft?: boolean } | undefined;
  let created = true;
  try {
    found = (await github.rest.pulls.create({ ...job.repo, ...fields, request: { find } })).data;
  } catch (error) {
    if (statusOf(error) !== 422) throw error;
    if (fields.draft && /draft/i.test(messageOf(error))) {
      journal.save("delivery", { draftsRefused: true });
      if (!journal.run.ending) throw error;
      return findOrCreatePull(run, wanted, draft);
    }
    [found, created] = [await find(), false];
    if (!found) throw error;
  }
  log.info(`Pull request: ${found.html_url}`);
  await addLabels(run, found.number);
  const pull = { id: found.node_id, number: found.number, url: found.html_url, draft: Boolean(found.draft) };
  return { pull, created };
}

/** Finds or creates the run's own pull request, and returns whether it is new. */
export async function openPull(run: PlannedRun, head: string, draft: boolean): Promise<boolean> {
  const { pull, created } = await findOrCreatePull(run, { head, base: run.plan.base, ...ownPullText(run) }, draft);
  run.journal.save("delivery", { pull });
  return created;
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

/** Sends the parts that differ, and returns their names. */
async function describePull(run: PlannedRun, current: PullText, wip: boolean): Promise<string[]> {
  const bare = { ...current, title: current.title.replace(new RegExp(`^${WIP}`), "") };
  const text = (run.plan.route === "own" ? ownPullText : theirPullText)(run, bare);
  const title = `${wip ? WIP : ""}${text.title}`;
  const fields = { ...(title !== current.title && { title }), ...(text.body !== current.body && { body: text.body }) };
  const pull_number = pullOf(run)?.number;
  // The images that people put in the body stay, and the agent's are gone already.
  if (pull_number && (fields.title || fields.body))
    await run.github.rest.pulls.update({ ...run.job.repo, pull_number, ...fields, request: { keepsImages: true } });
  return Object.keys(fields);
}

/** A request for new words, on a pull request whose text the delivery of work does not update. */
export async function rewordPull(run: PlannedRun): Promise<void> {
  const { plan, journal } = run;
  const isOwn = plan.route === "own";
  if (!plan.pull || (isOwn ? hasWork(journal) : plan.route !== "theirs") || !isAgentDone(journal.agent)) return;
  const isWanted = isOwn ? hasNew : isAskedFor;
  const current = (isWanted(run, "title") || isWanted(run, "description")) && (await readPull(run));
  if (!current) return;
  const changed = await describePull(run, current, current.title.startsWith(WIP));
  const parts = [
    changed.includes("title") && "title",
    isWanted(run, "description") && changed.includes("body") && "description",
  ];
  if (parts.some(Boolean)) journal.note(`#${plan.pull.number} has a new ${parts.filter(Boolean).join(" and ")}.`);
  if (!changed.includes("title") && isWanted(run, "title"))
    journal.note(`The title of #${plan.pull.number} stays as it is.`);
}

/** Opens the run's pull request or brings it up to date. `text` is what it says now, if that is known. */
export async function updatePull(run: PlannedRun, ready: boolean, text?: PullText): Promise<void> {
  const { journal, plan } = run;
  if (!journal.delivery.pull && (await openPull(run, actualBranchName(journal, plan.branch), !ready))) {
    await setDraft(run, !ready);
    return askReviewers(run);
  }
  const read = text ? undefined : await readPull(run);
  const current = text ?? (read?.state === "OPEN" ? read : undefined);
  if (!current || !journal.delivery.pull) return;
  if (read) journal.save("delivery", { pull: { ...journal.delivery.pull, draft: read.isDraft } });
  const wip = !ready && (journal.delivery.draftsRefused || current.title.startsWith(WIP));
  const results = await Promise.allSettled([describePull(run, current, wip), setDraft(run, !ready)]);
  for (const result of results) if (result.status === "rejected") throw result.reason;
  await askReviewers(run);
}

export async function closePull({ github, job, journal }: PlannedRun): Promise<void> {
  const { pull } = journal.delivery;
  if (pull) await github.rest.pulls.update({ ...job.repo, pull_number: pull.number, state: "closed" });
}
