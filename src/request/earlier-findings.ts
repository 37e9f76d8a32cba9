import { readInlineComment } from "../text/findings.js";
import type { RunRecord } from "../values/record.js";
import type { EarlierFinding } from "../values/run.js";
import type { Thread } from "../values/thread.js";

/** What the action's earlier reviews found: in its review threads, and in the records of its comments. */
export function earlierFindings(thread: Thread): EarlierFinding[] {
  const inThreads = thread.reviewThreads.flatMap(({ id, resolved, path, line, posts: [first] }) => {
    const finding = first?.own && readInlineComment(first.body);
    return finding ? [{ ...finding, path, line, threadId: id, resolved }] : [];
  });
  const listed = lastReview(thread)?.findings ?? [];
  return [...inThreads, ...listed.map((finding) => ({ ...finding, resolved: false }))].map((finding, index) => ({
    ...finding,
    id: `F${index + 1}`,
  }));
}

/** The record of the latest review. A shared comment is older than its last edit. */
export function lastReview({ posts }: Thread): RunRecord | undefined {
  const latestFirst = posts.toSorted((a, b) => (b.editedAt ?? b.createdAt).localeCompare(a.editedAt ?? a.createdAt));
  return latestFirst.find((post) => /^[0-9a-f]{40,64}$/.test(post.record?.reviewed ?? ""))?.record;
}
