// What the action's commits say, and whom they credit.

import { DETACHED } from "../git/status.js";
import { clip, oneLine, paragraphs, shortSha } from "../lib/format.js";
import { redact } from "../lib/redact.js";
import type { PlannedRun, RunContext } from "../run/context.js";
import { shellQuote } from "../sandbox/shell.js";
import { titleOf } from "../trigger/words.js";
import { PLAIN_SUBJECT } from "./secrets.js";
import { tipOf } from "./state.js";
import type { Workspace } from "./workspace.js";

/** commitlint's usual limit, for the subject and for each trailer. */
const LINE_CHARACTERS = 100;
const BODY_LINE = /\S.{0,71}(?= |$)|\S+/gm;
const MOST_BODY_LINES = 50;

/** The words that close the issue named after them. */
export const CLOSES = String.raw`\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +`;

/** The start of a Conventional Commits subject. */
export const CONVENTIONAL = /^(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\([^()]+\))?!?: /;

/** A todo's `#2` is more often the second of a list than so old an issue. */
const MOST_LIST_ITEMS = 20;

/** References stay, but none closes an issue: only the pull request knows whether the work does that. */
function withSafeReferences({ task }: RunContext, text: string): string {
  const isIssue = (number: number) =>
    number > MOST_LIST_ITEMS || number === task.subject?.number || new RegExp(`#${number}\\b`).test(task.text);
  return redact(text)
    .replace(/(?<![\w(])#(\d+)/g, (whole, number) => (isIssue(Number(number)) ? whole : `item ${number}`))
    .replace(new RegExp(`${CLOSES}(?=(?:#|GH-)\\d)`, "gi"), "$&issue ");
}

/** git takes a line that starts with `#` for a comment. */
const asLine = (text: string) => oneLine(text.replace(/^#(?=\d)/, "Issue #").replace(/^#+/, ""), LINE_CHARACTERS);

/** The subject for whatever is not committed yet. */
export function subjectOfRest({ journal: { agent }, task, config }: RunContext): string {
  const { commit, title } = agent.outcome;
  const inHand = agent.todos.find(({ status }) => status === "in_progress")?.content;
  // The title is about all of the work, of which finished todos have committed a part.
  const isLaterStep = agent.todos.some(({ status }) => status === "completed");
  return commit ?? (isLaterStep ? (inHand ?? title) : (title ?? inHand)) ?? titleOf(task, config);
}

/** A paragraph of sentences, as opposed to a heading, a list, a table, markup or a bare link to the issue. */
const SENTENCES = /^[\p{L}`](?!``)(?:(?!\n\s*[-*|`#<]).){40,600}$/su;

/** The same, for the last commit. If that is all of a new pull request, its description's opening says why. */
export function wordsOfRest(run: PlannedRun): string {
  const subject = subjectOfRest(run);
  const { title, description = "" } = run.journal.agent.outcome;
  if (subject !== title || run.plan.pull || tipOf(run) !== run.plan.start) return subject;
  const opening = description
    .replace(/^#+ .*/gm, "")
    .split(/\n\s*\n/)
    .map((text) => text.trim())
    .slice(0, 3)
    .find((text) => SENTENCES.test(text));
  return paragraphs(subject, opening?.replace(/\s+/g, " "));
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

const trailersOf = (workspace: Workspace) =>
  [credit(workspace.run) ?? [], workspace.run.config["sign-off"] ? signOff(workspace) : []].flat();

/** The first line of `text` is the subject, and any others are the body. */
export function commitMessage(workspace: Workspace, text: string): string {
  const { run } = workspace;
  const [first = "", ...rest] = withSafeReferences(run, text.trim()).split("\n");
  // No line ends at a no-break space, and `asLine` makes it a plain one again.
  const withWholeSpans = rest
    .join("\n")
    .replace(/`[^`\n]*`/g, (span) => (span.length < 60 ? span.replaceAll(" ", "\u00a0") : span));
  const body = (withWholeSpans.match(BODY_LINE) ?? []).slice(0, MOST_BODY_LINES);
  return paragraphs(asLine(first) || PLAIN_SUBJECT, body.map(asLine).join("\n"), trailersOf(workspace).join("\n"));
}

/** The agent's command, made to add the trailers as it commits. Adding them later would change the ids that it saw. */
export function withTrailers(workspace: Workspace, command: string): string {
  if (!/\bgit commit\b/.test(command)) return command;
  const options = trailersOf(workspace).map((trailer) => `--trailer ${shellQuote(trailer)}`);
  const inCheckout = `[ "$(command git rev-parse --show-toplevel 2>&1)" -ef ${shellQuote(workspace.run.job.workspace)} ]`;
  const extend = `set -- -c trailer.ifExists=addIfDifferent commit ${options.join(" ")} "\${@:2}"`;
  return `git() { if [ "$1" = commit ] && ${inCheckout}; then ${extend}; fi; command git "$@"; }; ${command}`;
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

/** `sign-off` holds for the agent's merges, picks and reverts too. `name` is its branch at `head`. */
export async function signOffAgentCommits(workspace: Workspace, tip: string, head: string, name: string) {
  if (!workspace.run.config["sign-off"]) return head;
  const ref = name === DETACHED ? "HEAD" : `refs/heads/${name}`;
  return (await workspace.script(SIGN_OFF, [tip, head, workspace.identity.email, signOff(workspace), ref])).trim();
}
