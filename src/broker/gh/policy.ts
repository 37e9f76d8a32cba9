// Decides each write. Every function returns the input as it may be sent, or throws `Refused`.

import { noteBlocked } from "../../agent/state.js";
import { log } from "../../lib/log.js";
import type { Session } from "../../run/context.js";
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

const OTHER_REPOSITORY = "The agent may write only to the repository that this run is for.";

const IN_REPOSITORY = "repository { nameWithOwner }";
const SUBJECT = `query($id: ID!) { node(id: $id) {
  ... on Repository { nameWithOwner }
  ... on Issue { ${IN_REPOSITORY} }
  ... on PullRequest { url ${IN_REPOSITORY} }
  ... on IssueComment { url body viewerDidAuthor }
} }`;

interface WriteSubject {
  nameWithOwner?: string;
  repository?: { nameWithOwner: string };
  url?: string;
  body?: string;
  viewerDidAuthor?: boolean;
}

export async function hasRef({ github, job }: Session, ref: string): Promise<boolean> {
  const query = `query($owner: String!, $repo: String!, $ref: String!) {
    repository(owner: $owner, name: $repo) { ref(qualifiedName: $ref) { name } }
  }`;
  const found = await github.graphql<{ repository: { ref: unknown } }>(query, {
    owner: job.owner,
    repo: job.repo,
    ref,
  });
  return found.repository.ref !== null;
}

/** The commands among these that the allow-list names. There is at least one. */
function granted(workplace: Session, commands: string[]): string[] {
  const named = commands.filter((command) => workplace.grantsByName(`gh ${command}`, command.split(" ")[0] ?? ""));
  if (named.length > 0) return named;
  const command = `gh ${commands[0]}`;
  noteBlocked(workplace.journal.state.agent, command, `${command}( .*)?`);
  throw new Refused(`This write needs an allow-list entry that names it, such as \`${command}( .*)?\`.`);
}

async function checkSubject(workplace: Session, commands: string[], id: unknown): Promise<void> {
  const { github, job } = workplace;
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
  if (onIssue) granted(workplace, asIssueCommands);
}

/** Publishing a release creates its tag if that is missing. */
async function checkRelease(workplace: Session, path: string, input: WriteFields): Promise<void> {
  const before =
    path === "/releases" ? {} : await workplace.github.rest<WriteFields>(`GET /repos/{owner}/{repo}${path}`);
  const { draft, tag_name: tag } = { ...before, ...input };
  if (draft === true || (await hasRef(workplace, `refs/tags/${tag}`))) return;
  throw new Refused(`Publishing would create the tag ${tag}, and the agent cannot change refs. Make it a draft.`);
}

function checkFields({ config }: Session, commands: string[], input: WriteFields): WriteFields {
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
  if (typeof body !== "string" && String(title).toLowerCase().includes(config["trigger-phrase"].toLowerCase())) {
    throw new Refused("This title could start another run. Leave the trigger phrase out of it.");
  }
  return asPosted(whole, inThread);
}

function checkLive({ config }: Session, commands: string[]): void {
  if (!config["dry-run"]) return;
  log.info(`[dry-run] Would let \`gh ${commands[0]}\` through.`);
  throw new Refused("This is a dry run, so nothing was sent.");
}

export async function passMutation(workplace: Session, name: string, input: WriteFields): Promise<WriteFields> {
  const [subject, ...commands] = MUTATIONS.get(name) ?? [];
  if (!subject) throw new Refused(NEVER);
  const posted = checkFields(workplace, commands, input);
  checkLive(workplace, granted(workplace, commands));
  await checkSubject(workplace, commands, posted[subject]);
  return posted;
}

/** The part of a REST path below the run's repository. */
export function belowRepository({ job }: Session, path: string): string | undefined {
  const prefix = `/repos/${job.owner}/${job.repo}/`.toLowerCase();
  return `${path}/`.toLowerCase().startsWith(prefix) ? path.slice(prefix.length - 1) : undefined;
}

export async function passRest(
  workplace: Session,
  method: string,
  fullPath: string,
  input: WriteFields,
): Promise<WriteFields> {
  const path = belowRepository(workplace, fullPath);
  if (path === undefined) throw new Refused(OTHER_REPOSITORY);
  const commands = commandsForRoute(method, path);
  if (!commands) throw new Refused(NEVER);
  const posted = checkFields(workplace, commands, input);
  checkLive(workplace, granted(workplace, commands));
  const [subject] = /^\/issues\/(comments\/)?\d+/.exec(path) ?? [];
  if (subject) {
    const found = await workplace.github.rest<WriteFields>(`GET /repos/{owner}/{repo}${subject}`);
    await checkSubject(workplace, commands, found.node_id);
  }
  if (method !== "DELETE" && /^\/releases(\/\d+)?$/.test(path)) await checkRelease(workplace, path, posted);
  return posted;
}
