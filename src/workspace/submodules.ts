// A submodule is another repository, to which the action cannot push. Changes in one are kept as a patch.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { submodulePatchFile } from "../edges/folders.js";
import type { Inside } from "./inside.js";
import { readablePath } from "./status.js";

const UNWIND = `export email=$1
git submodule --quiet foreach '
  own=$(git rev-list --first-parent --fixed-strings --committer="$email" HEAD --not --remotes | tail -n 1)
  [ -z "$own" ] || git reset --quiet --soft "$own^"
' || true`;

/** Turns the agent's commits in submodules back into changes. A pointer to one of them would lead nowhere. */
export async function unwindSubmodules({ job, script, identity }: Inside): Promise<void> {
  if (existsSync(join(job.workspace, ".gitmodules"))) await script(UNWIND, [identity.email]);
}

export async function writeSubmodulePatch({ git, folders }: Inside, paths: string[]): Promise<void> {
  const parts = [];
  for (const path of paths.map(readablePath)) {
    await git(["-C", path, "add", "--all"]);
    const prefixes = [`--src-prefix=a/${path}/`, `--dst-prefix=b/${path}/`];
    parts.push((await git.attempt(["-C", path, "diff", "--cached", "--binary", ...prefixes])).bytes);
  }
  writeFileSync(submodulePatchFile(folders), Buffer.concat(parts));
}
