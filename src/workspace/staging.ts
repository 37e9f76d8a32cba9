// Getting the agent's changes, and nothing else, into the index.

import type { Env } from "../config/job.js";
import { FROM_STDIN, type GitStatus, pathList, readablePath, readStatus } from "../git/status.js";
import { code } from "../lib/markdown.js";
import type { Journal } from "../run/journal.js";
import { stageOwnEdit } from "./own-edit.js";
import { changedSince, type PreexistingChanges, preexistingTest } from "./preexisting-changes.js";
import type { Workspace } from "./workspace.js";

const ADD = "git update-index --add --remove --replace";
const SAY_IF_STAGED = "{ git diff --cached --quiet || echo yes; }";
const ADD_ONE_BY_ONE = `xargs -0 -n 1 sh -c '${ADD} -- "$0" || printf "%s\\0" "$0"'`;

function withhold(journal: Journal, path: string, why: string): void {
  journal.save("workspace", { withheld: [...new Set([...(journal.workspace.withheld ?? []), path])] });
  journal.note(`The agent's edit of ${code(path)} was left out of a commit, because ${why}.`);
}

/** One file that git refuses, such as one that it may not read, must not keep the others out. */
async function add({ script, run: { journal } }: Workspace, paths: string[], env?: Env): Promise<boolean> {
  const options = { env, input: pathList(paths) };
  const staged = await script(`${ADD} -z --stdin && ${SAY_IF_STAGED}`, [], options).catch(async () => {
    // Fails if the fault is not a file's.
    await script(`${ADD} --force-write-index`, [], { env });
    const refused = (await script(ADD_ONE_BY_ONE, [], options)).split("\0").filter(Boolean);
    // A draft is made while the agent writes, so the file may be fine a moment later.
    for (const path of env ? [] : refused.slice(0, 5)) withhold(journal, path, "git refused the file");
    return script(SAY_IF_STAGED, [], { env });
  });
  return staged !== "";
}

/** Returns whether there is anything to commit. With `env` it uses another index, and leaves the work tree alone. */
export async function stageAgentChanges(
  workspace: Workspace,
  preexisting: PreexistingChanges,
  { entries }: GitStatus,
  env?: Env,
): Promise<boolean> {
  const { sandboxGit, script } = workspace;
  const { job, journal } = workspace.run;
  if (entries.length === 0) return false;
  const isPreexisting = preexistingTest(preexisting);
  const own = entries.filter((entry) => !isPreexisting(entry.path, entry.committed)).map(({ path }) => path);
  // git would record a repository that the agent created as a bare link, without its files.
  const nested = own.filter((path) => path.endsWith("/")).map((path) => `${readablePath(path)}.git`);
  if (nested.length > 0 && !env) {
    await script('rm -rf -- "$@"', nested);
    return stageAgentChanges(workspace, preexisting, await readStatus(sandboxGit));
  }
  const strays = entries
    .filter((entry) => entry.staged && isPreexisting(entry.path, entry.committed))
    .map(({ path }) => path);
  if (strays.length > 0) await sandboxGit(["reset", "--quiet", ...FROM_STDIN], { env, input: pathList(strays) });

  const edited = preexisting.changed.filter(
    ([path, blob]) => blob && changedSince(job.workspace, path, preexisting.since),
  );
  if (own.length + edited.length === 0) return false;
  for (const [path, blob = ""] of edited) {
    if (await stageOwnEdit(workspace, readablePath(path), blob, env)) continue;
    const why = "it cannot be told apart from what an earlier step changed there";
    if (!env) withhold(journal, readablePath(path), why);
  }
  return add(
    workspace,
    own.filter((path) => !path.endsWith("/")),
    env,
  );
}
