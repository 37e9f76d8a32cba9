// The agent's edit of a file that an earlier step had changed, without that step's lines. `git merge-file` would give
// up when the two changes merely touch, as when both add to the end of the file.

import type { Env } from "../config/job.js";
import { hunksIn } from "../git/diff.js";
import { FROM_STDIN, type GitStatus, pathList, readablePath, readStatus } from "../git/status.js";
import { linesWithEnds } from "../lib/format.js";
import { code } from "../lib/markdown.js";
import type { Journal } from "../run/journal.js";
import { changedSince, type PreexistingChanges, preexistingTest } from "./preexisting-changes.js";
import type { Workspace } from "./workspace.js";

export const BARE_DIFF = [
  "diff",
  "--no-ext-diff",
  "--no-textconv",
  "--no-color",
  "--text",
  "--unified=0",
  "--inter-hunk-context=0",
];

const STAGE = `if [ -x "$1" ]; then mode=100755; else mode=100644; fi
git update-index --cacheinfo "$mode" "$(git hash-object -w --no-filters --stdin)" "$1"`;

/** Puts `lines` in place of those from `from` up to, but without, `to`. */
interface Replacement {
  from: number;
  to: number;
  lines: string[];
}

function hunksOf(diff: string): Replacement[] {
  return hunksIn(diff).map(({ oldStart, lines }) => {
    const removed = lines.filter(({ kind }) => kind === "-").length;
    // A hunk that only adds has the number of the line before it.
    const from = oldStart - (removed === 0 ? 0 : 1);
    const added = lines.filter(({ kind }) => kind === "+").map(({ text, ending }) => text + ending);
    return { from, to: from + removed, lines: added };
  });
}

/** Applies both diffs to the file as the agent found it. Nothing if they change the same lines. */
export function withoutStepsLines(found: string, toCommitted: string, toNow: string): string | undefined {
  const lines = linesWithEnds(found);
  const undoing = hunksOf(toCommitted);
  const undoings = new Set(undoing.map((hunk) => JSON.stringify(hunk)));
  const isUndoing = (hunk: Replacement) => undoings.has(JSON.stringify(hunk));
  const edits = hunksOf(toNow);
  const own = edits.filter((hunk) => !isUndoing(hunk));
  // A line of the step's that the agent has moved is still the step's.
  const taken = new Set(
    edits.filter(isUndoing).flatMap(({ from, to }) => lines.slice(from, to).map((line) => line.trim())),
  );
  if (own.some((hunk) => hunk.lines.some((line) => /\w/.test(line) && taken.has(line.trim())))) return undefined;

  const parts: string[][] = [];
  let previous = { from: -1, to: 0 };
  for (const hunk of [...undoing, ...own].sort((a, b) => a.from - b.from || a.to - b.to)) {
    // Two insertions at one place have no order.
    if (hunk.from < previous.to || hunk.to === previous.from) return undefined;
    parts.push(lines.slice(previous.to, hunk.from), hunk.lines);
    previous = hunk;
  }
  const result = [...parts.flat(), ...lines.slice(previous.to)];
  return result
    .map((line, index) => (line.endsWith("\n") || index === result.length - 1 ? line : `${line}\n`))
    .join("");
}

/** `found` is the blob of the file as the agent found it. Returns false if the two changes cannot be told apart. */
async function stageOwnEdit({ sandboxGit, script, run: { plan } }: Workspace, path: string, found: string, env?: Env) {
  const now = await sandboxGit.attempt(["hash-object", "-w", "--", path]);
  if (now.code !== 0) return false;
  if (now.stdout.trim() === found)
    return sandboxGit(["reset", "--quiet", plan.start, "--", path], { env }).then(() => true);
  const reads = await Promise.all([
    sandboxGit.attempt(["cat-file", "blob", found]),
    sandboxGit.attempt([...BARE_DIFF, found, `${plan.start}:${path}`]),
    sandboxGit.attempt([...BARE_DIFF, found, now.stdout.trim()]),
  ]);
  if (reads.some(({ code, bytes }) => code !== 0 || bytes.includes(0))) return false;
  const [text = "", toCommitted = "", toNow = ""] = reads.map(({ bytes }) => bytes.toString("latin1"));
  const merged = withoutStepsLines(text, toCommitted, toNow);
  if (merged !== undefined) await script(STAGE, [path], { env, input: Buffer.from(merged, "latin1") });
  return merged !== undefined;
}

// Getting the agent's changes, and nothing else, into the index.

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
