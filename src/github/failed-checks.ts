import { stripVTControlCharacters } from "node:util";
import type { Octokit } from "@octokit/rest";
import type { Job } from "../config/job.js";
import { messageOf } from "../lib/errors.js";
import { clip, clipStart } from "../lib/format.js";
import { log } from "../lib/log.js";

export interface FailedCheck {
  name: string;
  /** The relevant part of its log, or what it says of itself. */
  summary: string;
}

// Apart from the thread's query, because a token without `checks: read` makes this one fail.
const QUERY = `query Checks($owner: String!, $repo: String!, $number: Int!) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) { commits(last: 1) { nodes { commit {
    statusCheckRollup { contexts(last: 100) { nodes {
      ... on CheckRun { name conclusion summary databaseId detailsUrl }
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
}

type Commit = { statusCheckRollup: { contexts: { nodes: CheckNode[] } } | null };
type Reply = { repository: { pullRequest: { commits: { nodes: { commit: Commit }[] } } } };

const FAILED = ["FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"];
const MOST_LOGS = 4;
const LOG_CHARACTERS = 6000;
const TROUBLE = /\b(error|fail(ed|ure|ing)?|panic|exception|traceback)\b|[✗✕×]|^not ok/i;

/** The end of the step that failed, after the earlier lines of that step that speak of trouble. */
export function relevantPart(jobLog: string): string {
  const failure = jobLog.indexOf("##[error]");
  const nextStep = /##\[group\]|Post job cleanup/g;
  nextStep.lastIndex = failure;
  const end = (failure >= 0 && nextStep.exec(jobLog)?.index) || jobLog.length;
  const start = Math.max(0, jobLog.lastIndexOf("##[group]Run ", failure >= 0 ? failure : end), end - 2_000_000);
  const lines = stripVTControlCharacters(jobLog.slice(start, end))
    .split(/\r?\n/)
    .map((line) => clip(line.replace(/^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?/, ""), 400));
  const whole = lines.join("\n").trim();
  if (whole.length <= LOG_CHARACTERS) return whole;
  const ending = clipStart(whole, (LOG_CHARACTERS * 2) / 3);
  const earlier = lines.slice(0, -ending.split("\n").length);
  const near = (index: number) => earlier.slice(Math.max(0, index - 2), index + 1).some((line) => TROUBLE.test(line));
  return `${clip(earlier.filter((_, index) => index === 0 || near(index)).join("\n"), LOG_CHARACTERS / 3)}\n${ending}`;
}

/** Best effort: a run goes on without what the token may not read. */
export async function fetchFailedChecks(github: Octokit, job: Job, number: number): Promise<FailedCheck[]> {
  const unreadable = (permission: string) => (error: unknown) => {
    log.info(`The failing checks are incomplete without the \`${permission}\` permission: ${messageOf(error)}`);
    return undefined;
  };
  const request = { attempts: 2 };
  const reply = await github.graphql<Reply>(QUERY, { ...job.repo, number, request }).catch(unreadable("checks: read"));
  const nodes = reply?.repository.pullRequest.commits.nodes[0]?.commit.statusCheckRollup?.contexts.nodes ?? [];
  const failed = nodes.filter((node) => FAILED.includes(node.conclusion ?? node.state ?? "")).slice(0, 20);
  return Promise.all(
    failed.map(async ({ name, summary, description, databaseId, detailsUrl }, index) => {
      const said = clip(summary ?? description ?? "", 500);
      if (index >= MOST_LOGS || !databaseId || !detailsUrl?.includes("/actions/runs/")) return { name, summary: said };
      const text = await github.rest.actions
        .downloadJobLogsForWorkflowRun({ ...job.repo, job_id: databaseId, request })
        .then(({ data }) => String(data ?? ""), unreadable("actions: read"));
      return {
        name,
        summary: text ? relevantPart(text) : `${said} (The log needs the actions: read permission.)`.trim(),
      };
    }),
  );
}
