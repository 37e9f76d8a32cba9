// On a shallow checkout `git blame` names the newest commit for every line. History is fetched when a command needs it.

const GIT = String.raw`\bgit(?:\s+(?:-[Cc]\s+\S+|--\S+))*\s+`;
const READS_HISTORY = new RegExp(
  String.raw`${GIT}(?:(?:log|blame|annotate|shortlog|describe|bisect|rev-list|show|revert|cherry-pick)\b|\w[^|;&\n]*\w[~^])[^|;&\n]*`,
  "g",
);
/** A log of the last few commits, or the newest one. */
const RECENT_ONLY = new RegExp(
  String.raw`^${GIT}log(?=.*\s(?:-n ?|-|--max-count[= ])\d\d?\b)(?:\s+(?:-n ?\d+|-\d+|-p|--(?:oneline|stat|graph|decorate|no-merges|name-\w+|max-count[= ]\d+|(?:format|pretty|date)=(?:"[^"]*"|'[^']*'|\S)+)))*\s*(?:2>)?$`,
);

export const NO_HISTORY = 0;
export const RECENT_HISTORY = 200;

/** How many commits the command needs. */
export function historyNeededBy(command: string): number {
  const uses = command.slice(0, 4000).match(READS_HISTORY) ?? [];
  if (uses.length === 0) return NO_HISTORY;
  return uses.every((use) => RECENT_ONLY.test(use)) ? RECENT_HISTORY : WHOLE_HISTORY;
}

/** Returns a function that gives the agent's git that many commits, and the tags on them. It says whether that worked. */
export function historyFetcher(workspace: Workspace, checkout: Checkout): (depth: number) => Promise<boolean> {
  const { hostGit, job, plan } = workspace.run;
  let asked = checkout.shallow ? NO_HISTORY : WHOLE_HISTORY;
  let fetching = Promise.resolve(true);

  async function fetch(depth: number): Promise<boolean> {
    try {
      await fetchHistory(hostGit, job, checkout, [checkout.head, plan.start, plan.trusted], depth);
      const tags = await hostGit(["for-each-ref", "--format=%(refname) %(objectname)", "refs/tags"]);
      await shareFetched(workspace, tags.split("\n").filter(Boolean));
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
