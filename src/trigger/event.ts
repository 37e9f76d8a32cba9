import type { Config } from "../config/config.js";
import { IMAGE_BRANCH, isActionsBranch } from "../github/branch-names.js";
import { isOwnText } from "../github/record.js";
import { ActionError } from "../lib/errors.js";
import { proseOf } from "../lib/prose.js";
import { repairTask, type WorkflowRun } from "./repair-event.js";
import { type Actor, type NotRun, skip, type Task } from "./task.js";
import { commandOf, intentOf, isOnlyThanks, modelAskedFor, phrasePattern, unquoteModel } from "./words.js";

interface Written {
  id: number;
  body?: string | null;
  user?: { login: string; type?: string } | null;
  author_association?: string;
  updated_at?: string;
  submitted_at?: string | null;
}

interface IssueOrPull extends Written {
  number: number;
  title: string;
  draft?: boolean;
  pull_request?: object;
  head?: { sha: string; repo?: { full_name: string } | null };
}

type Commit = { committer?: { name: string } } | null;

/** The parts of a webhook payload that we read. */
export interface EventPayload {
  action?: string;
  ref?: string;
  head_commit?: Commit;
  workflow_run?: WorkflowRun & { head_branch?: string; head_commit?: Commit };
  release?: { tag_name: string; body?: string | null };
  discussion?: Written;
  sender?: { login: string; id?: number; type?: string };
  repository?: { id?: number; full_name?: string; default_branch?: string };
  issue?: IssueOrPull;
  pull_request?: IssueOrPull;
  comment?: Written & { path?: string; line?: number | null; diff_hunk?: string; in_reply_to_id?: number };
  review?: Written;
  label?: { name: string };
  assignee?: { login: string } | null;
  changes?: { title?: { from: string }; body?: { from: string | null } };
}

const SOURCES = {
  issue_comment: "comment",
  pull_request_review_comment: "review-comment",
  pull_request_review: "review",
} as const;

const REVIEWED_ACTIONS = ["opened", "synchronize", "reopened", "ready_for_review"];
const WRITING_ACTIONS = ["opened", "created", "submitted", "edited"];

/** Nobody without write access can cause these, so their sender is not checked. Any other event's is. */
const WRITERS_EVENTS = [
  ...["schedule", "workflow_dispatch", "repository_dispatch", "push", "create", "delete", "release", "merge_group"],
  ...["deployment", "deployment_status", "status", "label", "milestone", "page_build", "public", "registry_package"],
  "branch_protection_rule",
];

/** What the action itself does to an issue or pull request that it opened. */
const OWN_ACTIONS = ["opened", "edited", "closed", "ready_for_review", "converted_to_draft"];

/** With a personal or an App's token, the action's writes cause events. Each would start the next run, without end. */
export const OWN_DOING = skip("The action itself caused this event.");

/** Until the action has logged in as its App, it does not know the App's name, and any bot may be it. */
export function isActionCommitter(name: string | undefined, config: Config): boolean {
  const slug = config["github-app-slug"];
  if (!slug && config["github-app-client-id"]) return Boolean(name?.endsWith("[bot]"));
  return name === "github-actions[bot]" || name === `${slug}[bot]`;
}

const readProse = (text: string) => proseOf(unquoteModel(text));

export const bareLogin = (login: string) => login.replace(/\[bot\]$/, "").toLowerCase();

type Ask = Pick<Task, "kind" | "intent" | "command" | "text" | "model">;

function directAsk(text: string, onPull: boolean): Ask {
  const prose = readProse(text);
  // The other commands are about a thread's conversation.
  const command = commandOf(prose.replace(/^\s*@\S+/, "")) === "doctor" ? "doctor" : undefined;
  return { kind: "direct", intent: intentOf(prose, onPull), command, text, model: modelAskedFor(prose) };
}

export function mentionAsk(texts: string[], earlier: string[], onPull: boolean, config: Config): Ask | NotRun {
  const phrase = config["trigger-phrase"];
  const pattern = phrasePattern(phrase, config["trigger-ignore-case"]);
  const [firstWord = ""] = phrase.toLowerCase().split(/\s/);
  const missing = `The text does not mention ${phrase}.`;
  if (!texts.some((text) => text.toLowerCase().includes(firstWord))) return skip(missing);

  const proseIn = (parts: string[]) => parts.map(readProse).join("\n");
  const prose = proseIn(texts);
  const mention = pattern.exec(prose);
  if (!mention) {
    const [typed] = phrasePattern(phrase, true).exec(prose) ?? [];
    if (!typed) return skip(missing);
    return skip(`${typed} differs from ${phrase} only in case. Set trigger-ignore-case: true to accept it.`, true);
  }
  if (pattern.test(proseIn(earlier))) return skip(`${phrase} was there before this edit.`);
  if (isOnlyThanks(prose, mention)) return skip("The text says thanks, and asks for nothing.");
  const [intent, command] = [intentOf(prose, onPull, mention), commandOf(prose, mention)];
  return { kind: "mention", intent, command, text: texts.join("\n\n"), model: modelAskedFor(prose) };
}

function threadAsk(name: string, payload: EventPayload, item: IssueOrPull, config: Config): Ask | NotRun {
  const { action = "", changes } = payload;
  const onPull = Boolean(payload.pull_request ?? item.pull_request);
  const written = payload.comment ?? payload.review;
  const body = (written ?? item).body ?? "";
  const byItsAuthor = OWN_ACTIONS.includes(action) && payload.sender?.login === item.user?.login;
  if (isOwnText(body) && (written || byItsAuthor)) return OWN_DOING;
  if (config["direct-prompt"]) return directAsk(config["direct-prompt"], onPull);

  if (action === "labeled" || action === "assigned") {
    const [input, given] =
      action === "labeled"
        ? (["trigger-label", payload.label?.name.toLowerCase()] as const)
        : (["trigger-assignee", bareLogin(payload.assignee?.login ?? "")] as const);
    if (!given || given !== config[input].toLowerCase()) return skip(`This event does not match ${input}.`);
    return { kind: "assignment", intent: "change", text: `${item.title}\n\n${body}` };
  }
  if (name === "pull_request" && REVIEWED_ACTIONS.includes(action)) {
    if (!config["review-on-open"]) return skip("review-on-open is false.");
    if (item.draft) return skip("The pull request is a draft.");
    return { kind: "automatic", intent: "review", text: "Review this pull request." };
  }
  if (!(name === "issues" || name in SOURCES) || !WRITING_ACTIONS.includes(action)) {
    return skip(`A ${name} event of type ${action} starts no run.`);
  }
  if (isOwnText(body)) return OWN_DOING;
  const oldBody = changes?.body ? (changes.body.from ?? "") : body;
  const [texts, earlier] = written
    ? [[body], [oldBody]]
    : [
        [item.title, body],
        [changes?.title?.from ?? item.title, oldBody],
      ];
  return mentionAsk(texts, action === "edited" ? earlier : [], onPull, config);
}

function senderOf({ sender, comment, review, issue, pull_request, discussion }: EventPayload): Actor {
  const written = comment ?? review ?? pull_request ?? issue ?? discussion;
  const login = sender?.login ?? "ghost";
  // The association describes the author, and an edit or a label may come from someone else.
  const association = written?.user?.login === login ? written.author_association : undefined;
  return { login, id: sender?.id, bot: sender?.type === "Bot", association };
}

function placeOf(name: string, payload: EventPayload, item: IssueOrPull): Omit<Task, keyof Ask> {
  const { comment } = payload;
  const { number } = item;
  const written = comment ?? payload.review ?? item;
  const line = comment?.path
    ? {
        path: comment.path,
        line: comment.line ?? undefined,
        hunk: comment.diff_hunk ?? "",
        rootId: comment.in_reply_to_id ?? comment.id,
      }
    : undefined;
  return {
    subject: {
      number,
      isPull: Boolean(payload.pull_request ?? item.pull_request),
      title: item.title,
      body: item.body ?? "",
      author: item.user?.login ?? "ghost",
      association: item.author_association ?? "NONE",
      bot: item.user?.type === "Bot",
      headSha: item.head?.sha,
      pushed: payload.action === "synchronize",
    },
    requestId: payload.action === "edited" ? `${written.id}@${written.updated_at}` : String(written.id),
    source: { type: SOURCES[name as keyof typeof SOURCES] ?? "issue", id: written.id, number },
    line,
    askedAt: written.updated_at ?? written.submitted_at ?? undefined,
    replyTo: line ? { type: "line", number, rootId: line.rootId } : { type: "conversation", number },
  };
}

function threadTask(name: string, payload: EventPayload, item: IssueOrPull, config: Config): Task | NotRun {
  const ask = threadAsk(name, payload, item, config);
  if ("status" in ask) return ask;
  // Reviews and line comments come with the pull request's head, and GitHub treats them as it does pushes to it.
  if (item.head && item.head.repo?.full_name !== payload.repository?.full_name) {
    return skip(`A fork's ${name} event has no secrets. Mention the agent in the conversation instead.`, true);
  }
  return { ...ask, ...placeOf(name, payload, item) };
}

/** Whether the event comes of a push or a release of the action's. It never pushes to the default branch. */
function followsOwnWrite(name: string, payload: EventPayload, config: Config): boolean {
  if (isOwnText(payload.release?.body ?? "")) return true;
  if (!["push", "create", "delete", "workflow_run"].includes(name)) return false;
  const { head_branch = payload.ref, head_commit = payload.head_commit } = payload.workflow_run ?? {};
  const branch = head_branch?.replace("refs/heads/", "") ?? "";
  if (branch === payload.repository?.default_branch || branch.startsWith("refs/tags/")) return false;
  if (head_commit) return isActionCommitter(head_commit.committer?.name, config);
  return branch === IMAGE_BRANCH || isActionsBranch(branch, config["branch-prefix"]);
}

function threadlessTask(name: string, payload: EventPayload, config: Config): Task | NotRun {
  // A merge queue runs every required workflow, and `custom-instructions` were not written as a task for it.
  if (name === "merge_group" && !config["direct-prompt"]) return skip("A merge_group event needs direct-prompt.");
  if (followsOwnWrite(name, payload, config)) return OWN_DOING;
  const text = config["direct-prompt"] || config["custom-instructions"];
  if (!text) {
    throw new ActionError(
      `A ${name} event has no issue or pull request, so there is no task.`,
      "Set `direct-prompt` or `custom-instructions`.",
    );
  }
  const ref = payload.ref ?? payload.release?.tag_name;
  const number = config["target-issue"];
  return {
    ...directAsk(text, false),
    replyTo: number ? { type: "conversation", number } : undefined,
    occasion: `a ${name} event${ref ? ` on ${ref}` : ""}`,
  };
}

/** Decides what an event asks for, without any API call. */
export function readTask(name: string, payload: EventPayload, config: Config): Task | NotRun {
  if (name === "pull_request_target") {
    throw new ActionError(
      "pull_request_target would put the repository's secrets beside a stranger's code, so the action never runs on it.",
      "Use pull_request, and mention the agent in a comment on a fork's pull request.",
    );
  }
  if (payload.workflow_run && config["repair-ci"] !== "off") return repairTask(payload, config);
  const item = payload.pull_request ?? payload.issue;
  const task = item ? threadTask(name, payload, item, config) : threadlessTask(name, payload, config);
  if ("status" in task) return task;
  const actor = WRITERS_EVENTS.includes(name) ? undefined : senderOf(payload);
  if (actor?.bot && !config["allowed-actors"].includes(bareLogin(actor.login))) {
    return skip(`${actor.login} is a bot that allowed-actors does not name.`);
  }
  return { ...task, actor, defaultBranch: payload.repository?.default_branch };
}
