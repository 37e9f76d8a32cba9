// The agent's commits go out as they are wherever they can. Otherwise one commit with their tree takes their place.

import type { Env } from "../config/job.js";
import { gitOutput } from "../git/git.js";
import { changesByCommit } from "../git/leaks.js";
import { isAncestor } from "../git/remote.js";
import { DETACHED, resetPaths, treeEntries } from "../git/status.js";
import { hidesAgentWork } from "./agent-commits.js";
import { findBulk, recordBulk } from "./bulk.js";
import { commitMessage, mergeSubject, signOffAgentCommits } from "./commit-message.js";
import { mergedInto } from "./lineage.js";
import { stageOwnEdits } from "./own-edits.js";
import { type PreexistingChanges, preexistingTest } from "./preexisting-changes.js";
import { commitWithoutSecrets, importCommit, type WithheldFile } from "./secrets.js";
import { INSEPARABLE } from "./staging.js";
import { tipOf, withhold } from "./state.js";
import type { Workspace } from "./workspace.js";

interface Work {
  head: string;
  /** The agent's branch that is at `head`. */
  name: string;
  /** The result descends from this, so there is never a reason to force-push. */
  onto: string;
  /** Commits that need no scan for secrets. */
  scanned: string[];
  subject: string;
  /** Others than the action had a hand in the commits. */
  suspect: boolean;
}

interface Unwanted {
  /** These go back to what they were. */
  paths: string[];
  /** An earlier step changed these too, so only the agent's lines stay. */
  shared: [path: string, found: string][];
}

/** What the commits after `known` hold that no commit may. */
export async function unwantedIn(
  workspace: Workspace,
  preexisting: PreexistingChanges,
  head: string,
  known: string[],
): Promise<Unwanted> {
  const { sandboxGit, run } = workspace;
  const changes = [...(await changesByCommit(sandboxGit, head, known)).values()].flat();
  const files = changes.filter(({ blob, status }) => blob || status === "deleted");
  const blobs = files.flatMap(({ blob }) => blob ?? []);
  const sizes =
    blobs.length > 0
      ? String(await gitOutput(sandboxGit, ["cat-file", "--batch-check=%(objectsize)"], blobs)).split("\n")
      : [];
  const sizeOf = new Map(blobs.map((blob, index) => [blob, Number(sizes[index])]));
  const isPreexisting = preexistingTest(preexisting);
  const added = new Set(changes.flatMap(({ path, status }) => (status === "added" ? path : [])));
  const steps = new Set(files.flatMap(({ path }) => (isPreexisting(path, !added.has(path)) ? path : [])));
  const own = files.flatMap(({ path, blob = "" }) =>
    steps.has(path) ? [] : { path, added: added.has(path), bytes: sizeOf.get(blob) ?? 0 },
  );
  const bulk = await findBulk(workspace, own, [tipOf(run), run.plan.trusted]);
  recordBulk(run.journal, bulk);
  const shared = preexisting.changed.flatMap(([path, blob]): Unwanted["shared"] =>
    blob && steps.has(path) ? [[path, blob]] : [],
  );
  return { paths: [...steps, ...bulk.keys()], shared };
}

/** Fills a spare index with the tree of `head`, less what is unwanted. Returns the variables that select that index. */
export async function indexWithout(
  workspace: Workspace,
  head: string,
  onto: string,
  { paths, shared }: Unwanted,
): Promise<Env> {
  const { sandboxGit, run } = workspace;
  const env = { GIT_INDEX_FILE: `${run.folders.agent}/rewrite-index` };
  await workspace.script('rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock" && git read-tree "$1"', [head], { env });
  await resetPaths(sandboxGit, onto, paths, env);
  const entries = shared.length > 0 ? await treeEntries(sandboxGit, head) : undefined;
  const files = shared.flatMap(([path, found]) => {
    const [mode = "", , now = ""] = entries?.get(path)?.split(" ") ?? [];
    return mode.startsWith("100") ? { path, mode, found, now } : [];
  });
  const gone = shared.flatMap(([path]) => (entries?.has(path) ? [] : path));
  withhold(run.journal, [...gone, ...(await stageOwnEdits(workspace, files, env))], INSEPARABLE);
  return env;
}

/** Moves the agent's branch, and leaves its files alone. */
const REPLACE = `if [ "$(git rev-parse HEAD)" = "$1" ] && [ "$(git symbolic-ref --quiet --short HEAD || echo '${DETACHED}')" = "$3" ]
then git reset --quiet "$2"
else git update-ref "refs/heads/$3" "$2" "$1" || true
fi`;

/**
 * Imports `head`, or else a commit of its tree: if the agent rewrote what was pushed, or a commit holds a secret, bulk,
 * an earlier step's change or another's name. After a rebase that is a merge commit. `secrets` tells of such a commit.
 */
export async function makePushable(
  workspace: Workspace,
  preexisting: PreexistingChanges,
  { head: made, name, onto, scanned, subject, suspect }: Work,
): Promise<{ commit: string; secrets?: WithheldFile[] }> {
  const { sandboxGit, run } = workspace;
  const head = suspect ? await signOffAgentCommits(workspace, onto, made, name) : made;
  const [grew, merged] = suspect
    ? await Promise.all([isAncestor(sandboxGit, onto, head), mergedInto(workspace, head, onto)])
    : [true, []];
  const unwanted = suspect
    ? await unwantedIn(workspace, preexisting, head, [onto, ...merged])
    : { paths: [], shared: [] };
  const leaks = grew && unwanted.paths.length === 0 ? await importCommit(workspace, head, scanned) : undefined;
  const disguised = leaks && suspect && (await hidesAgentWork(run, onto, head));
  if (leaks?.length === 0 && !disguised) return { commit: head };

  const env = await indexWithout(workspace, head, onto, unwanted);
  const wasRebased = !grew && merged.length > 0;
  if (wasRebased)
    run.journal.note("The action never force-pushes, so the rebase is one merge commit with the same files.");
  const message = wasRebased ? commitMessage(workspace, await mergeSubject(workspace, merged[0] ?? "", name)) : subject;
  const { commit = onto, withheld } = await commitWithoutSecrets(workspace, [onto, ...merged], message, {
    env,
    scanned,
    before: onto,
  });
  await workspace.script(REPLACE, [head, commit, name]);
  if (leaks?.length && (await sandboxGit(["log", "--format=%B", `${onto}..${head}`, "--"])).trim() !== subject.trim())
    run.journal.note("The agent's own commits were made into one, because one of them held a secret.");
  return { commit, secrets: withheld };
}
