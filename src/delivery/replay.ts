// Commits that cannot go out as they are, because they must be signed or must leave the workflow files alone.

import { isUtf8 } from "node:buffer";
import { join } from "node:path";
import { commitTree, identityEnv, revisionsOf } from "../git/git.js";
import { fetchedTips } from "../git/remote.js";
import { statusOf } from "../github/client.js";
import { WORKFLOWS } from "../github/workflows.js";
import { serially } from "../lib/async.js";
import { messageOf } from "../lib/errors.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import { startSecond } from "../workspace/lineage.js";
import type { PushedCommit, PushRefusal } from "./state.js";

interface NewCommit {
  tree: string;
  /** The first parent's tree. */
  parentTree: string;
  parents: string[];
  message: string;
  date: string;
}

export const workflowsDiffer = async ({ hostGit }: RunContext, from: string, to: string) =>
  (await hostGit(["diff-tree", "-r", from, to, "--", WORKFLOWS])) !== "";

/** Whether any commit of the range changes one, even if a later one undoes that. */
export const touchesWorkflows = async ({ hostGit }: RunContext, range: string) =>
  (await hostGit(["rev-list", "-1", range, "--", WORKFLOWS])) !== "";

const withIndex = serially();

/** The commit's tree, with the workflow files as they are in `source`. */
export function treeWithWorkflowsOf({ hostGit, folders }: RunContext, commit: string, source: string): Promise<string> {
  const env = { GIT_INDEX_FILE: join(folders.private, "replay-index") };
  return withIndex(async () => {
    await hostGit(["read-tree", commit], { env });
    await hostGit(["reset", "--quiet", source, "--", WORKFLOWS], { env });
    return hostGit(["write-tree"], { env });
  });
}

/** The same commit always gives the same id, so a repeated push changes nothing. */
export async function plainCommit(run: RunContext, { tree, parents, message, date }: Omit<NewCommit, "parentTree">) {
  const env = { ...identityEnv(await run.identity()), GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date };
  return commitTree(run.hostGit, tree, parents, message, env);
}

/** A merge of other people's commits stays a merge. A merge of the agent's own has their changes in its tree. */
async function mergedFromRemote(run: PlannedRun, first: string, merged: string[], published: string[]) {
  const { email } = await run.identity();
  const log = await run.hostGit.lines(["log", "--format=%H %ct %ce %P", ...merged, `^${first}`]);
  // The same bot may have committed to the base during the run.
  const unpublished = new Set(
    await run.hostGit.lines(["rev-list", "--stdin"], revisionsOf(merged.join("\n"), published)),
  );
  const theirs = log
    .map((line) => line.split(" "))
    .filter(
      ([id = "", time, committer]) => !unpublished.has(id) || committer !== email || Number(time) < startSecond(run),
    );
  const parents = new Set(theirs.flatMap((fields) => fields.slice(3)));
  return theirs.flatMap(([id = ""]) => (parents.has(id) ? [] : id));
}

/** Makes a twin of each commit after `base`, and returns the last. */
export async function replay(run: PlannedRun, base: PushedCommit, tip: string, origin: string): Promise<string> {
  const { hostGit, journal, config } = run;
  const commit = config["sign-commits"] ? signedCommit : plainCommit;
  const treeOf = (id: string) =>
    journal.delivery.workflowsRefused ? treeWithWorkflowsOf(run, id, origin) : hostGit(["rev-parse", `${id}^{tree}`]);

  const format = "--format=%H%n%P%n%cI%n%B";
  const log = await hostGit(["log", "-z", "--first-parent", "--reverse", format, `${base.local}..${tip}`]);
  let [remote, parentTree] = [base.remote, await treeOf(base.local)];
  let published: string[] | undefined;
  for (const entry of log.split("\0").filter(Boolean)) {
    const [id = "", parentList = "", date = "", ...message] = entry.split("\n");
    const [first = "", ...merged] = parentList.split(" ");
    const parents = [remote];
    if (merged.length > 0) {
      published ??= [run.plan.trusted, ...(await fetchedTips(run))];
      parents.push(...(await mergedFromRemote(run, first, merged, published)));
    }
    const tree = await treeOf(id);
    if (tree === parentTree && parents.length === 1) continue;
    remote = await commit(run, { tree, parentTree, parents, message: message.join("\n"), date });
    parentTree = tree;
  }
  return remote;
}

// `sign-commits`: GitHub signs a commit that a bot makes through the git data API without naming an author.

const SUBMODULE = "160000";
/** Small text files travel in the tree's request, as GitHub allows only 80 writes a minute. */
const INLINE_BYTES = 50_000;
const ENTRIES_A_REQUEST = 100;

type Mode = "100644" | "100755" | "120000" | "160000";

async function entryFor({ hostGit, github, job }: RunContext, [, oldMode, newMode, sha, status, path]: string[]) {
  const mode = (status === "D" ? oldMode : newMode) as Mode;
  const entry = { path, mode, type: mode === SUBMODULE ? ("commit" as const) : ("blob" as const) };
  if (status === "D") return { ...entry, sha: null };
  if (mode === SUBMODULE) return { ...entry, sha };
  const { bytes } = await hostGit.attempt(["cat-file", "blob", sha ?? ""]);
  if (bytes.length > 0 && bytes.length < INLINE_BYTES && isUtf8(bytes) && !bytes.includes(0)) {
    return { ...entry, content: bytes.toString() };
  }
  await github.rest.git.createBlob({ ...job.repo, content: bytes.toString("base64"), encoding: "base64" });
  return { ...entry, sha };
}

async function signedCommit(run: RunContext, { tree, parentTree, parents, message }: NewCommit): Promise<string> {
  const listing = await run.hostGit(["diff-tree", "-r", "-z", "--no-renames", parentTree, tree]);
  // Deletions first, as a file may take the place of a folder.
  const changes = [...listing.matchAll(/:(\d+) (\d+) \w+ (\w+) (\w)\0([^\0]+)\0/g)].sort(
    (a, b) => Number(b[4] === "D") - Number(a[4] === "D"),
  );
  let built = parentTree;
  while (changes.length > 0) {
    const entries = [];
    for (const change of changes.splice(0, ENTRIES_A_REQUEST)) entries.push(await entryFor(run, change));
    built = (await run.github.rest.git.createTree({ ...run.job.repo, base_tree: built, tree: entries })).data.sha;
  }
  if (built !== tree) throw new Error(`GitHub built the tree ${built} in place of ${tree}.`);
  return (await run.github.rest.git.createCommit({ ...run.job.repo, message, tree, parents })).data.sha;
}

export async function moveBranch({ github, job, journal, plan }: PlannedRun, branch: string, sha: string) {
  const create = () => github.rest.git.createRef({ ...job.repo, ref: `refs/heads/${branch}`, sha });
  const update = () => github.rest.git.updateRef({ ...job.repo, ref: `heads/${branch}`, sha, force: false });
  const exists = journal.delivery.heads[branch] || plan.pull?.headRef === branch;
  try {
    await (exists ? update() : create());
  } catch (error) {
    if (!/Reference (already exists|does not exist)/.test(messageOf(error))) throw error;
    await (exists ? create() : update());
  }
}

export async function refusalOfApi(run: PlannedRun, error: unknown, range: string): Promise<PushRefusal> {
  const reason = messageOf(error);
  const status = statusOf(error);
  if (status === 401) return { kind: "expired", reason };
  if (status === 422) return { kind: /fast.forward/.test(reason) ? "moved" : "declined", reason };
  if ((status !== 403 && status !== 404) || /rate limit/i.test(reason)) return { kind: "failed", reason };
  // The API does not say that the workflow files are why it refuses.
  const forWorkflows = !run.journal.delivery.workflowsRefused && (await touchesWorkflows(run, range));
  return { kind: forWorkflows ? "workflows" : "forbidden", reason };
}
