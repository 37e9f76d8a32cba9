import { readFileSync } from "node:fs";
import { outsideGit } from "../edges/repository.js";
import type { World } from "../edges/world.js";

type Side = { ref?: string; sha?: string };
type Item = { title?: string; head?: Side; base?: Side };

/**
 * The reply to the thread query when GitHub cannot give one: no comments and no branches. A pull request is the
 * event's, with the checkout's last commit in place of any commit that the checkout lacks.
 */
export async function standInThread({ job, folders }: World, pullNumber?: number): Promise<object> {
  if (!pullNumber) return { repository: {} };
  const event: Record<string, Item> = JSON.parse(readFileSync(job.env.GITHUB_EVENT_PATH ?? "", "utf8"));
  const { title = "", head, base } = event.pull_request ?? event.issue ?? {};
  const git = outsideGit(job, folders, "");
  const commit = async (name = "") =>
    (await git.attempt(["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`])).stdout.trim();
  const last = await commit("HEAD");
  const item = {
    id: "dry-run",
    number: pullNumber,
    url: `${job.repoUrl}/pull/${pullNumber}`,
    title,
    state: "OPEN",
    headRepository: { nameWithOwner: `${job.owner}/${job.repo}` },
    headRefName: head?.ref ?? `pull-${pullNumber}`,
    headRefOid: (await commit(head?.sha)) || last,
    baseRefName: base?.ref ?? "main",
    baseRefOid: (await commit(base?.sha)) || (await commit("HEAD^")) || last,
  };
  return { repository: { item } };
}
