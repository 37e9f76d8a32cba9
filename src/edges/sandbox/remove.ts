import { readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Folders } from "../folders.js";
import { host, output, run } from "../process.js";
import { entryAt, SYSTEM_PLACE, within } from "./paths.js";

/** The largest pieces of `path` that hold nothing to keep. */
function removable(path: string, keep: string[]): string[] {
  if (keep.includes(path)) return [];
  if (!keep.some((kept) => within(path, kept)) || !entryAt(path)?.isDirectory()) return [path];
  return readdirSync(path).flatMap((name) => removable(join(path, name), keep));
}

/** Deletes the run's folders, except the files in `keep`. Call it after the sandbox is closed. */
export async function removeFolders(folders: Folders, keep: string[]): Promise<void> {
  const kept = keep.map((path) => resolve(folders.root, path)).filter(entryAt);
  const paths = removable(folders.root, kept);
  const remove = ["rm", "-rf", "--", ...paths];
  const removed = async () => (await run(host, remove, SYSTEM_PLACE)).code === 0;
  if (await removed()) return;
  // Go's module cache and an overlay's work folder deny even their owner. chmod would follow a link given to it.
  const locked = paths.filter((path) => entryAt(path)?.isDirectory());
  await run(host, ["chmod", "-R", "u+rwx", "--", ...locked], SYSTEM_PLACE);
  if (await removed()) return;
  // An overlay mounted through sudo leaves a work folder that belongs to root.
  await output(host, ["sudo", "-n", ...remove], SYSTEM_PLACE);
}
