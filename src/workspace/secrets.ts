// The one way for a commit to leave the sandbox. It is scanned here, on the host, before anything can push it.

import type { Env } from "../config/job.js";
import { commitTree, revisionsOf } from "../git/git.js";
import { findLeaks, IN_NAME, type Leak, type LeakRules } from "../git/leaks.js";
import { resetPaths } from "../git/objects.js";
import { fetchedTips } from "../git/remote.js";
import { readablePath } from "../git/status.js";
import { pathMatcher } from "../lib/globs.js";
import { log } from "../lib/log.js";
import { bullets, code } from "../lib/markdown.js";
import type { PlannedRun } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { adoptLfsObject } from "./lfs.js";
import { tipOf } from "./state.js";
import type { Workspace } from "./workspace.js";

/** A file that no commit has, or not in its latest state, because of what it holds. */
export interface WithheldFile {
  path: string;
  kind: string;
  known: boolean;
}

const withheldFile = ({ path = "", kind, known }: Leak): WithheldFile => ({
  // A name can be the secret, in a form that only the scan knows.
  path: kind.endsWith(IN_NAME) ? readablePath(path).replace(/[^/.]{12,}/g, "***") : readablePath(path),
  kind,
  known,
});

/** The leaks in an imported commit and in those under it, down to `scanned`. */
async function leaksInWork(run: PlannedRun, commit: string, scanned: string[]): Promise<Leak[]> {
  const { hostGit, plan, config } = run;
  const pushed = [...new Set([...scanned, plan.start, plan.trusted])];
  const rules: LeakRules = {
    pushed,
    trees: [...new Set([...pushed, tipOf(run)])],
    isFixture: pathMatcher(config["fake-key-paths"]),
    lfsFile: (id) => adoptLfsObject(run, id),
  };
  const leaks = await findLeaks(hostGit, commit, rules);
  if (leaks.every((leak) => leak.commit === commit)) return leaks;
  return findLeaks(hostGit, commit, { ...rules, pushed: [...pushed, ...(await fetchedTips(run))] });
}

/** Copies commits to the host, where git checks every object, and returns their leaks. Nothing if git refuses them. */
export async function importCommit({ sandboxGit, run }: Workspace, commit: string, scanned: string[]) {
  const { hostGit, plan } = run;
  const revisions = revisionsOf(commit, [...scanned, plan.start, plan.trusted]);
  const pack = await sandboxGit.attempt(["pack-objects", "--quiet", "--revs", "--stdout"], revisions);
  const imported =
    pack.code === 0 ? await hostGit.attempt(["index-pack", "--strict", "--stdin"], { input: pack.bytes }) : pack;
  if (imported.code === 0 && /^[\da-f]{40,64}$/.test(commit)) return leaksInWork(run, commit, scanned);
  return void log.info(`A commit could not be imported: ${imported.stderr.trim()}`);
}

export const PLAIN_SUBJECT = "Update files";
const ROUNDS = 4;

/**
 * Commits the index without moving HEAD, and imports that commit. Files with a secret are first put back in the index
 * as `before` has them. There is no commit if it would add nothing to its parents.
 */
export async function commitWithoutSecrets(
  workspace: Workspace,
  wanted: string[],
  subject: string,
  { env, scanned, before }: { env: Env; scanned: string[]; before: string },
): Promise<{ commit?: string; withheld: WithheldFile[] }> {
  const { sandboxGit, run } = workspace;
  const withheld: WithheldFile[] = [];
  const firstTree = await run.hostGit(["rev-parse", `${wanted[0]}^{tree}`]);
  let [parents, message] = [wanted, subject];
  for (let round = 0; round < ROUNDS; round++) {
    const tree = await sandboxGit(["write-tree"], { env });
    if (tree === firstTree && parents.length === scanned.length) return { withheld };
    const commit = await commitTree(sandboxGit, tree, parents, message);
    const leaks = await importCommit(workspace, commit, scanned);
    if (!leaks) break;
    if (leaks.length === 0) return { commit, withheld };
    const inFiles = leaks.filter((leak) => leak.commit === commit && leak.path !== undefined);
    if (leaks.some((leak) => leak.commit !== commit)) parents = scanned;
    if (leaks.some((leak) => leak.path === undefined)) message = PLAIN_SUBJECT;
    withheld.push(...inFiles.map(withheldFile));
    const paths = inFiles.map(({ path = "" }) => path);
    await resetPaths(sandboxGit, before, paths, env);
  }
  throw new Error("git refuses an object in the agent's commit, or a secret could not be taken out of it.");
}

export const withheldList = (files: WithheldFile[]) =>
  bullets(
    files.map(({ path, kind }) => `${code(path, 150)} holds ${kind}`),
    10,
  );

export const withheldForSecrets = ({ workspace }: Journal) =>
  [workspace, ...(workspace.otherBranches ?? [])]
    .flatMap(({ secrets = [] }) => secrets)
    .concat(workspace.secretsInPatches ?? []);
