import type { Octokit } from "@octokit/rest";
import type { Job } from "../config/job.js";
import { messageOf } from "../lib/errors.js";
import { clip, oneLine } from "../lib/format.js";
import { log } from "../lib/log.js";
import { statusOf } from "./client.js";
import { readJobLog } from "./job-log.js";

/** One failure, which several checks may share. */
export interface FailedCheck {
  /** Each check's name, with the id of its job if it has one. */
  name: string;
  /** The lines of its log that explain it, or what it says of itself. */
  summary: string;
}

// Apart from the thread's query, because a token without `checks: read` makes this one fail.
const QUERY = `query Checks($owner: String!, $repo: String!, $number: Int!, $before: String) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) { commits(last: 1) { nodes { commit {
    statusCheckRollup { contexts(last: 100, before: $before) { pageInfo { hasPreviousPage startCursor } nodes {
      ... on CheckRun {
        name conclusion summary databaseId detailsUrl checkSuite { workflowRun { databaseId event workflow { name } } }
      }
      ... on StatusContext { name: context state description }
    } } }
  } } } } }
}`;

interface CheckNode {
  name: string;
  conclusion?: string | null;
  state?: string;
  summary?: string | null;
  description?: string | null;
  databaseId?: number;
  detailsUrl?: string | null;
  checkSuite?: { workflowRun: { databaseId: number; event: string; workflow: { name: string } } | null };
}

type Page = { nodes: (CheckNode | null)[] | null; pageInfo: { hasPreviousPage: boolean; startCursor: string | null } };
type Commit = { statusCheckRollup: { contexts: Page } | null };
type Reply = { repository: { pullRequest: { commits: { nodes: ({ commit: Commit } | null)[] } } | null } | null };

const FAILED = ["FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"];
const MOST_LOGS = 12;
const MOST_CHECKS = 1000;
const request = { attempts: 2 };

/** The first job of each matrix comes before the second of any, so that a wide matrix crowds out no other job. */
function mostTellingFirst(jobs: CheckNode[]): CheckNode[] {
  const matrixOf = ({ name }: CheckNode) => name.replace(/ \(.*/, "");
  const rank = (node: CheckNode) => jobs.filter((other) => matrixOf(other) === matrixOf(node)).indexOf(node);
  return jobs.toSorted((a, b) => rank(a) - rank(b));
}

const isJob = ({ databaseId, detailsUrl }: CheckNode) => databaseId && detailsUrl?.includes("/actions/runs/");

/** GitHub lists every run on the commit, so a check of the title or the labels stays failed beside its later pass. */
function makesUpFor(other: CheckNode, failed: CheckNode): boolean {
  const [later, run] = [other, failed].map(({ checkSuite }) => checkSuite?.workflowRun);
  if (!later || !run || other.name !== failed.name || other.conclusion !== "SUCCESS") return false;
  return later.databaseId > run.databaseId && later.event === run.event && later.workflow.name === run.workflow.name;
}

/** Best effort: a run goes on without what the token may not read, which is null in the reply. */
async function fetchChecks(github: Octokit, job: Job, number: number): Promise<CheckNode[]> {
  const nodes: (CheckNode | null)[] = [];
  let before: string | null | undefined;
  do {
    const reply = await github.graphql<Reply>(QUERY, { ...job.repo, number, before, request }).catch((error) => {
      log.info(
        `The failing checks may be incomplete. They need \`checks: read\` and \`actions: read\`. ${messageOf(error)}`,
      );
      return error.data as Reply | undefined;
    });
    const page = reply?.repository?.pullRequest?.commits.nodes[0]?.commit.statusCheckRollup?.contexts;
    nodes.unshift(...(page?.nodes ?? []));
    before = page?.pageInfo.hasPreviousPage ? page.pageInfo.startCursor : undefined;
  } while (before && nodes.length < MOST_CHECKS);
  return nodes.filter((node) => node !== null);
}

export async function fetchFailedChecks(github: Octokit, job: Job, number: number): Promise<FailedCheck[]> {
  const nodes = await fetchChecks(github, job, number);
  const failed = nodes
    .filter((node) => FAILED.includes(node.conclusion ?? node.state ?? ""))
    .filter((node) => !nodes.some((other) => makesUpFor(other, node)));
  const withLog = mostTellingFirst(failed.filter(isJob)).slice(0, MOST_LOGS);

  async function explain(node: CheckNode): Promise<{ excerpt: string; signature?: string }> {
    const said = clip(node.summary ?? node.description ?? "", 500);
    if (!withLog.includes(node)) return { excerpt: said || (isJob(node) ? "(Not read.)" : "") };
    try {
      const parameters = { ...job.repo, job_id: Number(node.databaseId), request };
      return readJobLog(String((await github.rest.actions.downloadJobLogsForWorkflowRun(parameters)).data ?? ""));
    } catch (error) {
      // Logs expire, while their checks stay.
      const why = statusOf(error) === 403 ? "needs the actions: read permission" : "is not available";
      log.info(`A failing check's log ${why}. ${messageOf(error)}`);
      return { excerpt: `${said} (The log ${why}.)`.trim() };
    }
  }

  const distinct = new Map<string, FailedCheck>();
  for (const [node, { excerpt, signature = excerpt }] of await Promise.all(
    failed.map(async (node) => [node, await explain(node)] as const),
  )) {
    const name = `${oneLine(node.name, 100)}${isJob(node) ? ` [job ${node.databaseId}]` : ""}`;
    const alike = distinct.get(signature);
    if (alike) alike.name += `, ${name}`;
    else distinct.set(signature, { name, summary: excerpt });
  }
  return [...distinct.values()];
}
