import { readFileSync } from "node:fs";
import type { Job } from "../config/job.js";
import { createHostGit, type Git, identityEnv } from "../git/git.js";
import type { Folders } from "../sandbox/folders.js";

type PullSide = { ref?: string; sha?: string };
type EventItem = { title?: string; head?: PullSide; base?: PullSide };

const commitNamed = async (git: Git, name = "") =>
  (await git.attempt(["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`])).stdout.trim();

/** An automatic review needs the very head that its event names. Where that cannot be had, the checkout poses as it. */
async function provideHead(git: Git, repoUrl: string, sha: string): Promise<void> {
  if (await commitNamed(git, sha)) return;
  if ((await git.attempt(["fetch", "--quiet", "--end-of-options", repoUrl, sha])).code === 0) return;
  const env = identityEnv({ name: "dry-run", email: "dry-run@localhost" });
  const posing = await git(["commit-tree", "-m", "Dry run", "-p", "HEAD", "HEAD^{tree}"], { env });
  await git.attempt(["update-ref", `refs/replace/${sha}`, posing]);
}

/** The reply to the thread query when GitHub cannot give one: no comments, no branches, and the event's pull request. */
export async function standInThread(job: Job, folders: Folders, pullNumber?: number): Promise<object> {
  if (!pullNumber) return { repository: {} };
  const event: Record<string, EventItem> = JSON.parse(readFileSync(job.env.GITHUB_EVENT_PATH ?? "", "utf8"));
  const { title = "", head, base } = event.pull_request ?? event.issue ?? {};
  const git = createHostGit(job, folders, async () => "");
  if (head?.sha) await provideHead(git, job.repoUrl, head.sha);
  const last = await commitNamed(git, "HEAD");
  const item = {
    id: "dry-run",
    number: pullNumber,
    url: `${job.repoUrl}/pull/${pullNumber}`,
    title,
    state: "OPEN",
    headRepository: { nameWithOwner: `${job.repository}` },
    headRefName: head?.ref ?? `pull-${pullNumber}`,
    headRefOid: (await commitNamed(git, head?.sha)) ? head?.sha : last,
    baseRefName: base?.ref ?? "main",
    baseRefOid: (await commitNamed(git, base?.sha)) || (await commitNamed(git, "HEAD^")) || last,
  };
  return { repository: { item } };
}
