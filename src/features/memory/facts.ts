// The CLI's format: `[project/]name.md` for each fact, and an index with one line for each.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { log } from "../../lib/log.js";
import { redact } from "../../lib/redact.js";
import { entryAt, readAgentFile } from "../../sandbox/paths.js";

export const INDEX = "MEMORY.md";

const MOST_FILE_BYTES = 1024 * 1024;
const MOST_CHANGES = 200;

/** Text by path, the index included. Undefined for what is there but cannot be a fact, such as a link. */
type Facts = Map<string, string | undefined>;

export interface FactChange {
  path: string;
  /** Absent when the fact was deleted. */
  fact?: { text: string; entry: string };
}

export const isMemoryFile = (path: string) => path === INDEX || /^([a-z0-9-]+\/)?[a-z0-9-]+\.md$/.test(path);

const factAt = (path: string) =>
  entryAt(path)?.isFile() ? readAgentFile(path, MOST_FILE_BYTES)?.toString() : undefined;

/** Follows no link, so it is safe on the agent's folder. */
export function readFacts(folder: string): Facts {
  if (!entryAt(folder)?.isDirectory()) throw new Error("The memory folder is gone.");
  const paths = readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? readdirSync(join(folder, entry.name)).map((name) => `${entry.name}/${name}`) : entry.name,
  );
  return new Map(paths.filter(isMemoryFile).map((path) => [path, factAt(join(folder, path))]));
}

const linesOf = (index: string) => index.trimEnd().split(/\r?\n/);
const pathIn = (line: string) => /^\s*- \[[^\]]*\]\(([^)]+\.md)\)/.exec(line)?.[1];

/** The index's lines for global facts and for this repository's, oldest first. */
export function entriesFor(index: string, repository: string): string[] {
  const words = repository.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const project = words.join("-").slice(0, 64).replace(/-$/, "");
  return linesOf(index).filter((line) => {
    const path = pathIn(line);
    return path && (!path.includes("/") || path.startsWith(`${project}/`));
  });
}

/** What one run did to the facts, with secrets redacted. */
export function changesBetween(before: Facts, after: Facts): FactChange[] {
  const entries = new Map(linesOf(after.get(INDEX) ?? "").map((line) => [pathIn(line), line]));
  const changes = [...new Set([...before.keys(), ...after.keys()])].flatMap((path): FactChange[] => {
    if (path === INDEX) return [];
    if (!after.has(path)) return [{ path }];
    const text = after.get(path);
    if (text === undefined) log.warning(`Memory: ${path} is left out, as it is not a plain file of up to 1 MiB.`);
    if (text === undefined || text === before.get(path)) return [];
    const entry = entries.get(path) ?? `- [${path.replace(/\.md$/, "")}](${path})`;
    return [{ path, fact: { text: redact(text), entry: redact(entry) } }];
  });
  if (changes.length > MOST_CHANGES) throw new Error(`One run may change at most ${MOST_CHANGES} facts.`);
  return changes;
}

/** Changes only the lines of the facts that changed, so what another run added meanwhile stays. */
export function mergeIndex(index: string, changes: FactChange[]): string {
  const changed = new Set<string | undefined>(changes.map(({ path }) => path));
  const kept = index.trim() ? linesOf(index).filter((line) => !changed.has(pathIn(line))) : ["# Memory Index"];
  if (!kept.some(pathIn) && kept.at(-1) !== "") kept.push("");
  return `${[...kept, ...changes.flatMap(({ fact }) => fact?.entry ?? [])].join("\n")}\n`;
}
