import { mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { join } from "node:path";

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
    /** The CLI saves generated images and downloads here. Its Write tool refuses any path with `.infer/` in it. */
    cliArtifacts: join(agent, "home", ".infer", "artifacts"),
  };
}

export type Folders = ReturnType<typeof foldersIn>;

export function createFolders(temp: string): Folders {
  const folders = foldersIn(mkdtempSync(join(realpathSync(temp), "infer-")));
  for (const path of Object.values(folders)) mkdirSync(path, { recursive: true });
  return folders;
}

/** The agent's changes inside submodules, which belong to other repositories. */
export const submodulePatchFile = (folders: Folders) => join(folders.private, "submodules.patch");

export const transcriptFile = (folders: Folders) => join(folders.private, "transcript.jsonl");

/** Features add git settings for the agent by writing these files. git skips one that is not there. */
export const gitConfigFile = (folders: Folders, name: "remote" | "hooks") => join(folders.shared, `${name}.gitconfig`);
