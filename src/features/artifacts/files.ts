// The files that may be artifacts. The agent writes these folders, so no link in them is followed.

import { isUtf8 } from "node:buffer";
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { basename, dirname, extname, join, relative } from "node:path";
import { CLI_SCRATCH, cliArtifactsFolder } from "../../infer-cli/home.js";
import { messageOf } from "../../lib/errors.js";
import { holdsSecret, redact } from "../../lib/redact.js";
import type { RunContext } from "../../run/context.js";
import { entriesIn, entryAt, readAgentFile, resolveLinks } from "../../sandbox/paths.js";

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

export function findProduced({ config, folders, job, journal }: RunContext): ArtifactFile[] {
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
    ...filesUnder(join(workspace, CLI_SCRATCH), workspace).filter((path) => IMAGE.test(path)),
  ].map((path) => ({ path, name: basename(path) }));
  // What is older than the agent came from the repository or from an earlier step.
  return [...saved, ...generated].filter(
    ({ path }) =>
      config["artifact-extensions"].includes(extname(path).slice(1).toLowerCase()) &&
      (entryAt(path)?.ctimeMs ?? 0) >= startedAt,
  );
}

// What is published is a copy that the agent cannot reach: bounded, redacted, and under a name that is safe anywhere.

const MOST_FILES = 200;
const MOST_BYTES = 200 * 1024 * 1024;

export interface ArtifactCopy {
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

export function copyInto(folder: string, found: ArtifactFile[]) {
  const copies: ArtifactCopy[] = [];
  const leftOut: { name: string; why: string }[] = [];
  let room = MOST_BYTES;
  for (const file of found) {
    try {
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
