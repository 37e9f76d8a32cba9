import { mkdirSync, mkdtempSync, readdirSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { bareHost, NO_SETTINGS, runSystemProgram } from "./host.js";
import { entryAt, isWithin } from "./paths.js";
import { programOutput } from "./process.js";

/** The run's own folders. Each has the same path inside the sandbox as outside. */
export function foldersIn(root: string) {
  const shared = join(root, "shared");
  const agent = join(root, "agent");
  return {
    root,
    /** Hidden from the agent. */
    private: join(root, "private"),
    /** The agent may read these. */
    shared,
    bin: join(shared, "bin"),
    /** The agent may write these, so nothing read from them is trusted and no link in them is followed. */
    agent,
    cliHome: join(agent, "home"),
    scratch: join(agent, "scratch"),
    artifacts: join(agent, "artifacts"),
  };
}

export type Folders = ReturnType<typeof foldersIn>;

export function createFolders(temp: string): Folders {
  const folders = foldersIn(mkdtempSync(join(realpathSync(temp), "infer-")));
  for (const path of Object.values(folders)) mkdirSync(path, { recursive: true });
  return folders;
}

/** Lists the programs that the run has started on the host. A hanging push would otherwise outlive a killed main step. */
export const hostProgramsFile = (folders: Folders) => join(folders.private, "host-programs.jsonl");

export const transcriptFile = (folders: Folders) => join(folders.private, "transcript.jsonl");

/** Features add git settings for the agent by writing these files. git skips one that is not there. */
export const gitConfigFile = (folders: Folders, name: "remote" | "hooks") => join(folders.shared, `${name}.gitconfig`);

/** The largest pieces of `path` that hold nothing to keep. */
function removable(path: string, keep: string[]): string[] {
  if (keep.includes(path)) return [];
  if (!keep.some((kept) => isWithin(path, kept)) || !entryAt(path)?.isDirectory()) return [path];
  return readdirSync(path).flatMap((name) => removable(join(path, name), keep));
}

/** Deletes the run's folders, except the files in `keep`. Call it after the sandbox is closed. */
export async function removeFolders(folders: Pick<Folders, "root">, keep: string[]): Promise<void> {
  const kept = keep.map((path) => resolve(folders.root, path)).filter(entryAt);
  const paths = removable(folders.root, kept);
  const remove = ["rm", "-rf", "--", ...paths];
  const removed = async () => (await runSystemProgram(remove)).exitCode === 0;
  if (await removed()) return;
  // Go's module cache and an overlay's work folder deny even their owner. chmod would follow a link given to it.
  const locked = paths.filter((path) => entryAt(path)?.isDirectory());
  await runSystemProgram(["chmod", "-R", "u+rwx", "--", ...locked]);
  if (await removed()) return;
  // An overlay mounted through sudo leaves a work folder that belongs to root.
  await programOutput(bareHost, ["sudo", "-n", ...remove], NO_SETTINGS);
}
