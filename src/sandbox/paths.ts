import { closeSync, constants, fstatSync, lstatSync, openSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";

export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);
}

/** What is at this path, without following a link. Nothing, if it is missing or out of reach. */
export function entryAt(path: string) {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** A file's text. Nothing, if it is missing or out of reach. */
export function textIfReadable(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return undefined;
  }
}

/** `entryAt` for many paths that share their first folders. */
export function rememberingEntries(): typeof entryAt {
  const entries = new Map<string, ReturnType<typeof entryAt>>();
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
export function resolveLinks(path: string, untrusted: string, look = entryAt) {
  const links: Link[] = [];
  const rest = resolve(path).split("/");
  let real = "/";
  for (let name = rest.shift(); name !== undefined; name = rest.shift()) {
    real = join(real, name);
    const entry = look(real);
    if (!entry) return undefined;
    if (!entry.isSymbolicLink()) continue;
    if (isWithin(untrusted, real) || links.length === MOST_LINKS) return undefined;
    const target = readlinkSync(real);
    links.push({ path: real, target });
    rest.unshift(...target.split("/"));
    real = target.startsWith("/") ? "/" : dirname(real);
  }
  return { real, links };
}

/**
 * Reads a plain file in a folder that the agent can write, and nothing if it is over `mostBytes`. `path` must hold no
 * link. What was opened is checked, as a check or a hook may still be running the agent's code.
 */
export function readAgentFile(path: string, mostBytes: number): Buffer | undefined {
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    if (process.platform === "linux" && readlinkSync(`/proc/self/fd/${file}`) !== path) {
      throw new Error("behind a link");
    }
    const stats = fstatSync(file);
    if (!stats.isFile()) throw new Error("not a plain file");
    return stats.size <= mostBytes ? readFileSync(file) : undefined;
  } finally {
    closeSync(file);
  }
}

export const expandHome = (path: string, home = homedir()) => path.replace(/^~(?=\/|$)/, () => home);

/** A folder that is missing, unreadable or named in bytes that are not UTF-8 has no entries. */
export function entriesIn(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
