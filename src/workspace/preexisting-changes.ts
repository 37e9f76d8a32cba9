// What was in the work tree before the agent came. It is not the agent's work, and may be a credential.
import { lstatSync } from "node:fs";
import { hashFiles, isHashable, readablePath, readStatus, type StatusEntry } from "../git/status.js";
import { codeList } from "../lib/markdown.js";
import type { EnteredWorkspace, Workspace } from "./workspace.js";

export interface PreexistingChanges {
  /** When it was recorded, by the clock of the files. */
  since: number;
  /** Untracked and ignored files, and ignored folders with a trailing slash. */
  foreign: string[];
  /** A folder that the agent's tools fill. It counts as foreign, and nobody is told of that. */
  scratch: string;
  /** Tracked files that were changed, each with a blob of its content, `DELETED`, or nothing if it is no regular file. */
  changed: [path: string, blob?: string][];
}

const DELETED = "";

export function statInCheckout(workspace: string, path: string) {
  try {
    return lstatSync(Buffer.concat([Buffer.from(`${workspace}/`), Buffer.from(path, "latin1")]));
  } catch {
    return undefined;
  }
}

export const changedSince = (workspace: string, path: string, time: number) =>
  (statInCheckout(workspace, path)?.ctimeMs ?? 0) > time;

export async function recordPreexistingChanges(
  { run, sandboxGit }: Workspace,
  entries: StatusEntry[],
  scratch: string,
) {
  const { workspace } = run.job;
  const tracked = entries.filter((entry) => entry.committed).map((entry) => entry.path);
  const files = tracked.filter((path) => statInCheckout(workspace, path)?.isFile() && isHashable(path));
  const blobs = await hashFiles(sandboxGit, files, "-w");
  const blobOf = new Map(files.map((path, index) => [path, blobs[index]]));
  return {
    since: Date.now(),
    scratch,
    foreign: [scratch, ...entries.filter((entry) => !entry.committed).map((entry) => entry.path)],
    changed: tracked.map((path) => [path, statInCheckout(workspace, path) ? blobOf.get(path) : DELETED]),
  } satisfies PreexistingChanges;
}

/** A file that a step deleted and the agent wrote again holds nothing of the step's. */
export function forgetRewrittenFiles({ preexisting, run }: EnteredWorkspace): void {
  preexisting.changed = preexisting.changed.filter(
    ([path, blob]) => blob !== DELETED || !statInCheckout(run.job.workspace, path),
  );
}

/** Steps that run between a killed main and post may leave files too, and change tracked ones. */
export async function addLaterStepsFiles({ run, sandboxGit }: Workspace, found: PreexistingChanges, from: number) {
  const { workspace } = run.job;
  const { entries } = await readStatus(sandboxGit);
  const later = entries.filter(({ path }) => changedSince(workspace, path, from - 1));
  found.foreign = [...found.foreign, ...later.flatMap(({ path, committed }) => (committed ? [] : path))];
  // Nothing tells their lines from the agent's, and theirs may hold a credential.
  const tracked = new Set(later.flatMap(({ path, committed }) => (committed ? path : [])));
  found.changed = found.changed.filter(([path]) => !tracked.has(path)).concat([...tracked].map((path) => [path]));
  const names = codeList([...tracked].map(readablePath));
  if (tracked.size > 0) run.journal.note(`Not committed, because a later step changed them: ${names}.`);
}

/** Tells whether a path is one of them. A file that git tracks is not foreign, even in an ignored folder. */
export function preexistingTest(preexisting: Pick<PreexistingChanges, "foreign" | "changed">) {
  const foreign = new Set(preexisting.foreign);
  const changed = new Set(preexisting.changed.map(([path]) => path));
  return (path: string, committed: boolean) =>
    changed.has(path) ||
    (!committed &&
      (foreign.has(path) || [...path.matchAll(/\//g)].some(({ index }) => foreign.has(path.slice(0, index + 1)))));
}
