// The files that may be artifacts. The agent writes these folders, so no link in them is followed.
import { type Dirent, readdirSync, realpathSync } from "node:fs";
import { basename, extname, join, relative } from "node:path";
import type { Run } from "../../edges/feature.js";
import { entryAt, follow } from "../../edges/sandbox/paths.js";

export interface Found {
  path: string;
  name: string;
}

/** Where some releases of the CLI put the images that they generate. */
const CLI_SCRATCH = ".infer/tmp";
const IMAGE = /\.(png|jpe?g|gif|webp)$/i;
const MOST_FOLDERS = 2000;

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    // Unreadable, or named in bytes that are not UTF-8.
    return [];
  }
}

/** Regular files, those nearest the top first. Hidden ones, such as a copied `.git`, are no artifacts. */
function filesUnder(root: string, untrusted: string): string[] {
  const folders = follow(root, untrusted) ? [root] : [];
  const files: string[] = [];
  for (const folder of folders) {
    for (const entry of entriesOf(folder).filter(({ name }) => !name.startsWith("."))) {
      if (entry.isFile()) files.push(join(folder, entry.name));
      else if (entry.isDirectory() && folders.length < MOST_FOLDERS) folders.push(join(folder, entry.name));
    }
  }
  return files;
}

export function findProduced({ config, folders, job, journal }: Run): Found[] {
  const { startedAt } = journal.state.agent;
  if (!startedAt) return [];
  const workspace = realpathSync(job.workspace);
  const saved = filesUnder(folders.artifacts, folders.agent).map((path) => ({
    path,
    name: relative(folders.artifacts, path),
  }));
  // The CLI names its folders for its sessions, which means nothing to a reader.
  const generated = [
    ...filesUnder(folders.cliArtifacts, folders.agent),
    ...filesUnder(join(workspace, CLI_SCRATCH), workspace).filter((path) => IMAGE.test(path)),
  ].map((path) => ({ path, name: basename(path) }));
  // What is older than the agent came from the repository or from an earlier step.
  return [...saved, ...generated].filter(
    ({ path }) =>
      config["artifact-extensions"].includes(extname(path).slice(1).toLowerCase()) &&
      (entryAt(path)?.ctimeMs ?? 0) >= startedAt,
  );
}
