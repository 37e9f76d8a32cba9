// A submodule is another repository, to which the action cannot push. Changes in one are kept as a patch.

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readablePath } from "../git/status.js";
import { submodulePatchFile } from "../sandbox/folders.js";
import { scannedPatch } from "./secrets.js";
import type { Workspace } from "./workspace.js";

const UNWIND = `export email=$1
git submodule --quiet foreach '
  own=$(git rev-list --first-parent --fixed-strings --committer="$email" HEAD --not --remotes | tail -n 1)
  [ -z "$own" ] || git reset --quiet --soft "$own^"
' || true`;

/** Turns the agent's commits in submodules back into changes. A pointer to one of them would lead nowhere. */
export async function unwindSubmodules({ script, identity, run: { job } }: Workspace): Promise<void> {
  if (existsSync(join(job.workspace, ".gitmodules"))) await script(UNWIND, [identity.email]);
}

export async function writeSubmodulePatch(
  { sandboxGit, run: { folders, journal } }: Workspace,
  paths: string[],
): Promise<void> {
  const parts = [];
  const withheld = [];
  for (const path of paths.map(readablePath)) {
    await sandboxGit(["-C", path, "add", "--all"]);
    const prefixes = [`--src-prefix=a/${path}/`, `--dst-prefix=b/${path}/`];
    const { patch, secret } = await scannedPatch(sandboxGit, ["-C", path, "diff", "--cached", ...prefixes]);
    if (secret) withheld.push({ path, kind: secret.kind, known: secret.known });
    else parts.push(patch);
  }
  writeFileSync(submodulePatchFile(folders), Buffer.concat(parts));
  if (withheld.length > 0 || journal.workspace.secretsInSubmodules)
    journal.save("workspace", { secretsInSubmodules: withheld });
}
