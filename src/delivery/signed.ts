// `sign-commits`: GitHub signs a commit that a bot makes through the git data API without naming an author.

import { isUtf8 } from "node:buffer";
import { statusOf } from "../github/client.js";
import { messageOf } from "../lib/errors.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import type { NewCommit } from "./replay.js";
import { originOf, type PushRefusal, WORKFLOWS } from "./state.js";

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

export async function signedCommit(
  run: RunContext,
  { tree, parentTree, parents, message }: NewCommit,
): Promise<string> {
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

export async function moveBranch(
  { github, job, journal, plan }: PlannedRun,
  branch: string,
  sha: string,
): Promise<void> {
  const create = () => github.rest.git.createRef({ ...job.repo, ref: `refs/heads/${branch}`, sha });
  const update = () => github.rest.git.updateRef({ ...job.repo, ref: `heads/${branch}`, sha, force: false });
  const exists = journal.delivery.heads[branch] || plan.pull?.headRef === branch;
  const [likely, other]: [() => Promise<unknown>, () => Promise<unknown>] = exists
    ? [update, create]
    : [create, update];
  await likely().catch((error) => {
    if (!/Reference (already exists|does not exist)/.test(messageOf(error))) throw error;
    return other();
  });
}

export async function refusalOfApi(run: PlannedRun, error: unknown, tip: string): Promise<PushRefusal> {
  const reason = messageOf(error);
  const status = statusOf(error);
  if (status === 401) return { kind: "expired", reason };
  if (status === 422) return { kind: /fast.forward/.test(reason) ? "moved" : "declined", reason };
  if ((status !== 403 && status !== 404) || /rate limit/i.test(reason)) return { kind: "failed", reason };
  // The API does not say that the workflow files are why it refuses.
  const touched = await run.hostGit(["log", "-1", "--format=%H", `${originOf(run)}..${tip}`, "--", WORKFLOWS]);
  const forWorkflows = touched && !run.journal.delivery.workflowsRefused;
  return { kind: forWorkflows ? "workflows" : "forbidden", reason };
}
