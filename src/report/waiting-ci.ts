// What the workflow's own token pushes starts no CI by itself, which is easily taken for CI that has passed.

import picomatch from "picomatch";
import type { Job } from "../config/job.js";
import type { Git } from "../git/git.js";
import { WORKFLOWS } from "../github/workflows.js";
import type { PlannedRun } from "../run/context.js";
import { hasWork } from "../workspace/state.js";

export const WORKFLOW_BOT = "github-actions[bot]";

function isAmong(branch: string, filter: unknown): boolean {
  const patterns = [filter].flat().map(String);
  return picomatch.isMatch(
    branch,
    patterns.filter((pattern) => !pattern.startsWith("!")),
  );
}

/** Which of `push` and `pull_request` the workflows of `commit` run on, for `branch` and a pull request into `base`. */
export async function ciEvents(hostGit: Git, commit: string, branch: string, base?: string): Promise<Set<string>> {
  const found = await hostGit.attempt(["grep", "-lzE", "push|pull_request", commit, "--", WORKFLOWS]);
  const events = new Set<string>();
  for (const file of found.stdout.split("\0").filter((name) => /\.ya?ml$/.test(name))) {
    const [{ parseDocument }, text] = await Promise.all([import("yaml"), hostGit(["cat-file", "blob", file])]);
    const on = parseDocument(text).toJS()?.on ?? [];
    const names: string[] = on.constructor === Object ? Object.keys(on) : [on].flat();
    const { branches = on.push?.tags ? [] : ["**"] } = on.push ?? {};
    const { types = "opened", branches: bases = "**" } = on.pull_request ?? {};
    const isForThisPull = /opened|synchronize/.test(String(types)) && (!base || isAmong(base, bases));
    if (names.includes("pull_request") && isForThisPull) events.add("pull_request");
    if (names.includes("push") && isAmong(branch, branches)) events.add("push");
  }
  return events;
}

/** Whether CI on such a push can be approved. Enterprise Server starts none. */
export const waitsForApproval = (events: Set<string>, { apiUrl }: Job) =>
  events.has("pull_request") && !apiUrl.endsWith("/api/v3");

export function ciAdvice(events: Set<string>, job: Job): string | undefined {
  if (waitsForApproval(events, job))
    return "**CI waits for you:** press **Approve workflows to run** on the pull request.";
  const why = "as the workflow's own token made the push";
  if (events.has("pull_request"))
    return `**CI has not started**, ${why}. To start it, press **Close pull request** and then **Reopen pull request**.`;
  return events.has("push") ? `**CI has not started**, ${why}. To start it, push a commit to the branch.` : undefined;
}

/** Reads the workflows while the work is still being delivered. */
export async function noteWaitingCi(run: PlannedRun, delivering: Promise<unknown>): Promise<void> {
  const { journal, job, plan, hostGit } = run;
  if (journal.report.author !== WORKFLOW_BOT) return;
  const adviceFor = async (commit: string, { branch, base }: { branch: string; base: string }) =>
    ciAdvice(await ciEvents(hostGit, commit, branch, base), job);
  const [own] = await Promise.all([hasWork(journal) && adviceFor(plan.trusted, plan), delivering]);
  const { branch, pull, compareUrl, others = [] } = journal.delivery.result ?? {};
  const other = others.find(({ pullUrl }) => pullUrl);
  // Two remedies in a row would not say which pull request each is for.
  const advice =
    (branch && pull && !pull.closed && !compareUrl && own) || (other && (await adviceFor(other.from, other)));
  if (advice) journal.save("report", { ciAdvice: advice });
}
