import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { NAME } from "./github/state.js";

/** A hosted runner's layout, under `root`. */
export function createFolders(root: string) {
  const home = join(root, "home");
  const folders = {
    root,
    home,
    workspace: join(home, "work", NAME, NAME),
    temp: join(home, "work", "_temp"),
    toolCache: join(root, "toolcache"),
  };
  for (const path of Object.values(folders)) mkdirSync(path, { recursive: true });
  return folders;
}

export type Folders = ReturnType<typeof createFolders>;

export function remove(path: string) {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    // An overlay's work folder, left by a killed sandbox, has no permissions at all.
    execFileSync("chmod", ["-R", "u+rwX", path]);
    rmSync(path, { recursive: true, force: true });
  }
}

/** Between jobs, a persistent runner keeps its home and its tool cache. */
export function resetForJob({ root, workspace, temp }: Folders) {
  remove(workspace);
  remove(temp);
  createFolders(root);
}
