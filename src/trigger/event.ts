import type { Config } from "../config/config.js";
import { isOwnText } from "../github/record.js";
import { ActionError } from "../lib/errors.js";
import type { NotRun, Task } from "./task.js";
import { intentOf, modelAskedFor, phrasePattern, unquoteModel } from "./words.js";

interface Written {
  id: number;
  body?: string | null;
  user?: { login: string } | null;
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

/** The parts of a webhook payload that we read. */
export interface EventPayload {
  action?: string;
  ref?: string;
  release?: { tag_name: string };
  sender?: { login: string; type?: string };
  repository?: { full_name?: string; default_branch?: string };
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

const skip = (reason: string, notice?: boolean): NotRun => ({ status: "skipped", reason, notice });

/** One line of words and punctuation, which holds no Markdown. */
const PLAIN = /^[\p{L}@/][\p{L}\p{N} .,;:!?@/'"()#-]*$/u;

// Most events hold no mention, or a plain one, and need not wait for a Markdown parser.
const readProse = async (text: string) =>
  PLAIN.test(text) ? text : (await import("../lib/prose.js")).proseOf(unquoteModel(text));

export const bareLogin = (login: string) => login.replace(/\[bot\]$/, "").toLowerCase();

type Ask = Pick<Task, "kind" | "intent" | "text" | "model">;

async function directAsk(text: string, onPull: boolean): Promise<Ask> {
  const prose = await readProse(text);
  return { kind: "direct", intent: onPull ? intentOf(prose) : "change", text, model: modelAskedFor(prose) };
}

async function mentionAsk(texts: string[], earlier: string[], onPull: boolean, config: Config): Promise<Ask | NotRun> {
  const phrase = config["trigger-phrase"];
  const pattern = phrasePattern(phrase, config["trigger-ignore-case"]);
  const [firstWord = ""] = phrase.toLowerCase().split(/\s/);
  const missing = `The text does not mention ${phrase}.`;
  if (!texts.some((text) => text.toLowerCase().includes(firstWord))) return skip(missing);

  const proseIn = async (parts: string[]) => (await Promise.all(parts.map(readProse))).join("\n");
  const prose = await proseIn(texts);
  const mention = pattern.exec(prose);
  if (!mention) {
    const [typed] = phrasePattern(phrase, true).exec(prose) ?? [];
    if (!typed) return skip(missing);
    return skip(`${typed} differs from ${phrase} only in case. Set trigger-ignore-case: true to accept it.`, true);
  }
  if (pattern.test(await proseIn(earlier))) return skip(`${phrase} was there before this edit.`);
  const intent = onPull ? intentOf(prose, mention) : "change";
  return { kind: "mention", intent, text: texts.join("\n\n"), model: modelAskedFor(prose) };
}

async function threadAsk(
  name: string,
  payload: EventPayload,
  item: IssueOrPull,
  config: Config,
): Promise<Ask | NotRun> {
  const { action = "", changes } = payload;
  const onPull = Boolean(payload.pull_request ?? item.pull_request);
  const written = payload.comment ?? payload.review;
  const body = (written ?? item).body ?? "";
  if (written && isOwnText(body)) return skip("The action wrote this text.");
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
  if (isOwnText(body)) return skip("The action wrote this text.");
  const oldBody = changes?.body ? (changes.body.from ?? "") : body;
  const [texts, earlier] = written
    ? [[body], [oldBody]]
    : [
        [item.title, body],
        [changes?.title?.from ?? item.title, oldBody],
      ];
  return mentionAsk(texts, action === "edited" ? earlier : [], onPull, config);
}

function placeOf(name: string, payload: EventPayload, item: IssueOrPull): Omit<Task, keyof Ask> {
  const { sender, comment } = payload;
  const written = comment ?? payload.review ?? item;
  const login = sender?.login ?? "ghost";
  return {
    // The association describes the author, and an edit or a label may come from someone else.
    actor: {
      login,
      bot: sender?.type === "Bot",
      association: written.user?.login === login ? written.author_association : undefined,
    },
    subject: {
      number: item.number,
      isPull: Boolean(payload.pull_request ?? item.pull_request),
      title: item.title,
      body: item.body ?? "",
      author: item.user?.login ?? "ghost",
      association: item.author_association ?? "NONE",
      headSha: item.head?.sha,
    },
    source: { type: SOURCES[name as keyof typeof SOURCES] ?? "issue", id: written.id },
    line: comment?.path
      ? {
          path: comment.path,
          line: comment.line ?? undefined,
          hunk: comment.diff_hunk ?? "",
          rootId: comment.in_reply_to_id ?? comment.id,
        }
      : undefined,
    askedAt: written.updated_at ?? written.submitted_at ?? undefined,
    replyTo: item.number,
  };
}

/** Decides what an event asks for, without any API call. */
export async function readTask(name: string, payload: EventPayload, config: Config): Promise<Task | NotRun> {
  if (name === "pull_request_target") {
    throw new ActionError(
      "pull_request_target would put the repository's secrets beside a stranger's code, so the action never runs on it.",
      "Use pull_request, and mention the agent in a comment on a fork's pull request.",
    );
  }
  const defaultBranch = payload.repository?.default_branch;
  const item = payload.pull_request ?? payload.issue;
  if (!item) {
    const task = config["direct-prompt"] || config["custom-instructions"];
    const ref = payload.ref ?? payload.release?.tag_name;
    const occasion = `a ${name} event${ref ? ` on ${ref}` : ""}`;
    if (task) return { ...(await directAsk(task, false)), replyTo: config["target-issue"], defaultBranch, occasion };
    throw new ActionError(
      `A ${name} event has no issue or pull request, so there is no task.`,
      "Set `direct-prompt` or `custom-instructions`.",
    );
  }
  const ask = await threadAsk(name, payload, item, config);
  if ("status" in ask) return ask;
  // Reviews and line comments come with the pull request's head, and GitHub treats them as it does pushes to it.
  if (item.head && item.head.repo?.full_name !== payload.repository?.full_name) {
    return skip(`A fork's ${name} event has no secrets. Mention the agent in the conversation instead.`, true);
  }
  const place = placeOf(name, payload, item);
  if (place.actor?.bot && !config["allowed-actors"].includes(bareLogin(place.actor.login))) {
    return skip(`${place.actor.login} is a bot that allowed-actors does not name.`);
  }
  return { ...ask, ...place, defaultBranch };
}
