// A comment can embed only what has a URL, and an artifact's files have none. So images also go to an orphan branch.
import { join } from "node:path";
import type { Run } from "../../edges/feature.js";
import { type Git, identityEnv } from "../../edges/git.js";
import { fetchRefs, remoteTip } from "../../edges/repository.js";
import { urlPath } from "../../text/markdown.js";
import type { Artifacts } from "../../values/journal.js";
import type { Copy } from "./copy.js";

export const IMAGE_BRANCH = "infer-artifacts";
const ATTEMPTS = 6;

/** A repository of its own, so that the checkout becomes neither shallow nor partial, and gains no ref. */
async function scratchRepository({ outside, folders, identity }: Run): Promise<Git> {
  const env = { GIT_DIR: join(folders.private, "images.git"), ...identityEnv(await identity()) };
  const call: Git = Object.assign((args: string[], options?: object) => outside(args, { ...options, env }), {
    attempt: (args: string[], options?: object) => outside.attempt(args, { ...options, env }),
  });
  await call(["init", "--quiet", "--template="]);
  return call;
}

/** Adds one folder to the branch. Only its top tree is fetched, however many images earlier runs left there. */
async function pushFolder(run: Run, git: Git, name: string, tree: string): Promise<void> {
  let tip = await remoteTip(git, run.job, IMAGE_BRANCH);
  for (let attempt = 1; ; attempt++) {
    if (tip) await fetchRefs(git, run.job, ["--depth=1", "--filter=blob:none", "--no-tags"], [tip]);
    const others = (tip ? await git(["ls-tree", "-z", tip]) : "")
      .split("\0")
      .filter((entry) => entry && !entry.endsWith(`\t${name}`));
    const input = [...others, `040000 tree ${tree}\t${name}`].map((entry) => `${entry}\0`).join("");
    const root = await git(["mktree", "-z", "--missing"], { input });
    const message = `Add the images of run ${run.job.runId} [skip ci]`;
    const commit = await git(["commit-tree", "--no-gpg-sign", "-m", message, ...(tip ? ["-p", tip] : []), root]);
    const { code, stdout, stderr } = await run.push(git, `${commit}:refs/heads/${IMAGE_BRANCH}`);
    if (code === 0) return;
    // Only losing a race with another run is worth a new attempt.
    const before = tip;
    tip = await remoteTip(git, run.job, IMAGE_BRANCH);
    if (tip === before || attempt === ATTEMPTS) throw new Error(`${stdout}\n${stderr}`.trim());
  }
}

export async function hostImages(run: Run, images: Copy[]): Promise<Artifacts["images"]> {
  const git = await scratchRepository(run);
  const folder = `${run.job.runId}-${run.journal.state.key}`;
  const blobs = await git(["hash-object", "-w", "--no-filters", "--", ...images.map(({ path }) => path)]);
  const hosted = images.map(({ name }, index) => ({ name, file: `${index + 1}-${name.split("/").at(-1)}` }));
  const entries = blobs.split("\n").map((blob, index) => `100644 blob ${blob}\t${hosted[index]?.file}\0`);
  await pushFolder(run, git, folder, await git(["mktree", "-z"], { input: entries.join("") }));
  // The reader's own session opens this form, so it works in a private repository. A raw.githubusercontent.com URL does not.
  return hosted.map(({ name, file }) => ({
    name,
    url: `${run.job.repoUrl}/blob/${IMAGE_BRANCH}/${urlPath(`${folder}/${file}`)}?raw=true`,
  }));
}
