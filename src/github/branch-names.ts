// The names of the action's branches. git keeps refs as paths, so a branch called `fix` leaves no room for `fix/issue-1`.

import type { Thread } from "./thread.js";

const DEFAULT_PREFIXES = { issue: "fix/", other: "infer/" };

/** Holds the images that comments show. */
export const IMAGE_BRANCH = "infer-artifacts";

const foldersOf = (prefix: string) => [...prefix.matchAll(/\//g)].map(({ index }) => prefix.slice(0, index));

/** The branches whose tips, or absence, the plan depends on. */
export function branchesToLookUp(prefix = "", base = ""): string[] {
  return [...(prefix ? [prefix] : Object.values(DEFAULT_PREFIXES)).flatMap(foldersOf), ...(base ? [base] : [])];
}

/** Where a branch is in the way, a hyphen takes the place of the slash. */
export function freePrefix(chosen: string, tips: Thread["tips"], kind: keyof typeof DEFAULT_PREFIXES): string {
  const prefix = chosen || DEFAULT_PREFIXES[kind];
  const blocker = foldersOf(prefix).find((folder) => tips?.has(folder));
  return blocker ? blocker + prefix.slice(blocker.length).replaceAll("/", "-") : prefix;
}

/** Whether the action may have made the branch, under the default prefixes or the chosen one. */
export function isActionsBranch(name: string, chosen: string): boolean {
  const flat = (text: string) => text.replaceAll("/", "-");
  const goesOn = (prefix: string, rest: RegExp) =>
    flat(name).startsWith(flat(prefix)) && rest.test(name.slice(prefix.length));
  // Each name has the number of an issue or a run.
  return (
    name.startsWith(DEFAULT_PREFIXES.other) ||
    goesOn(DEFAULT_PREFIXES.issue, /^issue-\d+(-\d+)?$/) ||
    [DEFAULT_PREFIXES.other, chosen].some((prefix) => prefix && goesOn(prefix, /-\d+(-|$)/))
  );
}
