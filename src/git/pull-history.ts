import type { Git } from "./git.js";

/** What git knows about a pull request besides its diff. */
export interface PullHistory {
  /** The latest, oldest first, each as its short id, author and subject. */
  commits: string[];
  /** The files in which it conflicts with its base. */
  conflicts: string[];
}

const MOST_COMMITS = 20;

/** Merges two commits without a work tree. There is no `tree` if git cannot tell. */
export async function trialMerge(git: Git, one: string, other: string) {
  const { stdout } = await git.attempt([
    "merge-tree",
    "--write-tree",
    "--name-only",
    "--no-messages",
    "-z",
    one,
    other,
  ]);
  const [tree, ...conflicts] = stdout.split("\0").filter(Boolean);
  return { tree, conflicts };
}

/** GitHub works conflicts out lazily and does not say where they are, so git is asked. */
export async function readPullHistory(git: Git, mergeBase: string, head: string, base?: string): Promise<PullHistory> {
  const [commits, merge] = await Promise.all([
    git(["log", "--first-parent", "--reverse", `-${MOST_COMMITS}`, "--format=%h %an: %s", `${mergeBase}..${head}`]),
    base && base !== mergeBase ? trialMerge(git, base, head) : undefined,
  ]);
  return { commits: commits.split("\n").filter(Boolean), conflicts: merge?.conflicts ?? [] };
}
