// Work that cannot be pushed, kept as files for `git am`.

import { cpSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { hasMerge } from "../git/remote.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { redact } from "../lib/redact.js";
import type { PlannedRun } from "../run/context.js";
import { titleOf } from "../trigger/words.js";
import { newLfsObjects, objectPath } from "../workspace/lfs.js";
import { hasPatch, patchFile } from "../workspace/patches.js";
import { type OtherBranch, originOf, tipOf } from "../workspace/state.js";
import { leavesWorkflowsOut } from "./push.js";
import { plainCommit, treeWithWorkflowsOf } from "./replay.js";
import type { Patch } from "./state.js";

async function writePatch({ hostGit, folders }: PlannedRun, name: string, range: string): Promise<string> {
  const args = ["format-patch", "--stdout", "--binary", "--no-signature", "--src-prefix=a/", "--dst-prefix=b/", range];
  let patch = await hostGit.bytes(args);
  // `git am` would strip the carriage returns from a text patch. With this setting every file counts as binary.
  if (patch.includes("\r")) patch = await hostGit.bytes(["-c", "core.bigFileThreshold=1", ...args]);
  const path = join(folders.private, name);
  writeFileSync(path, patch);
  return path;
}

/** One commit with this tree on the origin, as a range. */
async function squashed(run: PlannedRun, origin: string, tree: string, message: string): Promise<string> {
  return `${origin}..${await plainCommit(run, { tree, parents: [origin], message, date: new Date().toISOString() })}`;
}

async function kept(run: PlannedRun, holds: Patch["holds"], path: string, beside: string[] = []): Promise<Patch> {
  const name = `infer-${basename(path, ".patch")}-patch-${run.job.runId}-${run.journal.key}`;
  const url = await run.uploadArtifact(name, [path, ...beside], run.folders.private).catch((error) => {
    log.warning(`The patch could not be uploaded, so it is in the job summary: ${messageOf(error)}`);
    return undefined;
  });
  return { holds, path, url };
}

/** A patch has only the pointers of LFS files, so their contents go into its artifact. */
async function lfsContents(run: PlannedRun, from: string, to: string): Promise<string[]> {
  const objects = await newLfsObjects(run, from, to);
  const note = "The patch's artifact has an `lfs` folder. Copy it into `.git` before you apply the patch.";
  if (objects.length > 0) run.journal.note(note);
  return objects.map(({ id, path }) => {
    const copy = objectPath(join(run.folders.private, "lfs", "objects"), id);
    cpSync(path, copy);
    return copy;
  });
}

/** All the commits of a branch that could not be pushed. */
export async function branchPatch(
  run: PlannedRun,
  { from, commit }: Pick<OtherBranch, "from" | "commit">,
  name: string,
  holds: Patch["holds"] = "branch",
): Promise<Patch> {
  let range = `${from}..${commit}`;
  // A patch cannot hold a merge.
  if (await hasMerge(run.hostGit, range)) {
    range = await squashed(run, from, `${commit}^{tree}`, redact(titleOf(run.journal.task, run.config)));
  }
  const contents = await lfsContents(run, from, commit).catch((error) => void log.warning(messageOf(error)));
  return kept(run, holds, await writePatch(run, name, range), contents);
}

async function workflowsPatch(run: PlannedRun): Promise<Patch | undefined> {
  const origin = originOf(run);
  if (!(await leavesWorkflowsOut(run, origin, tipOf(run)))) return undefined;
  const tree = await treeWithWorkflowsOf(run, origin, tipOf(run));
  const range = await squashed(run, origin, tree, "Update the workflows");
  return kept(run, "workflows", await writePatch(run, "workflows.patch", range));
}

/** `refused` says that the push failed. Otherwise only the parts that no push could hold are kept. */
export async function keepPatches(run: PlannedRun, refused: boolean): Promise<Patch[]> {
  const own = refused
    ? branchPatch(run, { from: originOf(run), commit: tipOf(run) }, "work.patch", "everything")
    : workflowsPatch(run);
  // These were written when the work was committed.
  const written = (["submodules", "ignored", "stash", "masked"] as const)
    .filter((holds) => hasPatch(run.folders, holds))
    .map((holds) => kept(run, holds, patchFile(run.folders, holds)));
  return (await Promise.all([own, ...written])).filter((patch) => patch !== undefined);
}
