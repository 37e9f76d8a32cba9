// What the workflow's own token pushes starts no CI by itself, which is easily taken for CI that has passed.

import picomatch from "picomatch";
import type { Job } from "../config/job.js";
import { WORKFLOWS } from "../delivery/state.js";
import type { Git } from "../git/git.js";
import type { PlannedRun } from "../run/context.js";

const WORKFLOW_BOT = "github-actions[bot]";

/** Which of `push` and `pull_request` the base's workflows run on, for a branch such as the run's. */
export async function ciEvents(hostGit: Git, base: string, branch: string): Promise<Set<string>> {
  const found = await hostGit.attempt(["grep", "-lzE", "push|pull_request", base, "--", WORKFLOWS]);
  const events = new Set<string>();
  for (const file of found.stdout.split("\0").filter((name) => /\.ya?ml$/.test(name))) {
    const [{ parseDocument }, text] = await Promise.all([import("yaml"), hostGit(["cat-file", "blob", file])]);
    const on = parseDocument(text).toJS()?.on ?? [];
    const names: string[] = on.constructor === Object ? Object.keys(on) : [on].flat();
    const { branches = on.push?.tags ? [] : ["**"] } = on.push ?? {};
    const patterns = [branches]
      .flat()
      .map(String)
      .filter((pattern) => !pattern.startsWith("!"));
    if (names.includes("pull_request")) events.add("pull_request");
    if (names.includes("push") && picomatch.isMatch(branch, patterns)) events.add("push");
  }
  return events;
}

export function ciAdvice(events: Set<string>, { apiUrl }: Job): string | undefined {
  const why = "as the workflow's own token made the push";
  if (events.has("pull_request")) {
    return apiUrl.endsWith("/api/v3")
      ? `**CI has not started**, ${why}. To start it, press **Close pull request** and then **Reopen pull request**.`
      : "**CI waits for you:** press **Approve workflows to run** on the pull request.";
  }
  return events.has("push") ? `**CI has not started**, ${why}. To start it, push a commit to the branch.` : undefined;
}

export async function noteWaitingCi(run: PlannedRun): Promise<void> {
  const { journal, job } = run;
  const { branch, pull, compareUrl } = journal.delivery.result ?? {};
  if (!branch || !pull || pull.closed || compareUrl || journal.report.author !== WORKFLOW_BOT) return;
  const advice = ciAdvice(await ciEvents(run.hostGit, run.plan.trusted, branch), job);
  if (advice) journal.note(advice);
}
