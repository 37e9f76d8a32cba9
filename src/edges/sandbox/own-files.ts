import { cpSync, existsSync, renameSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { entryAt, follow, within } from "./paths.js";
import type { Rule } from "./stage.js";

/**
 * With `uses: ./`, the post step runs files from the workspace, with every secret. The agent gets copies of the
 * bundle and the manifest in their place: it can edit and commit them, and the real ones never change. Anything else
 * in the workspace that the action depends on is read-only.
 */
export function protectOwnFiles(readable: string[], workspace: string, copies: string): Rule[] {
  function copyOf(path: string): Rule {
    const source = join(copies, relative(workspace, path));
    if (!existsSync(source)) {
      cpSync(path, `${source}.new`, { recursive: true, preserveTimestamps: true, verbatimSymlinks: true });
      renameSync(`${source}.new`, source);
    }
    return { path, show: "write", source };
  }

  const bundle = dirname(process.argv[1] ?? "/");
  return [bundle, ...readable].flatMap((given): Rule[] => {
    const path = follow(given, workspace)?.real;
    if (!path || path === workspace || !within(workspace, path)) return [];
    const manifest = join(dirname(path), "action.yml");
    if (entryAt(path)?.isDirectory() && entryAt(manifest)?.isFile()) return [copyOf(path), copyOf(manifest)];
    return given === bundle ? [] : [{ path, show: "read" }];
  });
}
