import type { Run } from "../edges/feature.js";
import { statusOf } from "../edges/github.js";
import type { Post, Thread } from "../values/thread.js";
import { commentRoute } from "./comment.js";

/** No job's token lasts longer. */
const DAY_MS = 86_400_000;

export async function isOver({ github, job }: Run, { record, createdAt }: Post): Promise<boolean> {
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

/** Removes the cooking comments of runs whose runner vanished. */
export async function removeStaleComments(run: Run, { posts, reviewThreads }: Thread): Promise<void> {
  const onLines = reviewThreads.flatMap((thread) => thread.posts);
  for (const post of [...posts, ...onLines].filter(({ record }) => record?.outcome === "cooking").slice(-5)) {
    if (!(await isOver(run, post))) continue;
    await run.github.rest(`DELETE ${commentRoute(onLines.includes(post))}`, { comment_id: post.id }, { attempts: 1 });
  }
}
