// Work that an earlier run left beside the branch that this one starts from. The next request can carry on from it.

import type { AgentExtras } from "../agent/session.js";
import { wipBranch } from "../delivery/checkpoints.js";
import { fetchRefs, isAncestor, remoteTip } from "../git/remote.js";
import { allPosts } from "../github/thread.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { code, urlPath } from "../lib/markdown.js";
import { staleComments } from "../report/comment.js";
import type { Feature, Session } from "./context.js";
import { addNote } from "./journal.js";

/** The last edits of runs whose runner vanished. The comment links them, as their own comments are about to go. */
async function savedWip(workplace: Session): Promise<string | undefined> {
  const { thread, hostGit: outside, job, journal } = workplace;
  let latest: string | undefined;
  for (const { record } of await staleComments(workplace, thread)) {
    const branch = wipBranch(record?.run ?? "");
    const commit = await remoteTip(outside, job, branch);
    if (!commit) continue;
    const link = `[${code(branch)}](${job.repoUrl}/tree/${urlPath(branch)})`;
    addNote(
      journal,
      `An earlier run was cut off. Its last edits are on ${link}. Delete that branch when it has served.`,
    );
    latest = commit;
  }
  return latest;
}

/** Unfinished work for a person's pull request, or work that could not go to its own branch. */
async function setAside({ thread, plan, hostGit: outside, job }: Session): Promise<string | undefined> {
  const { branch, outcome } = allPosts(thread).findLast(({ record }) => record?.branch)?.record ?? {};
  const waiting = plan.route !== "none" && outcome !== "success" && branch !== plan.branch;
  return waiting && branch?.startsWith("infer/") ? remoteTip(outside, job, branch) : undefined;
}

/** The agent decides whether to take the edits, since the request may be a question. The branch stays either way. */
async function offerEarlierWork(workplace: Session): Promise<AgentExtras> {
  const { plan, hostGit: outside, job } = workplace;
  const commit = (await savedWip(workplace)) ?? (await setAside(workplace));
  if (!commit || plan.route === "none") return {};
  await fetchRefs(outside, job, ["--no-tags"], [commit]);
  if (await isAncestor(outside, commit, plan.start)) return {};
  return {
    prompt: `An earlier run on this thread did not finish. To carry on with its work, first get its edits: \`git merge --squash ${commit}\`.`,
  };
}

export const feature: Feature = {
  start: (workplace) =>
    offerEarlierWork(workplace).catch((error) => {
      log.info(`An earlier run's work could not be looked for: ${messageOf(error)}`);
      return {};
    }),
};
