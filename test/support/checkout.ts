import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { GitHubEvent } from "./github/events.js";
import { GIT_ENV } from "./github/repository.js";
import type { GitHubStandIn } from "./github/server.js";
import type { Folders } from "./machine.js";

export interface CheckoutOptions {
  /** 0 fetches all branches and tags, as `fetch-depth: 0` does. */
  depth?: number;
  /** A branch or a full ref, in place of the event's. */
  ref?: string;
  /** Where the token stays: `v5` in `.git/config`, `v6` in a file under RUNNER_TEMP. */
  credentials?: "v5" | "v6" | false;
  submodules?: boolean;
  lfs?: boolean;
  filter?: string;
}

/** GITHUB_REF and GITHUB_SHA for the event. A pull request's merge commit is made here. */
export function refOf(github: GitHubStandIn, { name, payload }: GitHubEvent) {
  const { git, sha, mergeTree } = github.repository;
  const pull =
    name !== "pull_request_target" && github.pulls.find(({ number }) => number === payload.pull_request?.number);
  if (!pull || pull.merged) {
    const ref = payload.ref && sha(payload.ref) ? payload.ref : `refs/heads/${pull ? pull.base : github.defaultBranch}`;
    return { ref: ref as string, sha: sha(ref) as string };
  }
  const ref = `refs/pull/${pull.number}/merge`;
  const { headSha, baseSha } = pull;
  const tree = mergeTree(baseSha, headSha);
  const merge =
    tree && git("commit-tree", tree, "-p", baseSha, "-p", headSha, "-m", `Merge ${headSha} into ${baseSha}`);
  git("update-ref", ref, merge ?? headSha);
  return { ref, sha: merge ?? headSha };
}

/** What `git config` would write, without a process for each setting. */
function addSection(file: string, section: string, settings: Record<string, string>) {
  const lines = Object.entries(settings).map(([name, value]) => `\t${name} = ${value}\n`);
  appendFileSync(file, `[${section}]\n${lines.join("")}`);
}

const trackingRef = (ref: string) =>
  ref.replace("refs/heads/", "refs/remotes/origin/").replace("refs/pull/", "refs/remotes/pull/");

/**
 * Leaves the workspace as actions/checkout does. It reads the server's repositories from disk, so that the request
 * log, the faults and the switches concern the action alone. Only LFS objects come over HTTP.
 */
export async function checkOut(
  github: GitHubStandIn,
  folders: Folders,
  eventRef: string,
  options: CheckoutOptions = {},
) {
  const { depth = 1, credentials = "v6", ref: wanted = eventRef } = options;
  const ref = wanted.startsWith("refs/") ? wanted : `refs/heads/${wanted}`;
  const { workspace } = folders;
  const env = { ...GIT_ENV, GIT_LFS_SKIP_SMUDGE: "1" };
  const git = (...args: string[]) => promisify(execFile)("git", args, { cwd: workspace, env });
  const fromDisk = ["-c", `url.file://${github.root}/.insteadOf=${github.url}/`, "-c", "protocol.file.allow=always"];
  const header = `AUTHORIZATION: basic ${btoa(`x-access-token:${github.token}`)}`;
  const shallow = depth ? [`--depth=${depth}`] : [];

  await git("init", "--quiet", "--initial-branch=master");
  const config = join(workspace, ".git/config");
  addSection(config, 'remote "origin"', { url: github.repoUrl, fetch: "+refs/heads/*:refs/remotes/origin/*" });
  addSection(config, "gc", { auto: "0" });
  const everything = depth ? [] : ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];
  const filter = options.filter
    ? [`--filter=${options.filter}`, "--upload-pack=git -c uploadpack.allowFilter upload-pack"]
    : [];
  await git(
    ...fromDisk,
    "fetch",
    "--no-tags",
    "--no-auto-gc",
    ...shallow,
    ...filter,
    "origin",
    ...everything,
    `+${ref}:${trackingRef(ref)}`,
  );
  const branch = ref.startsWith("refs/heads/") ? ["-B", ref.slice("refs/heads/".length)] : [];
  await git(...fromDisk, "checkout", "--force", ...branch, trackingRef(ref));
  if (options.submodules) await git(...fromDisk, "submodule", "update", "--init", "--force", "--recursive", ...shallow);
  if (options.lfs) {
    await git("lfs", "install", "--local");
    await git("-c", `http.${github.url}/.extraheader=${header}`, "lfs", "pull");
  }

  if (!credentials) return;
  const listed =
    options.submodules &&
    (await git("submodule", "--quiet", "foreach", "--recursive", "git rev-parse --absolute-git-dir"));
  const gitDirs = [join(workspace, ".git"), ...(listed ? listed.stdout.split("\n").filter(Boolean) : [])];
  const shared = join(folders.temp, `git-credentials-${randomUUID()}.config`);
  const addHeader = (file: string) => addSection(file, `http "${github.url}/"`, { extraheader: header });
  if (credentials === "v6") addHeader(shared);
  for (const gitDir of gitDirs) {
    const file = join(gitDir, "config");
    if (credentials === "v5") addHeader(file);
    else
      for (const tail of ["", "/worktrees/*"])
        addSection(file, `includeIf "gitdir:${gitDir}${tail}"`, { path: shared });
  }
}
