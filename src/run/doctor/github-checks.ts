// GitHub does not list a token's permissions. It checks them before a request's content, so a write that is invalid on
// purpose gets 422 with the permission and 403 without, and changes nothing.

import { retryGit } from "../../git/remote.js";
import { statusOf } from "../../github/client.js";
import { fetchThread } from "../../github/fetch-thread.js";
import { type NeededPermission, neededPermissions } from "../../github/permissions.js";
import { allPosts } from "../../github/thread.js";
import { botOf } from "../../github/token.js";
import { messageOf } from "../../lib/errors.js";
import { code } from "../../lib/markdown.js";
import { redact } from "../../lib/redact.js";
import { ciEvents, WORKFLOW_BOT, waitsForApproval } from "../../report/waiting-ci.js";
import type { Subject } from "../../trigger/task.js";
import { readCheckout } from "../../workspace/checkout.js";
import { postNotice } from "../answer-command.js";
import type { RunContext } from "../context.js";
import { type Checked, checkFailed, checkLines, checkPassed, checkWarns, type TitledCheck } from "./check-list.js";

const INVALID = 422;
const ISSUES_OFF = 410;
const NO_PULLS = /not permitted to create/;

const refusalOf = (request: Promise<unknown>) =>
  request.then(
    () => undefined,
    (error) => ([INVALID, ISSUES_OFF].includes(statusOf(error) ?? 0) ? undefined : messageOf(error)),
  );

async function tryContents(
  { hostGit, job }: RunContext,
  level: NeededPermission["level"],
): Promise<string | undefined> {
  // Without a checkout git fails whatever the token may do.
  await readCheckout(hostGit);
  // A dry run asks for the right to push, and sends nothing.
  const push = ["push", "--dry-run", "--no-verify", job.repoUrl, `:refs/heads/infer/doctor-${job.runId}`];
  const { code, stderr } = await retryGit(
    () => hostGit.attempt(level === "write" ? push : ["ls-remote", job.repoUrl, "HEAD"]),
    ({ stderr }) => !/error: 403/.test(stderr),
  );
  return code === 0 ? undefined : stderr;
}

/** Whether this run's own kind of thread or work needs it. */
function isRequired({ config, task }: RunContext, { name, optional }: NeededPermission): boolean {
  if (name === "issues") return Boolean(task.replyTo && !task.subject?.isPull);
  if (name === "pull-requests") return config["enable-git-operations"] || Boolean(task.subject?.isPull);
  return !optional;
}

async function checkPermissions(run: RunContext, ref: string, pullRefusal?: string): Promise<Checked[]> {
  const { github, job, config } = run;
  const { repo } = job;
  const tries = {
    contents: (level: NeededPermission["level"]) => tryContents(run, level),
    issues: () => refusalOf(github.rest.issues.create({ ...repo, title: "" })),
    "pull-requests": async () => (NO_PULLS.test(pullRefusal ?? "") ? undefined : pullRefusal),
    actions: () => refusalOf(github.rest.actions.getWorkflowRun({ ...repo, run_id: Number(job.runId) })),
    checks: () => refusalOf(github.rest.checks.listSuitesForRef({ ...repo, ref, per_page: 1 })),
    statuses: () => refusalOf(github.rest.repos.listCommitStatusesForRef({ ...repo, ref, per_page: 1 })),
  };
  const where = config["github-app-client-id"]
    ? "the App's permissions, and accept that in its installation"
    : botOf(config) === "github-actions"
      ? "the workflow's `permissions`"
      : "the permissions of `github-token`";
  const [held, lacking]: [string[], Checked[]] = [[], []];
  for (const needed of neededPermissions(config)) {
    // No harmless request needs `actions: write`.
    const level = needed.name === "actions" ? "read" : needed.level;
    const line = code(`${needed.name}: ${level}`);
    const refusal = await tries[needed.name](level);
    const verdict = isRequired(run, needed) ? checkFailed : checkWarns;
    if (refusal === undefined) held.push(line);
    else lacking.push(verdict(`The token cannot ${needed.why}: ${code(redact(refusal))}`, `Add ${line} to ${where}.`));
  }
  return [...(held.length > 0 ? [checkPassed(`The token has ${held.join(", ")}.`)] : []), ...lacking];
}

/** Follow-ups and automatic reviews depend on it. */
async function checkOwnComment(run: RunContext): Promise<Checked> {
  const { github, job, journal, task } = run;
  if (!task.replyTo) return checkWarns("Not tried, as this run has no thread.", "To try it, set `target-issue`.");
  await postNotice(run, "Checking the workflow…");
  const subject = { ...task.subject, number: task.replyTo.number } as Subject;
  const posts = allPosts(await fetchThread(github, job, { ...task, subject }));
  const post = posts.find(({ id }) => id === journal.report.comment?.id);
  if (post?.own) return checkPassed(`The action knows its own, as ${code(post.author)}.`);
  return checkFailed(
    "The action does not know its own, so it would forget its earlier work in a thread.",
    `Set ${code(`github-app-slug: ${post?.author ?? "NAME"}`)}.`,
  );
}

function checkOpening(refusal: string | undefined): Checked[] {
  if (refusal === undefined) return [checkPassed("GitHub raises no objection to opening one.")];
  // Any other refusal is in the list of permissions.
  if (!NO_PULLS.test(refusal)) return [];
  const setting =
    'Turn on "Allow GitHub Actions to create and approve pull requests" under Settings → Actions → General.';
  return [checkFailed("The workflow's own token may not open them.", setting)];
}

async function checkCi({ config, job, hostGit, journal }: RunContext): Promise<Checked> {
  const events = await ciEvents(hostGit, (await readCheckout(hostGit)).head, "fix/issue-1");
  if (events.size === 0) return checkPassed("No workflow here runs on the agent's branches or pull requests.");
  const author = journal.report.author ?? `${botOf(config)}[bot]`;
  if (author !== WORKFLOW_BOT) return checkPassed("This token's pushes start it.");
  const fate = waitsForApproval(events, job) ? "wait for **Approve workflows to run**" : "start none";
  return checkWarns(
    `The pushes of the workflow's own token ${fate}.`,
    "To have it start, set `github-app-client-id` and `github-app-private-key`.",
  );
}

export async function checkGitHub(run: RunContext, defaultBranch: string): Promise<TitledCheck[]> {
  const { github, job, config, journal } = run;
  const { ending } = journal.run;
  // The other checks would be of the wrong token.
  if (ending?.kind === "failed")
    return [{ title: "Login", ...checkFailed(ending.problem.cause, ending.problem.remedy) }];
  const opening = github.rest.pulls.create({ ...job.repo, title: "Doctor", head: defaultBranch, base: defaultBranch });
  const refusal = await refusalOf(opening);
  const delivers = config["enable-git-operations"];
  // The author of this comment shows whose token it is.
  const comments = await checkLines("Comments", () => checkOwnComment(run));
  const lines = await Promise.all([
    checkLines("Permissions", () => checkPermissions(run, defaultBranch, refusal)),
    comments,
    checkLines("Pull requests", async () => (delivers ? checkOpening(refusal) : [])),
    checkLines("CI", async () => (delivers ? checkCi(run) : [])),
  ]);
  return lines.flat();
}
