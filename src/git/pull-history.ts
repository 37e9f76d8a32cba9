import type { Git } from "./git.js";

/** What git knows about a pull request besides its diff. */
export interface PullHistory {
  /** The latest, oldest first, each as its short id, author and subject. */
  commits: string[];
  /** The files in which it conflicts with its base. */
  conflicts: string[];
}

const MOST_COMMITS = 20;

/** GitHub works conflicts out lazily and does not say where they are, so git is asked. */
export async function readPullHistory(git: Git, mergeBase: string, head: string, base?: string): Promise<PullHistory> {
  const [commits, merge] = await Promise.all([
    git(["log", "--first-parent", "--reverse", `-${MOST_COMMITS}`, "--format=%h %an: %s", `${mergeBase}..${head}`]),
    base && base !== mergeBase
      ? git.attempt(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, head])
      : undefined,
  ]);
  return {
    commits: commits.split("\n").filter(Boolean),
    conflicts: merge?.code === 1 ? merge.stdout.split("\0").slice(1).filter(Boolean) : [],
  };
}
