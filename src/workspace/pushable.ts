// The agent's commits go out as they are wherever they can. Otherwise one commit with their tree takes their place.

import { revisionsOf } from "../git/git.js";
import { changesByCommit } from "../git/leaks.js";
import { describeObjects, resetPaths, treeEntries } from "../git/objects.js";
import { isAncestor, remoteTips } from "../git/remote.js";
import { DETACHED } from "../git/status.js";
import type { PlannedRun } from "../run/context.js";
import { isAgentAddress } from "./accepted-commits.js";
import { findBulk, recordBulk } from "./bulk.js";
import { commitMessage, mergeSubject, signOffAgentCommits } from "./commit-message.js";
import { mergedInto } from "./lineage.js";
import { stageOwnEdits, withholdEdits } from "./own-edits.js";
import { forgetRewrittenFiles, preexistingTest } from "./preexisting-changes.js";
import { commitWithoutSecrets, importCommit, type WithheldFile } from "./secrets.js";
import { tipOf } from "./state.js";
import { type EnteredWorkspace, spareIndex } from "./workspace.js";

export interface AgentCommit {
  head: string;
  /** The agent's branch that is at `head`. */
  local: string;
  /** For a commit that must take its place. */
  subject: string;
}

interface Destination {
  /** The result descends from this, so there is never a reason to force-push. */
  onto: string;
  /** Commits that need no scan for secrets. */
  scanned: string[];
  /** Others than the action had a hand in the commits. */
  suspect: boolean;
}

/** The paths that the commits after `known` change, and that no commit may: bulk, and what earlier steps left. */
async function unwantedIn(workspace: EnteredWorkspace, head: string, known: string[]): Promise<string[]> {
  const { sandboxGit, preexisting, run } = workspace;
  const changes = [...(await changesByCommit(sandboxGit, head, known)).values()].flat();
  const files = changes.filter(({ blob, status }) => blob || status === "deleted");
  const blobs = files.flatMap(({ blob }) => blob ?? []);
  const sizeOf = new Map((await describeObjects(sandboxGit, blobs)).map((object) => [object?.id, object?.size]));
  forgetRewrittenFiles(workspace);
  const isPreexisting = preexistingTest(preexisting);
  const added = new Set(changes.flatMap(({ path, status }) => (status === "added" ? path : [])));
  const steps = new Set(files.flatMap(({ path }) => (isPreexisting(path, !added.has(path)) ? path : [])));
  const own = files.flatMap(({ path, blob }) =>
    steps.has(path) ? [] : { path, added: added.has(path), bytes: sizeOf.get(blob) ?? 0 },
  );
  const bulk = await findBulk(workspace, own, [tipOf(run), run.plan.trusted]);
  recordBulk(run, bulk);
  return [...steps, ...bulk.keys()];
}

/**
 * Fills a spare index with the tree of `head`, and returns the variables that select it. Unwanted paths are as `onto`
 * has them, but for the agent's lines in a file that an earlier step changed too.
 */
export async function indexWithoutUnwanted(workspace: EnteredWorkspace, head: string, onto: string, paths?: string[]) {
  const { sandboxGit, script, preexisting, run } = workspace;
  const unwanted = new Set(
    paths ?? (await unwantedIn(workspace, head, [onto, ...(await mergedInto(workspace, head, onto))])),
  );
  const env = spareIndex(workspace, "rewrite");
  await script('rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock" && git read-tree "$1"', [head], { env });
  await resetPaths(sandboxGit, onto, [...unwanted], env);
  const shared = preexisting.changed.flatMap(([path, found]) => (found && unwanted.has(path) ? { path, found } : []));
  const entries = shared.length > 0 ? await treeEntries(sandboxGit, head) : undefined;
  const files = shared.map((file) => {
    const now = entries?.get(file.path);
    return { ...file, now: now?.mode.startsWith("100") ? now : undefined, deleted: !now };
  });
  withholdEdits(run.journal, await stageOwnEdits(workspace, files, env));
  return env;
}

/** Whether the agent committed under another name since `tip`. A later run would take that for a person's work. */
async function hidesAgentWork(run: PlannedRun, tip: string, head: string): Promise<boolean> {
  async function hasOtherCommitter(known: Iterable<string>): Promise<boolean> {
    const log = ["log", "--ignore-missing", "--first-parent", "--format=<%ce>", "--stdin"];
    return !(await run.hostGit.lines(log, revisionsOf(head, [tip, run.plan.trusted, ...known]))).every(isAgentAddress);
  }
  // The agent may have pulled what people have pushed.
  return (await hasOtherCommitter([])) && hasOtherCommitter((await remoteTips(run).catch(() => [])).values());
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
  workspace: EnteredWorkspace,
  { head: made, local, subject }: AgentCommit,
  { onto, scanned, suspect }: Destination,
): Promise<{ commit: string; secrets?: WithheldFile[] }> {
  const { sandboxGit, run } = workspace;
  const head = suspect ? await signOffAgentCommits(workspace, onto, made, local) : made;
  const [grew, merged] = suspect
    ? await Promise.all([isAncestor(sandboxGit, onto, head), mergedInto(workspace, head, onto)])
    : [true, []];
  const unwanted = suspect ? await unwantedIn(workspace, head, [onto, ...merged]) : [];
  const leaks = grew && unwanted.length === 0 ? await importCommit(workspace, head, scanned) : undefined;
  const disguised = leaks && suspect && (await hidesAgentWork(run, onto, head));
  if (leaks?.length === 0 && !disguised) return { commit: head };

  const env = await indexWithoutUnwanted(workspace, head, onto, unwanted);
  const rebasedOn = !grew && merged[0];
  if (rebasedOn)
    run.journal.note("The action never force-pushes, so the rebase is one merge commit with the same files.");
  const message = commitMessage(workspace, rebasedOn ? await mergeSubject(workspace, rebasedOn, local) : subject);
  const options = { env, scanned, before: onto };
  const { commit = onto, withheld } = await commitWithoutSecrets(workspace, [onto, ...merged], message, options);
  await workspace.script(REPLACE, [head, commit, local]);
  if (leaks?.length && (await sandboxGit(["log", "--format=%B", `${onto}..${head}`, "--"])).trim() !== message.trim())
    run.journal.note("The agent's own commits were made into one, because one of them held a secret.");
  return { commit, secrets: withheld };
}
