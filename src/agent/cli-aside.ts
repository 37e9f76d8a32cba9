// The CLI reads `config.yaml` and `.infer/` from its working directory, and nothing turns that off. They are moved
// aside while it starts. A rename follows no link, so this is safe to do from outside the sandbox.
import { existsSync, lstatSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Folders } from "../edges/folders.js";

const NAMES = ["config.yaml", ".infer"];

const asideName = (name: string) => `.infer-action-aside-${name}`;
const flagFile = (folders: Folders) => join(folders.private, "aside");
const isThere = (path: string) => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

export function moveAside(workspace: string, folders: Folders): void {
  for (const name of NAMES) {
    if (isThere(join(workspace, name))) renameSync(join(workspace, name), join(workspace, asideName(name)));
  }
  writeFileSync(flagFile(folders), "");
}

/** Safe to repeat, and to call after a kill at any point. */
export function putBack(workspace: string, folders: Folders): void {
  // This `.infer` is the one that the CLI has just made.
  if (existsSync(flagFile(folders))) rmSync(join(workspace, ".infer"), { recursive: true, force: true });
  rmSync(flagFile(folders), { force: true });
  for (const name of NAMES) {
    if (isThere(join(workspace, asideName(name)))) renameSync(join(workspace, asideName(name)), join(workspace, name));
  }
}
