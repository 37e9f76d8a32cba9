import { lstatSync, readlinkSync, type Stats } from "node:fs";
import { dirname, join, resolve } from "node:path";

/** For the programs that build and clear the sandbox. The job's own PATH may lead into the workspace. */
export const SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";
export const SYSTEM_PLACE = { cwd: "/", env: { PATH: SYSTEM_PATH } };

export function within(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);
}

/** What is at this path, without following a link. Nothing, if it is missing or out of reach. */
export function entryAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** `entryAt` for many paths that share their first folders. */
export function rememberingEntries(): typeof entryAt {
  const entries = new Map<string, Stats | undefined>();
  return (path) => (entries.has(path) ? entries : entries.set(path, entryAt(path))).get(path);
}

export interface Link {
  path: string;
  target: string;
}

const MOST_LINKS = 40;

/**
 * The real path of something that exists, and the links that lead there. A link inside `untrusted` is never
 * followed: the agent or a pull request could point it at a secret.
 */
export function follow(path: string, untrusted: string, look = entryAt): { real: string; links: Link[] } | undefined {
  const links: Link[] = [];
  const rest = resolve(path).split("/");
  let real = "/";
  for (let name = rest.shift(); name !== undefined; name = rest.shift()) {
    real = join(real, name);
    const entry = look(real);
    if (!entry) return undefined;
    if (!entry.isSymbolicLink()) continue;
    if (within(untrusted, real) || links.length === MOST_LINKS) return undefined;
    const target = readlinkSync(real);
    links.push({ path: real, target });
    rest.unshift(...target.split("/"));
    real = target.startsWith("/") ? "/" : dirname(real);
  }
  return { real, links };
}
