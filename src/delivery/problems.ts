// Why work is not where it was meant to go, and what a person can do about it.

import { messageOf } from "../lib/errors.js";
import { code, codeList } from "../lib/markdown.js";
import type { Journal } from "../run/journal.js";
import { withheldForSecrets, withheldList } from "../workspace/secrets.js";
import type { DeliveryProblem, Patch, PushRefusal } from "./state.js";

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
    remedy: "Apply the patch, or set `github-token` to a GitHub App's token with the `workflows` permission.",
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
  const { unresolved = [], withheld = [], halfRebased } = journal.workspace;
  if (unresolved.length > 0) {
    return {
      cause: `The agent left a merge unfinished, with conflict markers in ${codeList(unresolved)}.`,
      remedy: "Resolve them, or ask again.",
    };
  }
  if (halfRebased) return { cause: "The agent stopped in the middle of a rebase.", remedy: "Ask again." };
  if (withheld.length === 0) return undefined;
  // No patch: it would show what an earlier step put there, which may be a credential.
  return {
    cause: `The agent's changes to ${codeList(withheld)} could not be committed, so the work is incomplete.`,
    remedy: "Make them by hand. If an earlier step changes those files, have it leave them alone, and ask again.",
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
