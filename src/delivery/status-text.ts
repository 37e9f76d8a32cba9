// The state of the work, as both the comment and the pull request show it.

import type { AgentState, Todo } from "../agent/state.js";
import type { ChangedFile } from "../git/diff.js";
import { messageOf } from "../lib/errors.js";
import { clipStart, count, paragraphs, parseJson, shortSha } from "../lib/format.js";
import { bullets, code, codeList, details, fenced, plainLine } from "../lib/markdown.js";
import { codeBlocksOf, withoutBlocks } from "../lib/prose.js";
import type { PlannedRun } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { withheldForSecrets, withheldList } from "../workspace/secrets.js";
import { type CheckResult, checksAreStale, failedAlike } from "../workspace/state.js";
import { type DeliveryProblem, isAgentDone, openTodos, type Patch, type PushRefusal } from "./state.js";

/** The answer without its structured output, which is for later steps to read. */
export function answerProse({ answer, structured }: AgentState): string {
  if (!structured) return answer;
  const isOutput = (text: string) => JSON.stringify(parseJson(text)) === structured;
  const blocks = codeBlocksOf(answer).filter(({ info, text }) => info.toLowerCase() === "json" || isOutput(text));
  const rest = withoutBlocks(answer, blocks);
  const bare = [...rest.matchAll(/(?<=^|\n\n)[[{]/g)].find(({ index }) => isOutput(rest.slice(index)));
  return rest.slice(0, bare?.index).trim();
}

export function pullStatus({ journal, job }: PlannedRun): string {
  const { agent } = journal;
  const { ending } = journal.run;
  const remaining = isAgentDone(agent) ? [] : openTodos(agent);
  if (!ending) return `## Status\n\nThe agent is [still working](${job.runUrl}) on this.`;
  const status = paragraphs(
    ending.kind !== "done" && `The agent stopped before it had finished. The [job](${job.runUrl}) says why.`,
    agent.outcome.status === "question" && "The agent has asked a question, and waits for the answer.",
    remaining.length > 0 && `What remains:\n\n${checklist(remaining)}`,
    secretsLeftOut(journal)?.cause,
    checksText(journal),
  );
  return status === NOT_TESTED ? NOT_TESTED_FOOTNOTE : `## Status\n\n${status}`;
}

export function checklist(todos: Todo[], live = false): string {
  const line = ({ content, status }: Todo) =>
    `[${status === "completed" ? "x" : " "}] ${plainLine(content)}${live && status === "in_progress" ? " ⏳" : ""}`;
  return bullets(todos.map(line), 40);
}

export function lineCounts(files: ChangedFile[]): string {
  const sum = (key: "added" | "removed") => count(files.reduce((total, file) => total + (file[key] ?? 0), 0));
  return `+${sum("added")} −${sum("removed")}`;
}

export const fileList = (files: ChangedFile[]) =>
  bullets(
    files.map((file) => `${code(file.path, 150)} (${file.added === undefined ? "binary" : lineCounts([file])})`),
    50,
  );

export const checkName = ({ hook, name }: CheckResult) =>
  !hook ? code(name, 200) : name === "git" ? "The git hooks" : `The ${name} hook`;

export function checkResult(check: CheckResult, commit: string): string {
  const { passed, altered, before, note } = check;
  const failedBefore = before?.passed === false && before;
  const alike = failedBefore && failedAlike(check);
  const recipe = altered && `The change alters what it runs, in ${codeList(altered)}`;
  const sentences = [
    passed || !altered
      ? `${passed ? "✅" : "❌"} ${checkName(check)} ${passed ? "passed" : "failed"} on ${commit}.`
      : `❌ ${checkName(check)} failed on ${commit} as the base defines it.`,
    recipe && `${recipe}, and ${passed ? "the base's version passes too" : "only the new version passes"}.`,
    before?.passed && `It passed before this change, on ${shortSha(before.commit)}.`,
    alike && `It failed the same way before this change, on ${shortSha(before.commit)}.`,
    failedBefore && !alike && `It fails on ${shortSha(before.commit)} too, but the cause may differ.`,
    note,
  ];
  return paragraphs(
    sentences.filter(Boolean).join(" "),
    !passed && check.output && details("The end of its output", fenced(clipStart(check.output, 3000))),
    failedBefore &&
      !alike &&
      before.output &&
      details("Its output before this change", fenced(clipStart(before.output, 3000))),
  );
}

export const NOT_TESTED =
  "The action ran no check, as `verify-command` is not set, so any test result is the agent's own report.";

/** The description often becomes a commit's message, so a finished one gets no section for so little. */
export const NOT_TESTED_FOOTNOTE = `<sub>${NOT_TESTED}</sub>`;

export function checksText(journal: Journal): string {
  const { checks } = journal.workspace;
  const { heads, sent } = journal.delivery;
  if (!checks) return "No check ran, as the work is unfinished.";
  if (checks.results.length === 0) return NOT_TESTED;
  if (checksAreStale(journal)) return "The checks have not run on the latest commit.";
  // A signed commit has the same tree under another id.
  const twin = [...Object.values(heads), ...sent].find(({ local }) => local === checks.commit);
  const commit = shortSha(journal.delivery.workflowsRefused ? checks.commit : (twin?.remote ?? checks.commit));
  return paragraphs(...checks.results.map((check) => checkResult(check, commit)));
}

// Why work is not where it was meant to go, and what a person can do about it.

const PUSH_REMEDIES: Partial<Record<PushRefusal["kind"], string>> = {
  expired:
    "`github-token` has expired or was revoked. Set `max-minutes` below its lifetime, or use `github-app-client-id`.",
  behind: "The base's workflows changed during the run, and the work could not be rebased on it. Ask again.",
  forbidden: "Check that the workflow's `permissions` include `contents: write`.",
  declined:
    "Let the action push to its branches in the repository's rules. If they want signatures, set `sign-commits: true`.",
};

export const notPushed = ({ kind, reason }: PushRefusal): DeliveryProblem => ({
  cause: `The work could not be pushed: ${code(reason, 400)}`,
  remedy: `The work is kept as a patch. ${PUSH_REMEDIES[kind] ?? "Apply it, or ask again."}`,
  fatal: true,
});

export const onSideBranch = (cause: string): DeliveryProblem => ({
  cause,
  remedy: "Open the comparison and merge it from there, or ask again.",
});

const PATCHED: Partial<Record<Patch["holds"], DeliveryProblem>> = {
  workflows: {
    cause: "The token may not push changes to workflow files, so those are in a patch.",
    remedy:
      "Apply the patch. For later runs, set `github-token` to a token with the `workflows` permission, and leave `github-app-client-id` unset.",
  },
  submodules: {
    cause: "The agent changed files inside a submodule, which is another repository, so those are in a patch.",
    remedy: "Apply the patch, and commit it in the submodule.",
  },
};

/** When the patch is all there is, the work was not delivered. */
export function partlyPatched([patch]: Patch[], restPushed: boolean): DeliveryProblem | undefined {
  const problem = patch && PATCHED[patch.holds];
  return problem && { ...problem, fatal: !restPushed };
}

export function secretsLeftOut(journal: Journal): DeliveryProblem | undefined {
  const files = withheldForSecrets(journal);
  if (files.length === 0) return undefined;
  const fixtures = files.some(({ known }) => !known)
    ? " If a key is made up for a test, add its file to `fake-key-paths`."
    : "";
  return {
    cause: `The work is incomplete, because changes that hold a secret are never pushed:\n${withheldList(files)}`,
    remedy: `Ask again for a version without the secret.${fixtures}`,
  };
}

export function ignoredLeftOut({ workspace: { leftIgnored } }: Journal): DeliveryProblem | undefined {
  if (!leftIgnored?.paths.length) return undefined;
  const { paths, unpatched } = leftIgnored;
  const patched = paths.length > unpatched.length;
  const secret = unpatched.length > 0 ? ` No patch has ${codeList(unpatched)}, as it could show a secret.` : "";
  return {
    cause: `The agent wrote ${codeList(paths, 20)}, which git ignores, so that is in no commit.${secret}`,
    remedy: `If the change needs it, correct \`.gitignore\` and ${patched ? "apply the patch, or " : ""}ask again.`,
  };
}

/** The commits are not what the agent meant them to be. */
export function incomplete(journal: Journal): DeliveryProblem | undefined {
  const { unresolved = [], withheld = [], maskedEdits = {}, halfRebased } = journal.workspace;
  if (unresolved.length > 0) {
    return {
      cause: `The agent left a merge unfinished, with conflict markers in ${codeList(unresolved)}.`,
      remedy: "Resolve them, or ask again.",
    };
  }
  if (halfRebased) return { cause: "The agent stopped in the middle of a rebase.", remedy: "Ask again." };
  if (withheld.length === 0) return undefined;
  const byHand = Object.keys(maskedEdits).length > 0 ? "Apply the patch, and fill it in" : "Make them by hand";
  return {
    cause: `The agent's changes to ${codeList(withheld)} could not be committed, so the work is incomplete.`,
    remedy: `${byHand}. If an earlier step changes those files, have it leave them alone, and ask again.`,
  };
}

export function pullNotUpdated(error: unknown, exists: boolean): DeliveryProblem {
  const reason = messageOf(error);
  const advice = /not permitted to create/.test(reason)
    ? ' For later runs, turn on "Allow GitHub Actions to create and approve pull requests" under Settings → Actions → General.'
    : /not accessible/.test(reason)
      ? " For later runs, check that the workflow's `permissions` include `pull-requests: write` and `contents: write`."
      : "";
  return {
    cause: `The work is pushed, but its pull request could not be ${exists ? "updated" : "opened"}: ${code(reason, 400)}`,
    remedy: `${exists ? "Check its state by hand" : "Open it from the comparison"}.${advice}`,
  };
}
