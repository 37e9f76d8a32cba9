// `sign-commits`: GitHub signs a commit that a bot makes through the git data API without naming an author.
import { isUtf8 } from "node:buffer";
import { statusOf } from "../github/client.js";
import { messageOf } from "../lib/errors.js";
import type { RunContext } from "../run/context.js";
import { type Delivering, originOf, type PushRefusal, WORKFLOWS } from "./push.js";
import type { NewCommit } from "./replay.js";

const GIT = "/repos/{owner}/{repo}/git";
const SUBMODULE = "160000";
/** Small text files travel in the tree's request, as GitHub allows only 80 writes a minute. */
const INLINE_BYTES = 50_000;
const ENTRIES_A_REQUEST = 100;

type Created = { sha: string };

async function entryFor({ hostGit: outside, github }: RunContext, [, oldMode, mode, sha, status, path]: string[]) {
  if (status === "D") return { path, mode: oldMode, type: oldMode === SUBMODULE ? "commit" : "blob", sha: null };
  if (mode === SUBMODULE) return { path, mode, type: "commit", sha };
  const { bytes } = await outside.attempt(["cat-file", "blob", sha ?? ""]);
  if (bytes.length > 0 && bytes.length < INLINE_BYTES && isUtf8(bytes) && !bytes.includes(0)) {
    return { path, mode, type: "blob", content: bytes.toString() };
  }
  await github.rest(`POST ${GIT}/blobs`, { content: bytes.toString("base64"), encoding: "base64" });
  return { path, mode, type: "blob", sha };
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
    built = (await run.github.rest<Created>(`POST ${GIT}/trees`, { base_tree: built, tree: entries })).sha;
  }
  if (built !== tree) throw new Error(`GitHub built the tree ${built} in place of ${tree}.`);
  return (await run.github.rest<Created>(`POST ${GIT}/commits`, { message, tree, parents })).sha;
}

export async function moveBranch({ github, journal, plan }: Delivering, branch: string, sha: string): Promise<void> {
  const create = () => github.rest(`POST ${GIT}/refs`, { ref: `refs/heads/${branch}`, sha });
  const update = () => github.rest(`PATCH ${GIT}/refs/{ref}`, { ref: `heads/${branch}`, sha, force: false });
  const exists = journal.state.heads[branch] || plan.pull?.headRef === branch;
  const [likely, other] = exists ? [update, create] : [create, update];
  await likely().catch((error) => {
    if (!/Reference (already exists|does not exist)/.test(messageOf(error))) throw error;
    return other();
  });
}

export async function refusalOfApi(run: Delivering, error: unknown, tip: string): Promise<PushRefusal> {
  const reason = messageOf(error);
  const status = statusOf(error);
  if (status === 401) return { kind: "expired", reason };
  if (status === 422) return { kind: /fast.forward/.test(reason) ? "moved" : "declined", reason };
  if ((status !== 403 && status !== 404) || /rate limit/i.test(reason)) return { kind: "failed", reason };
  // The API does not say that the workflow files are why it refuses.
  const touched = await run.hostGit(["log", "-1", "--format=%H", `${originOf(run)}..${tip}`, "--", WORKFLOWS]);
  const forWorkflows = touched && !run.journal.state.workflowsRefused;
  return { kind: forWorkflows ? "workflows" : "forbidden", reason };
}
