// What the action's commits say, and whom they credit.

import { DETACHED } from "../git/status.js";
import { clip, oneLine, paragraphs, shortSha } from "../lib/format.js";
import { redact } from "../lib/redact.js";
import type { RunContext } from "../run/context.js";
import { titleOf } from "../trigger/words.js";
import { PLAIN_SUBJECT } from "./secrets.js";
import type { Workspace } from "./workspace.js";

/** commitlint's usual limit, for the subject and for each trailer. */
const LINE_CHARACTERS = 100;

/** The start of a Conventional Commits subject. */
export const CONVENTIONAL = /^(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\([^()]+\))?!?: /;

/** `#2` in a todo is not issue 2, but `(#2)` is. */
const asSubject = (text: string) =>
  oneLine(
    redact(text)
      .replace(/(?<![\w(])(?:#|GH-)(?=\d)/g, "no. ")
      .replace(/^#+/, ""),
    LINE_CHARACTERS,
  ) || PLAIN_SUBJECT;

/** The subject for whatever is not committed yet. */
export function subjectOfRest({ journal: { agent }, task, config }: RunContext): string {
  const { commit, title } = agent.outcome;
  return (
    commit ?? title ?? agent.todos.find(({ status }) => status === "in_progress")?.content ?? titleOf(task, config)
  );
}

/** The subject for a merge of the commit `merged` into the agent's branch `name`. */
export async function mergeSubject({ sandboxGit, run: { plan } }: Workspace, merged: string, name: string) {
  const list = ["for-each-ref", "--format=%(refname:short)", `--contains=${merged}`, "refs/remotes", "refs/heads"];
  const names = (await sandboxGit.lines(list)).map((ref) => ref.replace(/^origin\//, ""));
  const source = names.includes(plan.base) ? plan.base : names.find((other) => other !== name);
  return `Merge ${source ?? shortSha(merged)} into ${name === DETACHED ? plan.branch : name}`;
}

/** The same message, with a subject that commitlint's usual rules accept. */
export function asConventional(message: string): string {
  const [subject = "", ...rest] = message.split("\n");
  const type = CONVENTIONAL.exec(subject)?.[0];
  const words = subject.slice(type?.length).replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase());
  return [clip(`${type ?? "fix: "}${words.replace(/\.+$/, "")}`, LINE_CHARACTERS), ...rest].join("\n");
}

function credit({ task: { actor }, job: { env, eventName, serverUrl } }: RunContext): string | undefined {
  const dispatcher = eventName === "workflow_dispatch" ? { login: env.GITHUB_ACTOR, id: env.GITHUB_ACTOR_ID } : {};
  const { login, id } = actor ?? dispatcher;
  if (!login || !id || login.endsWith("[bot]")) return undefined;
  // GitHub goes by the address, so it is the name that gives way.
  const address = ` <${id}+${login}@users.noreply.${new URL(serverUrl).hostname}>`;
  return `Co-authored-by: ${login}`.slice(0, Math.max(20, LINE_CHARACTERS - address.length)) + address;
}

const signOff = ({ identity: { name, email } }: Workspace) => `Signed-off-by: ${name} <${email}>`;

export function commitMessage(workspace: Workspace, subject: string): string {
  const trailers = [credit(workspace.run), workspace.run.config["sign-off"] && signOff(workspace)];
  return paragraphs(asSubject(subject), trailers.filter(Boolean).join("\n"));
}

/** Prints the new head. The bot's newest commits are made again, from the first that lacks the trailer. */
const SIGN_OFF = `set -e
tip=$1 head=$2 email=$3 trailer=$4 new=
for commit in $(git log --first-parent --format='%H %ce' "$tip..$head" | awk -v e="$email" '$2 != e { exit } { all = $1 " " all } END { print all }'); do
  if [ -z "$new" ] && git log -1 --format=%B "$commit" | grep -qxF "$trailer"; then continue; fi
  parents=$(for parent in \${new:-$commit^} $(git rev-parse "$commit^@" | tail -n +2); do echo "-p $parent"; done)
  new=$(git log -1 --format=%B "$commit" | git interpret-trailers --if-exists addIfDifferent --trailer "$trailer" | git commit-tree $parents "$commit^{tree}")
done
[ -z "$new" ] || git update-ref "$5" "$new" "$head" || true
echo "\${new:-$head}"`;

/** `sign-off` holds for the commits that the agent made itself, too. `name` is its branch at `head`. */
export async function signOffAgentCommits(workspace: Workspace, tip: string, head: string, name: string) {
  if (!workspace.run.config["sign-off"]) return head;
  const ref = name === DETACHED ? "HEAD" : `refs/heads/${name}`;
  return (await workspace.script(SIGN_OFF, [tip, head, workspace.identity.email, signOff(workspace), ref])).trim();
}
