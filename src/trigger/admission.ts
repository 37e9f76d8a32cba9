import picomatch from "picomatch";
import type { Config } from "../config/config.js";
import { statusOf } from "../github/client.js";
import { isOwnText } from "../github/record.js";
import type { Post, Thread } from "../github/thread.js";
import { messageOf } from "../lib/errors.js";
import { code } from "../lib/markdown.js";
import type { RunContext } from "../run/context.js";
import { bareLogin, isActionCommitter, mentionAsk, OWN_DOING } from "./event.js";
import { isInsider, type NotRun, skip, type Task } from "./task.js";

const refuse = (reason: string): NotRun => ({ status: "refused", reason, notice: true });

async function hasWriteAccess({ github, job }: RunContext, username: string, attempts?: number): Promise<boolean> {
  const parameters = { ...job.repo, username, request: { attempts } };
  const { permission } = (await github.rest.repos.getCollaboratorPermissionLevel(parameters)).data;
  return permission === "admin" || permission === "write";
}

const MOST_LOOKUPS = 10;

/** GitHub shows a member whose membership is private as an outsider, so the latest such authors are looked up. */
export async function withWriters(run: RunContext, thread: Thread): Promise<Task> {
  const { task } = run;
  const open = thread.reviewThreads.filter(({ resolved }) => !resolved).flatMap(({ posts }) => posts);
  const posts = [...(thread.closes ?? []), ...thread.posts, ...open, ...(task.subject ? [task.subject] : [])];
  const unknown = posts.filter((post) => !isInsider(task, post) && !post.bot && post.author !== "ghost");
  const logins = [...new Set(unknown.map(({ author }) => author).reverse())].slice(0, MOST_LOOKUPS);
  const access = await Promise.all(logins.map((login) => hasWriteAccess(run, login, 1).catch(() => false)));
  return { ...task, writers: logins.filter((_, index) => access[index]) };
}

/** Returns why the sender may not ask, or nothing if they may. A failed look-up is a no. */
export async function checkSender(run: RunContext, actor = run.task.actor): Promise<NotRun | undefined> {
  const { config } = run;
  if (!actor || config["allowed-actors"].includes(bareLogin(actor.login))) return undefined;
  if (config["allowed-associations"].includes(actor.association ?? "")) return undefined;
  try {
    if (await hasWriteAccess(run, actor.login)) return undefined;
    return refuse(
      "Only people with write access can start the agent. A maintainer can ask for you, or add you to `allowed-actors`.",
    );
  } catch (error) {
    if (statusOf(error) === 404) return skip(`${actor.login} is not a person.`);
    return refuse(
      `Write access could not be checked (${code(messageOf(error))}). Check \`github-token\`, then ask again.`,
    );
  }
}

/** Returns why this pull request gets no run, or nothing if it does. */
export function checkPull(task: Task, { pull, labels, posts }: Thread, config: Config): NotRun | undefined {
  const label = config["fork-label"];
  if (pull?.fork && label && !labels.some((name) => name.toLowerCase() === label.toLowerCase())) {
    return refuse(`A pull request from a fork needs the ${code(label)} label before the agent reads it.`);
  }
  if (task.subject?.pushed && isActionCommitter(pull?.headCommitter, config)) return OWN_DOING;
  if (task.kind !== "automatic" || !pull) return undefined;
  if (pull.headSha !== task.subject?.headSha) return skip("A newer push superseded this one.");
  if (posts.some((post) => post.record?.reviewed === pull.headSha && !post.record.unread))
    return skip("This commit has been reviewed already.");
  return undefined;
}

export function isModelAllowed(model: string, config: Config): boolean {
  if (config["allowed-models"].length === 0) return true;
  // In a model's name a slash is an ordinary character.
  return picomatch.isMatch(model, config["allowed-models"], { bash: true, dot: true });
}

/** The task that a comment's own event holds, read from the thread. Its sender is still to be checked. */
export function mentionIn({ task, config }: RunContext, thread: Thread, post?: Post): Task | undefined {
  // The event has the first text, and an edit may be someone else's.
  if (!post || post.editedAt || isOwnText(post.body)) return undefined;
  if (post.bot && !config["allowed-actors"].includes(bareLogin(post.author))) return undefined;
  const ask = mentionAsk([post.body], [], thread.pull !== undefined, config);
  if ("status" in ask) return undefined;
  const around = thread.reviewThreads.find(({ posts }) => posts.includes(post));
  return {
    ...ask,
    requestId: String(post.id),
    actor: { login: post.author, bot: Boolean(post.bot), association: post.association },
    subject: task.subject,
    source: { type: post.type, id: post.id, number: post.number },
    line: around && { path: around.path, line: around.line, hunk: around.hunk ?? "", rootId: around.rootId },
    askedAt: post.createdAt,
  };
}
