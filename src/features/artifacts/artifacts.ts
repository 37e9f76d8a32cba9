import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { type Git, identityEnv } from "../../git/git.js";
import { fetchRefs, remoteTip } from "../../git/remote.js";
import { plural } from "../../lib/format.js";
import { MOST_EMBEDDED_BYTES } from "../../lib/image-format.js";
import { code, urlPath } from "../../lib/markdown.js";
import type { Feature, RunContext } from "../../run/context.js";
import { addNote, goOnWithout } from "../../run/journal.js";
import { transcriptFile } from "../../sandbox/folders.js";
import { isWithin } from "../../sandbox/paths.js";
import { type ArtifactCopy, type ArtifactFile, copyInto, findProduced, type LeftOut } from "./files.js";

export const feature: Feature = {
  async start({ folders, plan }) {
    // A run that only reads has no tool that makes a file.
    if (plan.route === "none") return {};
    return { prompt: `Files that you save in ${folders.artifacts} are attached to your reply.` };
  },

  async collect(run) {
    const found = run.journal.state.artifacts ? [] : findProduced(run);
    if (found.length > 0) await (await import("./artifacts.js")).publishArtifacts(run, found);
  },
};

export interface Artifacts {
  url?: string;
  files: string[];
  images: { name: string; url: string }[];
}

const MOST_IMAGES = 10;
const NAMED_IN_A_NOTE = 5;

/** WebFetch saves other people's files beside the images that the CLI generates. */
async function withoutDownloads({ folders }: RunContext, found: ArtifactFile[]): Promise<ArtifactFile[]> {
  const file = transcriptFile(folders);
  if (!existsSync(file) || found.every(({ path }) => isWithin(folders.artifacts, path))) return found;
  let own = found;
  for await (const line of (await open(file)).readLines()) {
    if (/"tool_name": ?"WebFetch"/.test(line))
      own = own.filter(({ path }) => !line.includes(`saved_path\\":\\"${path}\\"`));
  }
  return own;
}

function mayPush({ config, journal }: RunContext): boolean {
  const { plan } = journal.state;
  return config["enable-git-operations"] && !plan?.fork && plan?.defaultBranch !== IMAGE_BRANCH;
}

function noteLeftOut({ journal }: RunContext, leftOut: LeftOut[]): void {
  const named = leftOut.slice(0, NAMED_IN_A_NOTE).map(({ name, why }) => `${code(name)} (${why})`);
  const more = leftOut.length > named.length ? ", …" : ".";
  addNote(journal, `Left out ${plural(leftOut.length, "artifact")}: ${named.join(", ")}${more}`);
}

async function upload(run: RunContext, root: string, copies: ArtifactCopy[]): Promise<string | undefined> {
  if (copies.length === 0) return undefined;
  const paths = copies.map(({ path }) => path);
  return run
    .uploadArtifact(`infer-artifacts-${run.job.runId}`, paths, root)
    .catch((error) => void goOnWithout(run.journal, "The artifacts could not be uploaded", error));
}

async function embed(run: RunContext, copies: ArtifactCopy[]): Promise<Artifacts["images"]> {
  const shown = copies.filter(({ isImage, size }) => isImage && size <= MOST_EMBEDDED_BYTES).slice(0, MOST_IMAGES);
  if (shown.length === 0 || !mayPush(run)) return [];
  return hostImages(run, shown).catch((error) => {
    const what = `The images are not shown, as the push to \`${IMAGE_BRANCH}\` failed`;
    goOnWithout(run.journal, `${what}. It needs \`contents: write\`, and no rule against that branch`, error);
    return [];
  });
}

/** Best effort: what fails becomes a note in the comment, and the rest goes on. */
export async function publishArtifacts(run: RunContext, found: ArtifactFile[]): Promise<void> {
  const root = join(run.folders.private, "artifacts");
  const { copies, leftOut } = copyInto(root, await withoutDownloads(run, found));
  if (leftOut.length > 0) noteLeftOut(run, leftOut);
  const [url, images] = await Promise.all([upload(run, root, copies), embed(run, copies)]);
  run.journal.save({ artifacts: { url, files: copies.map(({ name }) => name), images } });
}

// A comment can embed only what has a URL, and an artifact's files have none. So images also go to an orphan branch.

export const IMAGE_BRANCH = "infer-artifacts";
const ATTEMPTS = 6;

/** A repository of its own, so that the checkout becomes neither shallow nor partial, and gains no ref. */
async function scratchRepository({ hostGit: outside, folders, identity }: RunContext): Promise<Git> {
  const env = { GIT_DIR: join(folders.private, "images.git"), ...identityEnv(await identity()) };
  const call: Git = Object.assign((args: string[], options?: object) => outside(args, { ...options, env }), {
    attempt: (args: string[], options?: object) => outside.attempt(args, { ...options, env }),
  });
  await call(["init", "--quiet", "--template="]);
  return call;
}

/** Adds one folder to the branch. Only its top tree is fetched, however many images earlier runs left there. */
async function pushFolder(run: RunContext, git: Git, name: string, tree: string): Promise<void> {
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

export async function hostImages(run: RunContext, images: ArtifactCopy[]): Promise<Artifacts["images"]> {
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
