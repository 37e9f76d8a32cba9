// A run whose runner vanished has left a cooking comment and maybe a wip branch. The next request can carry on from it.
import { wipBranch } from "./delivery/checkpoints.js";
import type { Feature, Workplace } from "./edges/feature.js";
import { log } from "./edges/log.js";
import { fetchRefs, remoteTip } from "./edges/repository.js";
import { isOver } from "./report/stale.js";
import { code, urlPath } from "./text/markdown.js";
import type { Addition } from "./values/addition.js";
import { messageOf } from "./values/error.js";
import { addNote } from "./values/journal.js";

/** The agent decides whether to take the edits, since the request may be a question. The branch stays either way. */
async function offerWip(workplace: Workplace): Promise<Addition> {
  const { thread, plan, outside, job, journal } = workplace;
  const posts = [...thread.posts, ...thread.reviewThreads.flatMap(({ posts }) => posts)];
  const post = posts.findLast(({ record }) => record?.outcome === "cooking" && record.key !== journal.state.key);
  if (!post?.record || plan.route === "none" || !(await isOver(workplace, post))) return {};
  const branch = wipBranch(post.record.run);
  const commit = await remoteTip(outside, job, branch);
  if (!commit) return {};
  const link = `[${code(branch)}](${job.repoUrl}/tree/${urlPath(branch)})`;
  addNote(
    journal,
    `An earlier run was cut off. Its last edits are on ${link}, which you can delete when it has served.`,
  );
  await fetchRefs(outside, job, ["--no-tags"], [commit]);
  return {
    prompt: `An earlier run on this thread was cut off. To carry on with its work, first get its last edits: \`git merge --squash ${commit}\`.`,
  };
}

export const feature: Feature = {
  start: (workplace) =>
    offerWip(workplace).catch((error) => {
      log.info(`An earlier run's work could not be looked for: ${messageOf(error)}`);
      return {};
    }),
};
