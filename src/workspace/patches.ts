// Work that no commit can hold, written as patches: changes inside submodules, the stash, and edits of a step's lines.

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Env } from "../config/job.js";
import { commitTree, type Git } from "../git/git.js";
import { indexEntries } from "../git/objects.js";
import { readablePath, type StatusEntry } from "../git/status.js";
import { type FoundSecret, secretsIn } from "../lib/secret-scan.js";
import type { Folders } from "../sandbox/folders.js";
import { entryAt } from "../sandbox/paths.js";
import { preexistingTest } from "./preexisting-changes.js";
import { indexWithoutUnwanted } from "./pushable.js";
import type { WithheldFile } from "./secrets.js";
import { tipOf } from "./state.js";
import { type EnteredWorkspace, spareIndex, type Workspace } from "./workspace.js";

type Holding = "submodules" | "stash" | "ignored" | "masked";

export const patchFile = (folders: Folders, holds: Holding) => join(folders.private, `${holds}.patch`);

export const hasPatch = (folders: Folders, holds: Holding) => Boolean(entryAt(patchFile(folders, holds))?.size);

interface PatchPart {
  path: string;
  patch: Buffer;
  /** The first one that the patch would publish. */
  secret?: FoundSecret;
}

async function secretInPatch(patch: Buffer): Promise<FoundSecret | undefined> {
  const lines = patch.toString("latin1").split("\n");
  const side = (without: string) => {
    const kept = lines.filter((line) => !line.startsWith(without)).map((line) => line.slice(1));
    return secretsIn([Buffer.from(kept.join("\n"), "latin1")], "patch");
  };
  const [before, after] = [await side("+"), await side("-")];
  const had = new Set(before.flatMap(({ pieces }) => pieces));
  return [...before, ...after].find(({ known, pieces }) => known || pieces.some((piece) => !had.has(piece)));
}

/** What a git command prints as the patch of `path`. */
export async function scannedPatch(git: Git, path: string, args: string[], env?: Env): Promise<PatchPart> {
  const optionsEnd = args.includes("--") ? args.indexOf("--") : args.length;
  const print = async (form: string) => (await git.attempt(args.toSpliced(optionsEnd, 0, form), { env })).bytes;
  const patch = await print("--binary");
  // A patch has binary files compressed.
  return { path, patch, secret: (await secretInPatch(patch)) ?? (await secretInPatch(await print("--text"))) };
}

/** Leaves out the parts with a secret, and returns those. */
export function savePatch(file: string, parts: PatchPart[]): WithheldFile[] {
  writeFileSync(file, Buffer.concat(parts.flatMap(({ patch, secret }) => (secret ? [] : [patch]))));
  return parts.flatMap(({ path, secret }) => (secret ? { path, kind: secret.kind, known: secret.known } : []));
}

const UNWIND = `export email=$1
git submodule --quiet foreach '
  own=$(git rev-list --first-parent --fixed-strings --committer="$email" HEAD --not --remotes | tail -n 1)
  [ -z "$own" ] || git reset --quiet --soft "$own^"
' || true`;

/** Turns the agent's commits in submodules back into changes. The action cannot push there, so a pointer would lead nowhere. */
export async function unwindSubmodules({ script, identity, run: { job } }: Workspace): Promise<void> {
  if (existsSync(join(job.workspace, ".gitmodules"))) await script(UNWIND, [identity.email]);
}

export async function writeSubmodulePatch({ sandboxGit, preexisting, run }: EnteredWorkspace, entries: StatusEntry[]) {
  const isPreexisting = preexistingTest(preexisting);
  const changed = entries.filter(({ path, dirtySubmodule }) => dirtySubmodule && !isPreexisting(path, true));
  const parts = [];
  for (const path of changed.map(({ path }) => readablePath(path))) {
    await sandboxGit(["-C", path, "add", "--all"]);
    const prefixes = [`--src-prefix=a/${path}/`, `--dst-prefix=b/${path}/`];
    parts.push(await scannedPatch(sandboxGit, path, ["-C", path, "diff", "--cached", ...prefixes]));
  }
  return savePatch(patchFile(run.folders, "submodules"), parts);
}

/** Prints a commit with all the files of the stash `$1`, untracked ones too. */
const FLATTEN = `set -e
rm -f "$GIT_INDEX_FILE" && git read-tree "$1"
git ls-tree -r -z "$1^3" 2>/dev/null | git update-index -z --index-info
git commit-tree "$(git write-tree)" -p "$1^" -m Stash`;

/** A stash that the agent never came back for may be forgotten work or a failed attempt, so a person decides. */
export async function writeStashPatch(workspace: EnteredWorkspace, stashes: string[]): Promise<WithheldFile[]> {
  const { sandboxGit: git, script, run } = workspace;
  const parts = [];
  for (const stash of stashes.toReversed()) {
    const whole = (await script(FLATTEN, [stash], { env: spareIndex(workspace, "stash") })).trim();
    const tree = await git(["write-tree"], { env: await indexWithoutUnwanted(workspace, whole, `${stash}^`) });
    const commit = await commitTree(git, tree, [`${stash}^`], "Apply what the agent stashed");
    const part = await scannedPatch(git, "the stash", ["format-patch", "-1", "--stdout", "--no-signature", commit]);
    const isApplied = await git.succeeds(["apply", "--cached", "--reverse", "--check"], { input: part.patch });
    if (part.patch.includes("\ndiff --git ") && !isApplied) parts.push(part);
  }
  return savePatch(patchFile(run.folders, "stash"), parts);
}

/** The agent's edits of lines that an earlier step wrote, against the tip. */
export async function writeMaskedPatch(workspace: Workspace): Promise<WithheldFile[]> {
  const { sandboxGit: git, run } = workspace;
  const env = spareIndex(workspace, "masked");
  const edits = Object.entries(run.journal.workspace.maskedEdits ?? {}).map(([rawPath, to]) => ({ rawPath, ...to }));
  if (edits.length > 0) await git(["read-tree", tipOf(run)], { env }).then(() => indexEntries(git, edits, { env }));
  const parts = [];
  for (const path of edits.map(({ rawPath }) => readablePath(rawPath)))
    parts.push(await scannedPatch(git, path, ["diff-index", "--cached", "-p", tipOf(run), "--", path], env));
  return savePatch(patchFile(run.folders, "masked"), parts);
}
