// Decides each write. Every function returns the input as it may be sent, or throws `Refused`.

import { AUTHORSHIP } from "../../github/client.js";
import { log } from "../../lib/log.js";
import type { PlannedRun } from "../../run/context.js";
import { phrasePattern } from "../../trigger/words.js";
import {
  asPosted,
  commandsForRoute,
  isAgentText,
  MUTATIONS,
  mayApprove,
  NEVER,
  Refused,
  type WriteFields,
} from "./writes.js";

/** What the rules for `gh` need of the run. */
export interface GhGate {
  run: PlannedRun;
  /** Commits the work as it is now, and returns when it is on the remote. */
  checkpoint(): Promise<void>;
  /** Whether the allow-list has an entry that covers the command and spells out `word`. */
  grantsByName(command: string, word: string): boolean;
  onBlocked(command: string, entry: string): void;
}

const OTHER_REPOSITORY = "The agent may write only to the repository that this run is for.";

const IN_REPOSITORY = "repository { nameWithOwner }";
const SUBJECT = `query($id: ID!) { node(id: $id) {
  ... on Repository { nameWithOwner }
  ... on Issue { ${IN_REPOSITORY} }
  ... on PullRequest { url ${IN_REPOSITORY} }
  ... on IssueComment { url body ${AUTHORSHIP} }
} }`;

interface WriteSubject {
  nameWithOwner?: string;
  repository?: { nameWithOwner: string };
  url?: string;
  body?: string;
  viewerDidAuthor?: boolean;
}

export async function hasRef({ run: { github, job } }: GhGate, ref: string): Promise<boolean> {
  const query = `query($owner: String!, $repo: String!, $ref: String!) {
    repository(owner: $owner, name: $repo) { ref(qualifiedName: $ref) { name } }
  }`;
  const found = await github.graphql<{ repository: { ref: unknown } }>(query, {
    ...job.repo,
    ref,
  });
  return found.repository.ref !== null;
}

/** The commands among these that the allow-list names. There is at least one. */
function granted(gate: GhGate, commands: string[]): string[] {
  const named = commands.filter((command) => gate.grantsByName(`gh ${command}`, command.split(" ")[0] ?? ""));
  if (named.length > 0) return named;
  const command = `gh ${commands[0]}`;
  gate.onBlocked(command, `${command}( .*)?`);
  throw new Refused(`This write needs an allow-list entry that names it, such as \`${command}( .*)?\`.`);
}

async function checkSubject(gate: GhGate, commands: string[], id: unknown): Promise<void> {
  const { github, job } = gate.run;
  const { node } = await github.graphql<{ node: WriteSubject }>(SUBJECT, { id });
  const name = node.nameWithOwner ?? node.repository?.nameWithOwner;
  const page = (name ? `${job.serverUrl}/${name}/` : (node.url ?? "")).toLowerCase();
  if (!page.startsWith(`${job.repoUrl.toLowerCase()}/`)) throw new Refused(OTHER_REPOSITORY);
  // The action's own comments are by the same account, and hold the thread's memory.
  if (node.body !== undefined && !(node.viewerDidAuthor && isAgentText(node.body))) {
    throw new Refused("The agent may change only comments that it posted through gh.");
  }
  const onIssue = !node.nameWithOwner && !node.url?.startsWith("/pull/", job.repoUrl.length);
  const asIssueCommands = commands.map((command) => command.replace(/^pr /, "issue "));
  if (onIssue) granted(gate, asIssueCommands);
}

/** Publishing a release creates its tag if that is missing. */
async function checkRelease(gate: GhGate, path: string, input: WriteFields): Promise<void> {
  const { github, job } = gate.run;
  const release_id = Number(path.split("/")[2]);
  const before = release_id ? (await github.rest.repos.getRelease({ ...job.repo, release_id })).data : {};
  const { draft, tag_name: tag }: WriteFields = { ...before, ...input };
  if (draft === true || (await hasRef(gate, `refs/tags/${tag}`))) return;
  throw new Refused(`Publishing would create the tag ${tag}, and the agent cannot change refs. Make it a draft.`);
}

function checkFields({ run: { config, job } }: GhGate, commands: string[], input: WriteFields): WriteFields {
  const [command = ""] = commands;
  if (command === "pr review" && mayApprove(input)) throw new Refused(NEVER);
  // With auto-merge on, another base would be a merge into that branch.
  if (command !== "pr create" && (input.baseRefName ?? input.base)) throw new Refused(NEVER);
  if (input.state ?? input.stateInput) {
    throw new Refused("An edit cannot close or reopen. Use gh's `close` or `reopen`, which need their own entries.");
  }
  const inThread = /^(issue|pr) /.test(command);
  const whole = inThread && command.endsWith(" create") ? { ...input, body: input.body ?? "" } : input;
  const { title, body } = whole;
  // A title has no room for the marker.
  if (typeof body !== "string" && phrasePattern(config["trigger-phrase"], true).test(String(title))) {
    throw new Refused("This title could start another run. Leave the trigger phrase out of it.");
  }
  return asPosted(whole, inThread, job.serverUrl);
}

function checkLive({ run: { config } }: GhGate, commands: string[]): void {
  if (!config["dry-run"]) return;
  log.info(`[dry-run] Would let \`gh ${commands[0]}\` through.`);
  throw new Refused("This is a dry run, so nothing was sent.");
}

export async function passMutation(gate: GhGate, name: string, input: WriteFields): Promise<WriteFields> {
  const [subject, ...commands] = MUTATIONS.get(name) ?? [];
  if (!subject) throw new Refused(NEVER);
  const posted = checkFields(gate, commands, input);
  checkLive(gate, granted(gate, commands));
  await checkSubject(gate, commands, posted[subject]);
  return posted;
}

/** The part of a REST path below the run's repository. */
export function belowRepository({ run: { job } }: GhGate, path: string): string | undefined {
  const prefix = `/repos/${job.repository}/`.toLowerCase();
  return `${path}/`.toLowerCase().startsWith(prefix) ? path.slice(prefix.length - 1) : undefined;
}

export async function passRest(
  gate: GhGate,
  method: string,
  fullPath: string,
  input: WriteFields,
): Promise<WriteFields> {
  const path = belowRepository(gate, fullPath);
  if (path === undefined) throw new Refused(OTHER_REPOSITORY);
  const commands = commandsForRoute(method, path);
  if (!commands) throw new Refused(NEVER);
  const posted = checkFields(gate, commands, input);
  checkLive(gate, granted(gate, commands));
  const [, ofComment, id] = /^\/issues\/(comments\/)?(\d+)/.exec(path) ?? [];
  if (id) {
    const { github, job } = gate.run;
    const { data } = ofComment
      ? await github.rest.issues.getComment({ ...job.repo, comment_id: Number(id) })
      : await github.rest.issues.get({ ...job.repo, issue_number: Number(id) });
    await checkSubject(gate, commands, data.node_id);
  }
  if (method !== "DELETE" && /^\/releases(\/\d+)?$/.test(path)) await checkRelease(gate, path, posted);
  return posted;
}
