// On a shallow checkout `git blame` names the newest commit for every line. History is fetched when a command needs it.
import { fetchHistory, WHOLE_HISTORY } from "../git/remote.js";
import { WORKFLOWS } from "../github/workflows.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { PlannedRun } from "../run/context.js";
import type { Checkout } from "./checkout.js";
import { shareFetched } from "./entry.js";
import type { Workspace } from "./workspace.js";

const NO_HISTORY = 0;
export const RECENT_HISTORY = 200;
/** All of most projects' history, and a bounded wait on the largest. */
const CHECKS_HISTORY = 5000;

const GIT_COMMAND = /\bgit(?:\s+(?:-[Cc]\s+\S+|--\S+))*\s+([\w-]+)([^|;&\n]*)/g;
const A_COUNT = /\s(-n ?|-|--max-count[= ])\d\d?\b/;
/** Options that change how commits are shown, not which. Any other word may search the whole history. */
const ONLY_SHOWING =
  /\s(-n ?\d+|-\d+|-p|2>|--(oneline|stat|graph|decorate|no-merges|name-\w+|max-count[= ]\d+|(format|pretty|date)=("[^"]*"|'[^']*'|\S)+))(?=\s|$)/g;

function neededByOne(verb: string, rest: string): number {
  if (["blame", "annotate", "shortlog", "describe", "bisect"].includes(verb)) return WHOLE_HISTORY;
  if (verb === "log" || verb === "rev-list") {
    const isBounded = A_COUNT.test(rest) && rest.replace(ONLY_SHOWING, "").trim() === "";
    return isBounded || /origin\/\S+\.\./.test(rest) ? RECENT_HISTORY : WHOLE_HISTORY;
  }
  const namesCommit = ["show", "revert", "cherry-pick"].includes(verb);
  if (namesCommit && /\s[\da-f]{7,40}\b/.test(rest)) return WHOLE_HISTORY;
  return verb === "tag" || /\w[~^]/.test(rest) || (namesCommit && !rest.includes(":")) ? RECENT_HISTORY : NO_HISTORY;
}

/** How many commits the command needs. */
export function historyNeededBy(command: string): number {
  const uses = [...command.slice(0, 4000).matchAll(GIT_COMMAND)];
  return Math.max(NO_HISTORY, ...uses.map(([, verb = "", rest = ""]) => neededByOne(verb, rest)));
}

/** How many commits the project's builds and tests need. They may read any, if its CI for pull requests fetches all. */
export async function historyNeededByChecks({ hostGit, plan }: PlannedRun, checkout: Checkout): Promise<number> {
  const signs = ["-e", "pull_request", "-e", "fetch-depth: *[\"']?0"];
  const search = ["grep", "-lwE", "--all-match", ...signs, plan.trusted, "--", WORKFLOWS];
  return checkout.shallow && (await hostGit.succeeds(search)) ? CHECKS_HISTORY : NO_HISTORY;
}

/** Returns a function that gives the agent's git that many commits, and the tags on them. It says whether that worked. */
export function historyFetcher(workspace: Workspace, checkout: Checkout): (depth: number) => Promise<boolean> {
  const { hostGit, job, plan } = workspace.run;
  let asked = checkout.shallow ? NO_HISTORY : WHOLE_HISTORY;
  let fetching = Promise.resolve(true);

  async function fetch(depth: number): Promise<boolean> {
    try {
      await fetchHistory(hostGit, job, checkout, [checkout.head, plan.start, plan.trusted], depth);
      const tags = await hostGit.lines(["for-each-ref", "--format=%(refname) %(objectname)", "refs/tags"]);
      await shareFetched(workspace, tags);
      return true;
    } catch (error) {
      log.info(`No history: ${messageOf(error)}`);
      return false;
    }
  }

  return async (depth) => {
    if (depth === NO_HISTORY) return true;
    if (depth > asked) fetching = fetching.then(() => fetch(depth));
    asked = Math.max(asked, depth);
    return fetching;
  };
}
