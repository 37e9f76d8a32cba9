// Throwaway sandboxes. Each has the same paths as the agent's, and its files as they were at one moment.

import { mkdirSync, mkdtempSync } from "node:fs";
import { join, relative } from "node:path";
import { enterHolder } from "./enter.js";
import { type Folders, removeFolders } from "./folders.js";
import { bareHost } from "./host.js";
import { type Isolation, isolateView } from "./isolate.js";
import { visibleMounts } from "./mount-table.js";
import type { View } from "./mounts.js";
import { entryAt, isWithin } from "./paths.js";
import { programOutput, type Sandbox } from "./process.js";
import { agentGitFolder, stateFolder } from "./repositories.js";
import type { Wall } from "./wall.js";

interface Original {
  isolation: Isolation;
  view: View;
  wall?: Wall;
  folders: Folders;
  /** The checkout's real path. */
  workspace: string;
}

/** Copies folders of the run's to the same place under `target`. cp keeps the marks of an overlay's deleted files. */
async function copyFolders({ root }: Folders, paths: string[], target: string): Promise<void> {
  const outermost = paths.filter((path) => entryAt(path) && !paths.some((top) => top !== path && isWithin(top, path)));
  if (outermost.length === 0) return;
  const names = outermost.map((path) => relative(root, path));
  await programOutput(bareHost, ["cp", "-a", "--reflink=auto", "--parents", "--", ...names, target], {
    cwd: root,
    env: {},
  });
}

export async function takeSnapshot(original: Original, kept: string[]): Promise<() => Promise<Sandbox>> {
  const { isolation, view, wall, folders, workspace } = original;
  const saved = mkdtempSync(join(stateFolder(folders), "snapshot-"));
  const copyOf = (path: string) => join(saved, relative(folders.root, path));
  const writable = [...isolation.stage.layers].filter(([path]) => view.rules.some((rule) => rule.path === path));
  const tops = writable.flatMap(([path, [top]]) => (top && path !== workspace && path !== folders.agent ? top : []));
  await copyFolders(folders, [...tops, ...kept], saved);
  for (const path of [folders.scratch, folders.artifacts]) mkdirSync(copyOf(path), { recursive: true });
  const layers = new Map(
    writable.map(([path, [top = "", ...below]]) => [path, [path === workspace ? top : copyOf(top), ...below]]),
  );

  return async () => {
    if (visibleMounts("self").some(({ path }) => path !== workspace && isWithin(workspace, path)))
      throw new Error("an overlay cannot show what is mounted inside the checkout");
    const root = mkdtempSync(join(stateFolder(folders), "throwaway-"));
    // A commit may point at LFS objects that the agent added. git-lfs finds each by its hash.
    const gitDir = agentGitFolder(folders);
    await copyFolders(folders, [join(gitDir, "lfs")], saved);
    const overlays = { ...isolation.stage.overlays, writes: true };
    const { holder, closeDoors } = await isolateView(isolation.holder.mode, root, { ...view, layers }, overlays, wall);
    const inside = enterHolder(holder, wall);
    return {
      ...inside,
      async close() {
        await inside.close();
        closeDoors();
        await removeFolders({ root }, []);
      },
    };
  };
}
