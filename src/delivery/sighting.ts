// What happened to the pull request while the agent worked.
import { log } from "../edges/log.js";
import { messageOf } from "../values/error.js";
import { type PullText, readPull } from "./pull-request.js";
import { type Delivering, headOf, originOf, pushesTo } from "./push.js";

export interface Sighting {
  closed?: "merged" | "closed";
  head: string;
  /** The head is not where this run left it. */
  moved: boolean;
  text: PullText;
}

const CLOSED = { OPEN: undefined, MERGED: "merged", CLOSED: "closed" } as const;

/** Reads the pull request while the last checkpoint is still on its way, which saves a round trip. */
export async function sightPull(run: Delivering, pushesDone: Promise<unknown>): Promise<Sighting | undefined> {
  const { journal, plan } = run;
  const { pull } = journal.state;
  const expected = headOf(run, plan.branch)?.remote ?? originOf(run);
  const unread = (error: unknown) => void log.info(`The pull request could not be read: ${messageOf(error)}`);
  const [read] = await Promise.all([readPull(run).catch(unread), pushesDone]);
  if (!read) return undefined;
  // If that checkpoint has made it a draft, the reply is out of date.
  if (pull && pull === journal.state.pull) journal.save({ pull: { ...pull, draft: read.isDraft } });
  const sent = pushesTo(run, plan.branch).map(({ remote }) => remote);
  const since = [expected, ...sent.slice(sent.indexOf(expected) + 1)];
  return { closed: CLOSED[read.state], head: read.headRefOid, moved: !since.includes(read.headRefOid), text: read };
}
