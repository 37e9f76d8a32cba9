// Attaching the agent's files to its reply. What fails becomes a note in the comment, and the rest goes on.

import { isUtf8 } from "node:buffer";
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { basename, dirname, extname, join, relative } from "node:path";
import type { AgentExtras, Session } from "../agent/session.js";
import { openSharedBranch } from "../git/shared-branch.js";
import { IMAGE_BRANCH } from "../github/branch-names.js";
import { CLI_SCRATCH, cliArtifactsFolder, cliWorkingFolder } from "../infer-cli/home.js";
import { messageOf } from "../lib/errors.js";
import { plural } from "../lib/format.js";
import { code, urlPath } from "../lib/markdown.js";
import { holdsSecret, redact } from "../lib/redact.js";
import type { RunContext } from "../run/context.js";
import { entriesIn, entryAt, readAgentFile, resolveLinks } from "../sandbox/paths.js";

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

/**
 * A comment can embed only what has a URL, and an artifact's files have none. So images also go to a branch, in one new
 * folder. Only its listings are fetched, however many images earlier runs left there.
 */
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
  const { copies, leftOut } = copyInto(root, found, config["artifact-extensions"]);
  if (leftOut.length > 0) {
    const named = leftOut.slice(0, NAMED_IN_A_NOTE).map(({ name, why }) => `${code(name)} (${why})`);
    const more = leftOut.length > named.length ? ", …" : ".";
    journal.note(`Left out ${plural(leftOut.length, "artifact")}: ${named.join(", ")}${more}`);
  }
  const [url, images] = await Promise.all([upload(run, root, copies), embed(run, copies)]);
  journal.save("features", { artifacts: { url, files: copies.map(({ name }) => name), images } });
}

// The files that may be artifacts. The agent writes these folders, so no link in them is followed.

interface ArtifactFile {
  path: string;
  name: string;
}

const IMAGE = /\.(png|jpe?g|gif|webp)$/i;
const MOST_FOLDERS = 2000;

/** Regular files, those nearest the top first. Hidden ones, such as a copied `.git`, are no artifacts. */
function filesUnder(root: string, untrusted: string): string[] {
  const folders = resolveLinks(root, untrusted) ? [root] : [];
  const files: string[] = [];
  for (const folder of folders) {
    for (const entry of entriesIn(folder).filter(({ name }) => !name.startsWith("."))) {
      if (entry.isFile()) files.push(join(folder, entry.name));
      else if (entry.isDirectory() && folders.length < MOST_FOLDERS) folders.push(join(folder, entry.name));
    }
  }
  return files;
}

function findProduced(run: RunContext): ArtifactFile[] {
  const { folders, job, journal } = run;
  const { startedAt } = journal.agent;
  if (!startedAt) return [];
  const workspace = realpathSync(job.workspace);
  const saved = filesUnder(folders.artifacts, folders.agent).map((path) => ({
    path,
    name: relative(folders.artifacts, path),
  }));
  // The CLI names its folders for its sessions, which means nothing to a reader.
  const generated = [
    ...filesUnder(cliArtifactsFolder(folders), folders.agent),
    ...filesUnder(join(cliWorkingFolder(run), CLI_SCRATCH), folders.agent).filter((path) => IMAGE.test(path)),
    ...filesUnder(join(workspace, CLI_SCRATCH), workspace).filter((path) => IMAGE.test(path)),
  ].map((path) => ({ path, name: basename(path) }));
  // What is older than the agent came from the repository or from an earlier step.
  return [...saved, ...generated].filter(({ path }) => (entryAt(path)?.ctimeMs ?? 0) >= startedAt);
}

// What is published is a copy that the agent cannot reach: bounded, redacted, and under a name that is safe anywhere.

const MOST_FILES = 200;
const MOST_BYTES = 200 * 1024 * 1024;

interface ArtifactCopy {
  name: string;
  path: string;
  size: number;
  isImage: boolean;
}

function withoutSecrets(bytes: Buffer): Buffer {
  const encoding = isUtf8(bytes) ? "utf8" : "latin1";
  const text = bytes.toString(encoding);
  if (encoding === "utf8" || !bytes.includes(0)) return Buffer.from(redact(text), encoding);
  // A mask would corrupt a binary format. Without its zeros, UTF-16 reads as plain text.
  if (holdsSecret(text.replaceAll("\0", ""))) throw new Error("holds a secret");
  return bytes;
}

/** GitHub refuses a whole artifact for one name that Windows could not hold. */
function freeName(given: string, taken: ArtifactCopy[]): string {
  const safe = redact(given).replace(/["*:<>?\\|\p{C}]/gu, "_");
  const extension = extname(safe);
  let name = safe;
  for (let n = 2; taken.some((copy) => copy.name.toLowerCase() === name.toLowerCase()); n++)
    name = `${safe.slice(0, safe.length - extension.length)}-${n}${extension}`;
  return name;
}

export function copyInto(folder: string, found: ArtifactFile[], extensions: string[]) {
  const copies: ArtifactCopy[] = [];
  const leftOut: { name: string; why: string }[] = [];
  let room = MOST_BYTES;
  for (const file of found) {
    try {
      const type = extname(file.path).slice(1).toLowerCase();
      if (!extensions.includes(type)) throw new Error("its type is not in `artifact-extensions`");
      if (copies.length === MOST_FILES) throw new Error(`over the limit of ${MOST_FILES} files`);
      const original = readAgentFile(file.path, room);
      if (!original) throw new Error("over the limit of 200 MiB in all");
      const bytes = withoutSecrets(original);
      const name = freeName(file.name, copies);
      const path = join(folder, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, bytes);
      room -= bytes.length;
      const isImage = /\.svg$/i.test(name) || (IMAGE.test(name) && Boolean(imageFormatOf(bytes)));
      copies.push({ name, path, size: bytes.length, isImage });
    } catch (error) {
      leftOut.push({ name: file.name, why: (error as NodeJS.ErrnoException).code ?? messageOf(error) });
    }
  }
  return { copies, leftOut };
}

const SIGNATURES = {
  png: /^\x89PNG\r\n/,
  jpeg: /^\xff\xd8\xff/,
  gif: /^GIF8[79]a/,
  webp: /^RIFF.{4}WEBP/s,
};

export type ImageFormat = keyof typeof SIGNATURES;

/** By the first bytes, as a name or a content type may be missing or wrong. Browsers and models all take these four. */
export function imageFormatOf(bytes: Buffer): ImageFormat | undefined {
  const start = bytes.toString("latin1", 0, 12);
  return (Object.keys(SIGNATURES) as ImageFormat[]).find((format) => SIGNATURES[format].test(start));
}

/** The largest image that a comment embeds. */
export const MOST_EMBEDDED_BYTES = 5 * 1024 * 1024;
