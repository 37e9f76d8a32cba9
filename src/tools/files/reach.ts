// Which paths the file tools take. In the sandbox the mounts are the wall, whatever these checks conclude.
import { readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { entryAt, expandHome, isWithin } from "../../sandbox/paths.js";

/** What the worker knows of the run. Its folders are real paths. */
export interface ToolScope {
  checkout: string;
  home: string;
  agent: string;
  shared: string;
  scratch: string;
  isolated: boolean;
  /** The most characters in a result. */
  room: number;
}

/** The real path, also of a file that is yet to be made, and of a link to one. */
function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    const folder = realPathOf(dirname(path));
    const isLink = entryAt(path)?.isSymbolicLink();
    return isLink ? realPathOf(resolve(folder, readlinkSync(path))) : join(folder, basename(path));
  }
}

const absolute = (given: string, { checkout, home }: ToolScope) => resolve(checkout, expandHome(given, home));

/** A path as results name it: from the checkout, if it lies there. */
export const shownPath = (path: string, { checkout }: ToolScope) =>
  isWithin(checkout, path) ? path.slice(checkout.length + 1) || "." : path;

function confined(given: string, path: string, folders: string[], scope: ToolScope): string {
  if (scope.isolated || folders.some((folder) => isWithin(folder, path))) return path;
  throw new Error(`${given} leads outside the checkout. Temporary files go in ${scope.scratch}.`);
}

function changeable(given: string, path: string, scope: ToolScope): string {
  const names = relative(scope.checkout, path).toLowerCase().split("/");
  if (names.includes(".git")) throw new Error(`${given} is git's own. Use git commands.`);
  return confined(given, path, [scope.checkout, scope.agent], scope);
}

export const pathToRead = (given: string, scope: ToolScope) =>
  confined(given, realPathOf(absolute(given, scope)), [scope.checkout, scope.agent, scope.shared], scope);

export const pathToWrite = (given: string, scope: ToolScope) =>
  changeable(given, realPathOf(absolute(given, scope)), scope);

/** A link at the end is not followed, as it is the link that goes. */
export function pathToDelete(given: string, scope: ToolScope): string {
  const named = absolute(given, scope);
  const path = join(realPathOf(dirname(named)), basename(named));
  if ([scope.checkout, scope.scratch].some((folder) => isWithin(path, folder))) {
    throw new Error(`${given} holds the checkout or the run's own files. Name what to delete inside it.`);
  }
  return changeable(given, path, scope);
}
