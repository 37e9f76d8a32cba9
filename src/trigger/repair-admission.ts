// Whether a CI failure gets a run. Nobody asked for it, so every doubt is a no.

import { earlierRunPosts, postsInOrder, type Thread } from "../github/thread.js";
import type { RunContext } from "../run/context.js";
import { checkSender, mentionIn, withWriters } from "./admission.js";
import { bareLogin } from "./event.js";
import { REPAIR_ID } from "./repair-event.js";
import { isInsider, type NotRun, skip } from "./task.js";

const MOST_IN_A_ROW = 3;

/** Returns why this head needs no repair any more. Two failures can race, so it is asked again once the comment is up. */
export function checkHead({ task, job, journal }: RunContext, thread: Thread): NotRun | undefined {
  if (!thread.pull?.open) return skip("The pull request is closed.");
  if (thread.pull.headSha !== task.subject?.headSha) return skip("A newer push superseded the commit that failed.");
  // A person who runs this job again wants another try.
  const tried = earlierRunPosts(thread, journal.key).some(
    ({ record }) =>
      record && record.asked === task.requestId && record.run !== job.runId && record.outcome !== "notice",
  );
  return tried ? skip("This commit has had its repair.") : undefined;
}

/** Returns why there is no repair. A refusal is for the thread to read. */
export async function checkRepair(run: RunContext, thread: Thread): Promise<NotRun | undefined> {
  const { config, task } = run;
  const { pull, opening } = thread;
  if (!pull || !opening || !task.subject || pull.fork) return skip("A fork's CI is not repaired.");
  const needless = checkHead(run, thread);
  if (needless) return needless;
  const { author: login, association, body, bot = false } = opening;
  if (!pull.own) {
    if (config["repair-ci"] === "own") return skip("The action did not open this pull request.");
    const unnamedBot = bot && !config["allowed-actors"].includes(bareLogin(login));
    // An association that may ask is not enough to spend money unasked.
    if (unnamedBot || (await checkSender(run, { login, bot }))) return skip(`${login} may not start the agent.`);
  }
  Object.assign(task.subject, { title: pull.title, body, author: login, association, bot });

  const known = await withWriters(run, thread);
  const posts = postsInOrder(thread);
  const spoke = posts.findLastIndex((post) => !post.own && !post.bot && isInsider(known, post));
  if (mentionIn(run, thread, posts[spoke])?.command === "stop") return skip("A person stopped the agent here.");
  const repairs = posts.slice(spoke + 1).filter(({ record }) => record?.asked?.startsWith(REPAIR_ID));
  if (repairs.length < MOST_IN_A_ROW) return undefined;
  const reason = `CI still fails after ${MOST_IN_A_ROW} repairs in a row, so there will be no more until a person comments here.`;
  return { status: repairs.some(({ record }) => record?.outcome === "notice") ? "skipped" : "refused", reason };
}
