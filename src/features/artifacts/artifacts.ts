// Attaching the agent's files to its reply. What fails becomes a note in the comment, and the rest goes on.

import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import type { AgentExtras, Session } from "../../agent/session.js";
import { openSharedBranch } from "../../git/shared-branch.js";
import { plural } from "../../lib/format.js";
import { code, urlPath } from "../../lib/markdown.js";
import type { RunContext } from "../../run/context.js";
import { type ArtifactCopy, copyInto, findProduced, MOST_EMBEDDED_BYTES } from "./files.js";

/** A comment can embed only what has a URL, and an artifact's files have none. So images also go to this branch. */
const IMAGE_BRANCH = "infer-artifacts";
const MOST_IMAGES = 10;
const NAMED_IN_A_NOTE = 5;

export interface Artifacts {
  url?: string;
  files: string[];
  images: { name: string; url: string }[];
}

export async function offerArtifacts({ run: { folders, plan } }: Session): Promise<AgentExtras> {
  // A run that only reads has no tool that makes a file.
  if (plan.route === "none") return {};
  return { prompt: `Files that you save in ${folders.artifacts} are attached to your reply.` };
}

/** Adds one folder to the branch. Only its listings are fetched, however many images earlier runs left there. */
async function hostImages(run: RunContext, images: ArtifactCopy[]): Promise<Artifacts["images"]> {
  const { job, token, folders, journal } = run;
  const folder = mkdtempSync(join(folders.private, "images-"));
  const setting = { url: job.repoUrl, branch: IMAGE_BRANCH, token, folder, withoutFiles: true };
  const { git, update } = await openSharedBranch(run, setting);
  const own = `${job.runId}-${journal.key}`;
  const blobs = await git(["hash-object", "-w", "--no-filters", "--", ...images.map(({ path }) => path)]);
  const hosted = images.map(({ name }, index) => ({ name, file: `${index + 1}-${name.split("/").at(-1)}` }));
  const entries = blobs.split("\n").map((blob, index) => `100644 blob ${blob}\t${hosted[index]?.file}\0`);
  const tree = await git(["mktree", "-z"], { input: entries.join("") });
  await update(`Add the images of run ${job.runId} [skip ci]`, async (tip) => {
    const listed = tip ? (await git(["ls-tree", "-z", tip])).split("\0") : [];
    const others = listed.filter((entry) => entry && !entry.endsWith(`\t${own}`));
    return git(["mktree", "-z", "--missing"], { input: [...others, `040000 tree ${tree}\t${own}`, ""].join("\0") });
  });
  // The reader's own login opens this form in a private repository, which a raw.githubusercontent.com URL would not.
  const urlOf = (file: string) => `${job.repoUrl}/blob/${IMAGE_BRANCH}/${urlPath(`${own}/${file}`)}?raw=true`;
  return hosted.map(({ name, file }) => ({ name, url: urlOf(file) }));
}

async function embed(run: RunContext, copies: ArtifactCopy[]): Promise<Artifacts["images"]> {
  const { plan } = run.journal.run;
  const mayPush = run.config["enable-git-operations"] && !plan?.fork && plan?.defaultBranch !== IMAGE_BRANCH;
  const shown = copies.filter(({ isImage, size }) => isImage && size <= MOST_EMBEDDED_BYTES).slice(0, MOST_IMAGES);
  if (shown.length === 0 || !mayPush) return [];
  return hostImages(run, shown).catch((error) => {
    const what = `The images are not shown, as the push to \`${IMAGE_BRANCH}\` failed`;
    run.journal.noteFailure(`${what}. It needs \`contents: write\`, and no rule against that branch`, error);
    return [];
  });
}

async function upload(run: RunContext, root: string, copies: ArtifactCopy[]): Promise<string | undefined> {
  if (copies.length === 0) return undefined;
  const paths = copies.map(({ path }) => path);
  return run
    .uploadArtifact(`infer-artifacts-${run.job.runId}`, paths, root)
    .catch((error) => void run.journal.noteFailure("The artifacts could not be uploaded", error));
}

/** After the agent and before the comment, in main or in post. Safe to repeat. */
export async function collectArtifacts(run: RunContext): Promise<void> {
  const { journal, config, folders } = run;
  const found = config["upload-artifacts"] && !journal.features.artifacts ? findProduced(run) : [];
  if (found.length === 0) return;
  const root = join(folders.private, "artifacts");
  const { copies, leftOut } = copyInto(root, found);
  if (leftOut.length > 0) {
    const named = leftOut.slice(0, NAMED_IN_A_NOTE).map(({ name, why }) => `${code(name)} (${why})`);
    const more = leftOut.length > named.length ? ", …" : ".";
    journal.note(`Left out ${plural(leftOut.length, "artifact")}: ${named.join(", ")}${more}`);
  }
  const [url, images] = await Promise.all([upload(run, root, copies), embed(run, copies)]);
  journal.save("features", { artifacts: { url, files: copies.map(({ name }) => name), images } });
}
