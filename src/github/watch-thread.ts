// Whether a thread has news, asked with conditional requests, which cost none of the API budget while it has none.

import type { RunContext } from "../run/context.js";
import type { Subject } from "../trigger/task.js";
import { statusOf } from "./client.js";
import { isOwnText, parseRecord } from "./record.js";
import { allPosts, type Thread } from "./thread.js";

/** The runner's clock may be ahead of GitHub's. */
export const CLOCK_MARGIN_MS = 600_000;

/** Of a run's comment only the record matters, and not its progress. */
const gistOf = (body: string) => (isOwnText(body) ? body.split("\n", 1)[0] : body);

/** Returns a function that tells whether there is a mention, or another run's record, that `known` lacks. */
export function watchThread({ github, job, journal, config }: RunContext, { number, isPull }: Subject) {
  const { issues, pulls } = github.rest;
  const since = new Date(journal.startedAt - CLOCK_MARGIN_MS).toISOString();
  const pull = { pull_number: number };
  const lists = [
    (options: object) => issues.listComments({ ...job.repo, issue_number: number, since, ...options }),
    (options: object) => pulls.listReviewComments({ ...job.repo, ...pull, since, ...options }),
    (options: object) => pulls.listReviews({ ...job.repo, ...pull, ...options }),
  ].slice(0, isPull ? 3 : 1);
  const etags: (string | undefined)[] = [];
  const [word = ""] = config["trigger-phrase"].toLowerCase().split(/\s/);
  const matters = (body: string) =>
    isOwnText(body) ? parseRecord(body)?.key !== journal.key : body.toLowerCase().includes(word);

  return async (known: Thread): Promise<boolean> => {
    const gists = new Map(allPosts(known).map(({ id, body }) => [id, gistOf(body)]));
    for (const [index, list] of lists.entries()) {
      const headers = { "if-none-match": etags[index] };
      const reply = await list({ per_page: 100, headers, request: { attempts: 1 } }).catch((error) => {
        if (statusOf(error) !== 304) throw error;
      });
      if (!reply) continue;
      etags[index] = reply.headers.etag;
      if (reply.data.some(({ id, body = "" }) => matters(body) && gists.get(id) !== gistOf(body))) return true;
    }
    return false;
  };
}
