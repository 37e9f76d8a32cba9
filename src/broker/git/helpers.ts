// Remote helpers, as gitremote-helpers(7) describes them. They run on the agent's side, and so enforce nothing.
import { shellQuote } from "../../edges/shell.js";
import type { Plan } from "../../values/work.js";

export const PUSH_COMMAND = "infer-checkpoint";

export const fetchHelper = (url: string) => `#!/bin/sh\nexec git remote-http "$1" ${shellQuote(url)}\n`;

/** Sends no object anywhere. It asks for a checkpoint, and tells git how that went. */
export const pushHelper = ({ branch, base, defaultBranch }: Plan) => String.raw`#!/bin/sh
branch=${shellQuote(branch)} base=${shellQuote(base)} default=${shellQuote(defaultBranch)}
land() {
  case $2 in refs/heads/*) ;; *) echo "error $2 only the run's branch can be pushed"; return ;; esac
  if [ -z "$1" ]; then echo "error $2 the agent cannot delete a branch"; return; fi
  if ! git merge-base --is-ancestor "$1" HEAD; then echo "error $2 check this commit out first"; return; fi
  if [ "$dry" != true ] && ! ${PUSH_COMMAND} </dev/null >&2; then echo "error $2 nothing was pushed"; return; fi
  echo "ok $2"
  # Otherwise git would believe that the base has moved.
  case $2 in "refs/heads/$base" | "refs/heads/$default") echo "option refname refs/heads/$branch" ;; esac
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
