import type { Run } from "../edges/feature.js";
import { statusOf } from "../edges/github.js";
import { allPosts, type Post, type Thread } from "../values/thread.js";
import { commentRoute } from "./comment.js";

/** No job's token lasts longer. */
const DAY_MS = 86_400_000;

async function isOver({ github, job }: Run, { record, createdAt }: Post): Promise<boolean> {
  if (record?.run === job.runId) return Number(record.attempt) < Number(job.runAttempt);
  try {
    const route = "GET /repos/{owner}/{repo}/actions/runs/{run_id}";
    const run = await github.rest<{ status: string }>(route, { run_id: Number(record?.run) }, { attempts: 1 });
    return run.status === "completed";
  } catch (error) {
    // Without `actions: read`, only age can tell.
    return statusOf(error) === 404 || Date.now() - Date.parse(createdAt) > DAY_MS;
  }
}

/** The cooking comments of runs whose runner vanished. */
export async function staleComments(run: Run, thread: Thread): Promise<Post[]> {
  const cooking = allPosts(thread).filter(({ record }) => record?.outcome === "cooking");
  const stale = [];
  for (const post of cooking.slice(-5)) if (await isOver(run, post)) stale.push(post);
  return stale;
}

export async function removeStaleComments(run: Run, thread: Thread): Promise<void> {
  for (const post of await staleComments(run, thread)) {
    const route = `DELETE ${commentRoute(!thread.posts.includes(post))}`;
    await run.github.rest(route, { comment_id: post.id }, { attempts: 1 });
  }
}
