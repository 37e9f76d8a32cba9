// Branches beside the run's, each with a pull request: a backport, a split, a fix on a release line.

import { basename } from "node:path";
import { changedFiles } from "../git/diff.js";
import { isAncestor } from "../git/remote.js";
import { marker } from "../github/record.js";
import { oneLine, paragraphs, shortSha } from "../lib/format.js";
import { bullets, code, plainLine, urlPath } from "../lib/markdown.js";
import { sanitizeMarkdown } from "../lib/prose.js";
import { redact } from "../lib/redact.js";
import type { PlannedRun } from "../run/context.js";
import { titleOf } from "../trigger/words.js";
import { otherBranches } from "../workspace/lineage.js";
import { type CheckResult, hasWork, type OtherBranch, tipOf } from "../workspace/state.js";
import type { Worktree } from "../workspace/worktree.js";
import { branchPatch } from "./patch.js";
import { findOrCreatePull, requestReviewers } from "./pull-request.js";
import { pullSection } from "./pull-words.js";
import { actualBranchName, leavesWorkflowsOut, NO_WORKFLOWS, pushBranch } from "./push.js";
import {
  type Delivery,
  type DeliveryProblem,
  isAgentDone,
  type Patch,
  type PullText,
  type PushedBranch,
} from "./state.js";
import { checkResult, fileList, NOT_TESTED, notPushed, pullNotUpdated } from "./status-text.js";

export const pushOtherBranch = (run: PlannedRun, { branch, commit, from }: OtherBranch) =>
  pushBranch(run, branch, { local: commit, origin: from });

/** Pushes each, and keeps as a patch what the remote did not take whole. */
export async function deliverOtherBranches(run: PlannedRun): Promise<Pick<Delivery, "others" | "patches" | "problem">> {
  const { journal } = run;
  const others: PushedBranch[] = [];
  const patches: Patch[] = [];
  let problem: DeliveryProblem | undefined;
  for (const other of otherBranches(journal).filter(({ commit, from }) => commit !== from)) {
    const outcome = await pushOtherBranch(run, other);
    const base = actualBranchName(journal, other.base);
    if (outcome.kind === "pushed") {
      const { branch } = outcome;
      others.push({ branch, base, from: other.from, commit: journal.delivery.heads[branch]?.remote ?? other.commit });
    }
    if (!("reason" in outcome) && !(await leavesWorkflowsOut(run, other.from, other.commit))) continue;
    const patch = await branchPatch(run, other, `branch-${patches.length + 1}.patch`);
    patches.push(patch);
    const name = code(basename(patch.path));
    journal.note(`${name} holds the work on ${code(base)}, and applies to ${shortSha(other.from)}.`);
    problem ??= notPushed("reason" in outcome ? outcome : NO_WORKFLOWS);
  }
  return { others, patches, problem };
}

const MOST_PULLS = 5;

/** The newest commit of the branch's base that this run knows. The base may be another branch of the run's. */
const baseTipOf = (run: PlannedRun, { base, from }: OtherBranch) =>
  base === run.plan.branch
    ? tipOf(run)
    : (otherBranches(run.journal).find(({ branch }) => branch === base)?.commit ?? from);

/** The branches that should have a pull request. Only the first `MOST_PULLS` get one. */
async function meantForPulls(run: PlannedRun): Promise<OtherBranch[]> {
  const { plan, journal, hostGit } = run;
  const meant = [];
  for (const other of otherBranches(journal)) {
    const isFromStart = other.base === plan.branch || (!plan.pull && other.base === plan.base);
    // A local branch that the agent made from its own and then left may be an attempt that it gave up.
    if (!other.pushed && (isFromStart || journal.workspace.halfRebased)) continue;
    if (!(await isAncestor(hostGit, other.commit, baseTipOf(run, other)))) meant.push(other);
  }
  return meant;
}

/** Runs `verify-command` on each branch that will get a pull request. */
export async function checkOtherBranches(run: PlannedRun, worktree: Worktree): Promise<CheckResult[]> {
  const { journal, signal } = run;
  const results = [];
  for (const { commit, from, branch, local, secrets } of (await meantForPulls(run)).slice(0, MOST_PULLS)) {
    // Without a file that was withheld, the commit is not the work that the agent did.
    const result = !secrets?.length && (await worktree.checkCommit({ commit, base: from, branch }));
    if (!result || signal.aborted) continue;
    journal.save("delivery", { otherChecks: { ...journal.delivery.otherChecks, [commit]: result } });
    results.push({ ...result, other: { local, commit } });
  }
  return results;
}

/** The outcome block describes the run's own branch, and another only if that has all of the work. */
async function wordsFor(run: PlannedRun, other: OtherBranch, base: string): Promise<PullText> {
  const { from, commit } = other;
  const { journal, hostGit, plan } = run;
  const isAll = !hasWork(journal) && otherBranches(journal).length === 1;
  const outcome = isAll ? journal.agent.outcome : {};
  const under = baseTipOf(run, other);
  const logOf = (format: string) =>
    hostGit.lines(["log", "--first-parent", "--reverse", `--format=${format}`, commit, "--not", from, under]);
  const subjects = await logOf("%s");
  // A branch that is stacked on another of the run's starts later than `from`.
  const [start = from] = (await logOf("%P"))[0]?.split(" ") ?? [];
  const title = oneLine(outcome.title ?? subjects[0] ?? titleOf(run.task, run.config), 200);
  const elsewhere = base !== plan.base && base !== plan.branch && !title.includes(base);
  const commits = subjects.map((subject) => plainLine(subject));
  return {
    title: elsewhere ? `${title} (${base})` : title,
    body: paragraphs(
      outcome.description
        ? sanitizeMarkdown(redact(outcome.description), 20_000)
        : commits.length > 0 && `## Commits\n\n${bullets(commits, 50)}`,
      `## Changes\n\n${fileList(await changedFiles(hostGit, start, commit))}`,
    ),
  };
}

const compareLink = ({ job }: PlannedRun, { branch, base }: PushedBranch) =>
  `[${code(branch)}](${job.repoUrl}/compare/${urlPath(base)}...${urlPath(branch)}?expand=1)`;

/** Returns what the comment says of it, and whether its check failed. */
async function openOtherPull(run: PlannedRun, pushed: PushedBranch, other: OtherBranch) {
  const { journal, config, task } = run;
  const { branch, base, commit } = pushed;
  const isWhole = !other.secrets?.length && !journal.delivery.result?.patches.some(({ holds }) => holds === "branch");
  const finished = isWhole && journal.run.ending?.kind === "done" && isAgentDone(journal.agent);
  const result = finished ? journal.delivery.otherChecks?.[other.commit] : undefined;
  const ready = finished && (result?.passed ?? !config["verify-command"]) && !config["require-push-approval"];
  const status = result
    ? checkResult(result, shortSha(commit))
    : finished && !config["verify-command"]
      ? NOT_TESTED
      : "No check ran on it.";

  const { title, body } = await wordsFor(run, other, base);
  const own = hasWork(journal) && journal.delivery.pull?.number;
  const beside = own && own !== task.subject?.number ? `, together with #${own}, which describes the work` : "";
  const asked = task.subject && `Requested in #${task.subject.number}${beside}`;
  const text = {
    title,
    body: paragraphs(marker("pull"), asked, body, pullSection("status", `## Status\n\n${status}`)),
  };
  const { pull } = await findOrCreatePull(run, { head: branch, base, ...text }, !ready);
  if (ready) await requestReviewers(run, pull.number);
  const state = pull.draft ? "is a draft" : "is open";
  const said = `**Pull request into ${code(base)}:** [#${pull.number}](${pull.url}) ${state}, from ${compareLink(run, pushed)}. ${status}`;
  return { said, url: pull.url, failed: result?.passed === false };
}

/** Opens the pull requests, and tells the comment of every other branch. Safe to repeat. */
export async function openOtherPulls(run: PlannedRun): Promise<void> {
  const { journal } = run;
  const { result } = journal.delivery;
  if (!result?.others?.length) return;
  const meant = await meantForPulls(run);
  for (const pushed of result.others.filter(({ reported }) => !reported)) {
    const { branch, base } = pushed;
    const other = meant.find((kept) => actualBranchName(journal, kept.branch) === branch);
    let said = `**Separate branch:** ${compareLink(run, pushed)} has the agent's work on top of ${code(base)}.`;
    if (other && meant.indexOf(other) < MOST_PULLS) {
      try {
        const opened = await openOtherPull(run, pushed, other);
        [said, pushed.pullUrl] = [opened.said, opened.url];
        const remedy = "Mention the agent on that pull request to have it mended.";
        if (opened.failed) result.problem ??= { cause: `The check failed on ${code(branch)}.`, remedy };
      } catch (error) {
        result.problem ??= pullNotUpdated(error, false);
      }
    } else
      said += ` No check ran on it${other ? `, and a run opens at most ${MOST_PULLS} further pull requests` : ""}.`;
    pushed.reported = true;
    journal.note(said);
  }
}
