// The checks that decide "ready": the hooks and `verify-command`, on exactly the commit that is pushed.

import { differingPaths, readablePath, readStatus } from "../git/status.js";
import { isDraft } from "../github/thread.js";
import { messageOf } from "../lib/errors.js";
import { clipMiddle, shortSha } from "../lib/format.js";
import { log, timed } from "../lib/log.js";
import { codeList } from "../lib/markdown.js";
import type { RunResult } from "../sandbox/process.js";
import { Baseline } from "./baseline.js";
import { matchDependencies } from "./check-dependencies.js";
import { adoptCommit, commitHere } from "./commits.js";
import type { Dependencies } from "./dependencies.js";
import type { StartingPoint } from "./entry.js";
import type { Hooks } from "./hooks.js";
import { baseRecipes, type FileReader, isTestFile } from "./recipes.js";
import { withheldForSecrets } from "./secrets.js";
import { discardAfterCheck, rewritesOf } from "./staging.js";
import { type CheckResult, isContinued, tipOf } from "./state.js";
import type { EnteredWorkspace, Workspace } from "./workspace.js";

const KEPT_OUTPUT = 8000;

/** A check's result, and a patch of the tracked files that it changed. */
interface Verdict extends CheckResult {
  rewrites?: Buffer;
}

export interface CommitToCheck {
  /** The host must have it, as it has each commit that was imported or fetched. */
  commit: string;
  /** The commit that the change grew from. Its recipes must pass too, and it gets checked if the change fails. */
  base: string;
  /** What git calls the branch while the check runs. */
  branch?: string;
}

/** A check that changes tracked files has not passed on the commit. */
export const failIfRewriting = (
  { rewrites, ...result }: Verdict,
  why = "The command changes tracked files.",
): CheckResult => (rewrites ? { ...result, passed: false, output: `${result.output}\n${why}` } : result);

const WRITE_RECIPE = 'mkdir -p "$(dirname "$1")"; [ -e "$1" ] || mode=+x; cat > "$1"; [ -z "$mode" ] || chmod +x "$1"';

/** For a check that gets no copy, the work tree itself goes to the commit and back. */
async function inPlace<T>(workspace: Workspace, found: StartingPoint, commit: string, check: () => Promise<T>) {
  const { sandboxGit, run } = workspace;
  const moves = commit !== tipOf(run);
  if (moves) await sandboxGit(["switch", "--quiet", "--detach", commit]);
  try {
    return await check();
  } finally {
    await discardAfterCheck(workspace, found);
    if (moves) await sandboxGit(["switch", "--quiet", run.plan.branch]);
  }
}

/** Runs `verify-command` on a commit, where nothing else that the agent left can help it. */
export class Verifier {
  private readonly baseline?: Baseline;
  /** A clean copy of a commit is the same each time, so it is checked once. */
  private readonly known = new Map<string, Verdict>();

  constructor(
    private readonly workspace: Workspace,
    private readonly found: StartingPoint,
    private readonly dependencies?: Dependencies,
  ) {
    const { snapshot } = workspace.sandbox;
    const { config, plan } = workspace.run;
    if (snapshot && config["verify-command"] && plan.route !== "none")
      this.baseline = new Baseline(workspace, found.preexisting, snapshot);
  }

  start = () => this.baseline?.start();

  /** A failure shows when the check needs what is missing. */
  beforeChange = async (file?: string) =>
    this.baseline?.beforeChange(file).catch((error) => log.debug(`baseline: ${messageOf(error)}`));

  private async runIn(workspace: Workspace, commit: string, recipes: Map<string, string>): Promise<Verdict> {
    const name = workspace.run.config["verify-command"];
    // In place, an install would change what the agent works with.
    const mayInstall = workspace !== this.workspace;
    const { failure, note } = await matchDependencies(workspace, this.found, commit, mayInstall, this.dependencies);
    if (failure) return { name, hook: false, passed: false, output: failure };
    for (const [path, input] of recipes) await workspace.script(WRITE_RECIPE, [path], { input });
    const title = `Run verify-command on ${shortSha(commit)}${recipes.size > 0 ? ", with the base's recipe" : ""}`;
    const { code, output } = await log.group(title, async () => {
      // As in a `run:` step, any failing line fails the whole.
      const result = await workspace.checkShell(`set -eo pipefail\n${name}`);
      log.info(`${result.output}\nExit code ${result.code}`);
      return result;
    });
    await workspace.sandbox.sweep();
    const rewrites = await rewritesOf(workspace, this.found);
    return { name, hook: false, passed: code === 0, output: clipMiddle(output.trim(), KEPT_OUTPUT), note, rewrites };
  }

  private async runOn(commit: string, branch: string, recipes = new Map<string, string>()): Promise<Verdict> {
    const { baseline, workspace } = this;
    const key = JSON.stringify([commit, ...recipes]);
    const known = this.known.get(key);
    if (known) return known;
    const sandbox = await baseline?.open().catch((error) => {
      const what = "The check ran among the agent's uncommitted files, as the runner could not copy the checkout";
      workspace.run.journal.noteFailure(what, error);
    });
    if (!baseline || !sandbox)
      return inPlace(workspace, this.found, commit, () => this.runIn(workspace, commit, recipes));
    try {
      const copy = await timed("clean copy", () => baseline.restore(sandbox, commit, branch));
      const verdict = await this.runIn(copy.workspace, commit, recipes);
      if (!verdict.passed && copy.missing.length > 0)
        verdict.output += `\nThe check lacked files that the agent changed, and that were too large to keep: ${codeList(copy.missing)}.`;
      this.known.set(key, verdict);
      return verdict;
    } finally {
      await sandbox.close().catch((error) => log.debug(messageOf(error)));
    }
  }

  private async describeChange({ commit, base }: CommitToCheck) {
    const { hostGit, plan } = this.workspace.run;
    const between = async (from: string, ...options: string[]) =>
      (await differingPaths(hostGit, from, commit, ...options)).map(readablePath);
    const reader = (id: string): FileReader => {
      const files = new Map<string, RunResult>();
      return async (path) => {
        const file = files.get(path) ?? (await hostGit.attempt(["cat-file", "blob", `${id}:${path}`]));
        files.set(path, file);
        return file.code === 0 ? file.stdout : undefined;
      };
    };
    const [changed, deleted, untrusted] = await Promise.all([
      between(base),
      between(base, "-M", "--diff-filter=D"),
      between(plan.trusted).then((paths) => new Set(paths)),
    ]);
    // What a merge brought in from the base branch is not the agent's doing.
    const own = (path: string) => untrusted.has(path);
    return { changed: changed.filter(own), deleted: deleted.filter(own), base: reader(base), commit: reader(commit) };
  }

  private async judge(wanted: CommitToCheck): Promise<Verdict> {
    const { config, plan, signal } = this.workspace.run;
    const { commit, base, branch = plan.branch } = wanted;
    const [own, change] = await Promise.all([this.runOn(commit, branch), this.describeChange(wanted)]);
    const tests = change.deleted.filter(isTestFile);
    const notes = [own.note, tests.length > 0 && `The change deletes tests: ${codeList(tests, 20)}.`];
    const verdict = { ...own, note: notes.filter(Boolean).join(" ") || undefined };
    if (signal.aborted || own.rewrites) return verdict;
    if (!own.passed) {
      const before = await this.runOn(base, branch).catch((error) => void log.warning(messageOf(error)));
      return { ...verdict, before: before && { commit: base, passed: before.passed, output: before.output } };
    }
    const recipes = await baseRecipes(config["verify-command"], change);
    if (recipes.size === 0) return verdict;
    const { passed, output } = await this.runOn(commit, branch, recipes);
    return { ...verdict, passed, output, altered: [...recipes.keys()] };
  }

  /** Checks any commit. The work must be committed, and nothing may change the work tree meanwhile. */
  check(wanted: CommitToCheck): Promise<Verdict> {
    const name = this.workspace.run.config["verify-command"];
    return this.judge(wanted).catch((error) => {
      return { name, hook: false, passed: false, output: `The check could not run: ${messageOf(error)}` };
    });
  }
}

/** A check that rewrites files, as a formatter does, has not passed on what was committed. So it runs again on the result. */
async function onStableTree(workspace: EnteredWorkspace, check: () => Promise<Verdict>): Promise<CheckResult> {
  const { sandboxGit, run } = workspace;
  const first = await check();
  // What a check was cut off in the middle of is not worth keeping.
  if (!first.rewrites || run.signal.aborted) return failIfRewriting(first);
  if (!(await sandboxGit.succeeds(["apply", "--whitespace=nowarn"], { input: first.rewrites })))
    return failIfRewriting(first);
  const subject = "Apply the changes that the checks made";
  const head = await commitHere(workspace, await readStatus(sandboxGit), subject, false);
  await adoptCommit(workspace, { head, local: run.plan.branch, subject }, false);
  return failIfRewriting(await check(), "The command changes tracked files each time it runs.");
}

/** The commit under all that the agent answers for. With `inherited`, that includes what earlier runs pushed. */
async function workBase({ sandboxGit, run }: Workspace, inherited: boolean): Promise<string> {
  const { journal, plan } = run;
  const mergeBase = inherited && (await sandboxGit.ask(["merge-base", plan.trusted, tipOf(run)]));
  // What a person pushed to their own branch meanwhile is not for the agent to answer for.
  return mergeBase || (plan.route !== "own" && journal.workspace.onto) || plan.start;
}

async function checkHooks(workspace: EnteredWorkspace, found: StartingPoint, hooks: Hooks): Promise<CheckResult> {
  const { journal, plan } = workspace.run;
  const { subjectRefused, unhooked } = journal.workspace;
  // An earlier run may have left a draft because the hook refused its commits.
  const inherited = isContinued(plan) && (!plan.pull || isDraft(plan.pull));
  if (!unhooked && !inherited) return subjectRefused ?? { name: "git", hook: true, passed: true, output: "" };
  const from = journal.workspace.mergedBase ?? (await workBase(workspace, inherited));
  const result = await onStableTree(workspace, async () => {
    const checked = await hooks.recheck(from, tipOf(workspace.run));
    const rewrites = await rewritesOf(workspace, found);
    await discardAfterCheck(workspace, found);
    return { ...checked, rewrites };
  });
  if (result.passed) return subjectRefused ?? result;
  const before = await inPlace(workspace, found, from, () => hooks.recheck(from, from)).catch(
    (error) => void log.info(`The hook could not run without the change: ${messageOf(error)}`),
  );
  // With nothing staged most hooks pass without looking, so only a failure says anything.
  if (!before || before.passed) return result;
  return { ...result, before: { commit: from, passed: false, output: clipMiddle(before.output.trim(), KEPT_OUTPUT) } };
}

/** Runs every check on the tip, and records the results unless the end of the run cut them short. */
export async function runChecks(workspace: EnteredWorkspace, found: StartingPoint, verifier: Verifier) {
  const { hooks, run } = workspace;
  const { journal, config, signal, plan } = run;
  const results: CheckResult[] = [];
  // The commit then lacks part of the work, so a result would mislead.
  if (withheldForSecrets(journal).length > 0) {
    journal.save("workspace", { checks: undefined });
    return results;
  }
  if (hooks?.areChecks) results.push(await checkHooks(workspace, found, hooks));
  if (config["verify-command"]) {
    const base = await workBase(workspace, isContinued(plan));
    results.push(await onStableTree(workspace, () => verifier.check({ commit: tipOf(run), base })));
  }
  for (const { hook, name, passed } of results) if (hook) log.info(`Hooks (${name}): ${passed ? "passed" : "failed"}.`);
  for (const result of results) result.output = clipMiddle(result.output.trim(), KEPT_OUTPUT);
  if (!signal.aborted) journal.save("workspace", { checks: { commit: tipOf(run), results } });
  return results;
}
