import { statusOf } from "../github/client.js";
import { WIP } from "../github/thread.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { pullBody, pullTitle } from "./pull-text.js";
import { actualBranchName, type Delivering } from "./push.js";

const PULLS = "/repos/{owner}/{repo}/pulls";

const STATE_QUERY = `query PullState($owner: String!, $repo: String!, $number: Int!) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) { state isDraft headRefOid title body } }
}`;

export interface PullText {
  title: string;
  body: string;
}

interface PullState extends PullText {
  state: "OPEN" | "CLOSED" | "MERGED";
  isDraft: boolean;
  headRefOid: string;
}

interface RestPull {
  node_id: string;
  number: number;
  html_url: string;
  draft?: boolean;
}

/** The pull request that the work is for, which is not always one that the action may change. */
export const pullOf = ({ journal, plan }: Delivering) => journal.state.pull ?? plan.pull;

export async function readPull(run: Delivering): Promise<PullState | undefined> {
  const number = pullOf(run)?.number;
  if (!number) return undefined;
  const { owner, repo } = run.job;
  type Reply = { repository?: { pullRequest?: PullState } };
  return (await run.github.graphql<Reply>(STATE_QUERY, { owner, repo, number })).repository?.pullRequest;
}

/** Finds or creates the branch's pull request. Where there are no drafts, that waits for the end of the run. */
export async function openPull(
  run: Delivering,
  branch: string,
  draft: boolean,
): Promise<"created" | "found" | "later"> {
  const { github, journal, job, plan } = run;
  const { draftsRefused, ending } = journal.state;
  if (draftsRefused && !ending) return "later";
  const find = async () =>
    (await github.rest<RestPull[]>(`GET ${PULLS}`, { head: `${job.owner}:${branch}`, state: "open" }))[0];
  const title = `${draft && draftsRefused ? WIP : ""}${pullTitle(run)}`;
  const fields = { head: branch, base: plan.base, title, body: pullBody(run), draft: draft && !draftsRefused };
  let pull: RestPull | undefined;
  let result: "created" | "found" = "created";
  try {
    pull = await github.rest<RestPull>(`POST ${PULLS}`, fields, { find });
  } catch (error) {
    if (statusOf(error) !== 422) throw error;
    if (fields.draft && /draft/i.test(messageOf(error))) {
      journal.save({ draftsRefused: true });
      return openPull(run, branch, draft);
    }
    [pull, result] = [await find(), "found"];
    if (!pull) throw error;
  }
  journal.save({ pull: { id: pull.node_id, number: pull.number, url: pull.html_url, draft: Boolean(pull.draft) } });
  log.info(`Pull request: ${pull.html_url}`);
  return result;
}

export async function setDraft({ github, journal }: Delivering, draft: boolean): Promise<void> {
  const { pull, draftsRefused } = journal.state;
  if (!pull || pull.draft === draft || (draft && draftsRefused)) return;
  const mutation = draft ? "convertPullRequestToDraft" : "markPullRequestReadyForReview";
  const query = `mutation SetDraft($id: ID!) { ${mutation}(input: { pullRequestId: $id }) { clientMutationId } }`;
  try {
    await github.graphql(query, { id: pull.id });
    journal.save({ pull: { ...pull, draft } });
  } catch (error) {
    if (!draft || !/draft/i.test(messageOf(error))) throw error;
    journal.save({ draftsRefused: true });
  }
}

async function describePull(run: Delivering, current: PullText, ready: boolean): Promise<void> {
  const { pull, proposed, draftsRefused } = run.journal.state;
  const bare = proposed?.title && !run.plan.pull ? pullTitle(run) : current.title.replace(new RegExp(`^${WIP}`), "");
  const title = `${!ready && (draftsRefused || current.title.startsWith(WIP)) ? WIP : ""}${bare}`;
  const fields = { body: pullBody(run, current.body), ...(title !== current.title && { title }) };
  await run.github.rest(`PATCH ${PULLS}/{pull_number}`, { pull_number: pull?.number, ...fields });
}

/** Opens the run's pull request or brings it up to date. `text` is what it says now, if that is known. */
export async function updatePull(run: Delivering, ready: boolean, text?: PullText): Promise<void> {
  const { journal, plan } = run;
  const { state } = journal;
  if (!state.pull && (await openPull(run, actualBranchName(state, plan.branch), !ready)) === "created") {
    return setDraft(run, !ready);
  }
  const read = text ? undefined : await readPull(run);
  const current = text ?? (read?.state === "OPEN" ? read : undefined);
  if (!current || !state.pull) return;
  if (read) journal.save({ pull: { ...state.pull, draft: read.isDraft } });
  const results = await Promise.allSettled([describePull(run, current, ready), setDraft(run, !ready)]);
  for (const result of results) if (result.status === "rejected") throw result.reason;
}

export async function closePull({ github, journal }: Delivering): Promise<void> {
  const { pull } = journal.state;
  if (pull) await github.rest(`PATCH ${PULLS}/{pull_number}`, { pull_number: pull.number, state: "closed" });
}
