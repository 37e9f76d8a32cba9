// The agent's `git push`. The action alone knows where and when work may go, and git prints what the action did.

import type { AgentExtras } from "../agent/session.js";
import type { Checkpoints } from "../delivery/checkpoints.js";
import { oneLine } from "../lib/format.js";
import { redact } from "../lib/redact.js";
import type { PlannedRun } from "../run/context.js";
import { isContinued } from "../workspace/state.js";

const PUSH_COMMAND = "infer-push";

/**
 * A remote helper, as gitremote-helpers(7) describes them. It runs on the agent's side, sends no object anywhere and
 * enforces nothing. Of the action's answer, quoted lines are for the agent and the rest for git.
 */
export const PUSH_HELPER = String.raw`#!/bin/sh
land() {
  case $2 in refs/heads/*) ;; *) echo "error $2 only branches can be pushed"; return ;; esac
  if [ -z "$1" ]; then echo "error $2 the agent cannot delete a branch"; return; fi
  if [ "$dry" = true ]; then echo "ok $2"; return; fi
  answer=$(${PUSH_COMMAND} "$(git rev-parse "$1^{commit}")" "${"$"}{1#refs/heads/}" "${"$"}{2#refs/heads/}" </dev/null) ||
    { echo "$answer" >&2; echo "error $2 nothing was pushed"; return; }
  printf '%s\n' "$answer" | sed -n 's/^> //p' >&2
  printf '%s\n' "$answer" | grep -v '^> '
  # gh and a branch's upstream look for the name that the agent chose. A real branch's ref must stay true.
  new=$(printf '%s\n' "$answer" | sed -n 's/^option new-oid //p') 
  ref=refs/remotes/origin/${"$"}{2#refs/heads/}
  old=$(printf '%s\n' "$answer" | sed -n 's/^option old-oid //p')
  [ -z "$new" ] || git update-ref "$ref" "$new" "" 2>/dev/null || git update-ref "$ref" "$new" "$old" 2>/dev/null
}
pushing= dry=
while read -r verb name value; do
  case $verb in
    capabilities) printf 'push\noption\n\n' ;;
    option) [ "$name" = dry-run ] && dry=$value; echo ok ;;
    list) git for-each-ref --format='%(objectname) refs/heads/%(refname:lstrip=3)' refs/remotes/origin; echo ;;
    push) pushing=yes name=${"$"}{name#+}; land "${"$"}{name%:*}" "${"$"}{name##*:}" ;;
    *) [ -n "$pushing" ] || exit 0; pushing=; echo ;;
  esac
done
`;

async function answerPush(
  run: PlannedRun,
  checkpoints: Checkpoints,
  [commit = "", source = "", name = ""]: string[],
): Promise<string[]> {
  const { plan, journal } = run;
  const refused = (why: string) => [`error refs/heads/${name} ${oneLine(redact(why), 400)}`];
  if (plan.route === "none") return refused("this run only reads, so it cannot push");
  if (!/^[\da-f]{40,64}$/.test(commit)) return refused("that is not a commit");
  const before = journal.delivery.heads;
  const outcome = await checkpoints.pushForAgent({ commit, source, name });
  if ("refusal" in outcome) return refused(outcome.refusal);

  const { branch } = outcome;
  const pushed = journal.delivery.heads[branch]?.local ?? commit;
  const old =
    before[branch]?.local ?? (branch === plan.branch && isContinued(plan) ? plan.start : "0".repeat(commit.length));
  return [
    ...(branch === name ? [] : [`> The action pushes only to branches of its own, so this is on ${branch}.`]),
    ...(pushed === commit
      ? []
      : [
          `> One new commit took the place of yours, here and there. The action never force-pushes, and leaves out what may not be committed.`,
        ]),
    `ok refs/heads/${name}`,
    `option refname refs/heads/${branch}`,
    `option old-oid ${old}`,
    `option new-oid ${pushed}`,
  ];
}

export const agentPush = (run: PlannedRun, checkpoints: Checkpoints): AgentExtras => ({
  commands: {
    [PUSH_COMMAND]: async (args) => ({ code: 0, output: `${(await answerPush(run, checkpoints, args)).join("\n")}\n` }),
  },
});
