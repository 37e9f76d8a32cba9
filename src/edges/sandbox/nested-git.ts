import { dirname, join } from "node:path";
import { host, run } from "../process.js";
import { entryAt, SYSTEM_PLACE } from "./paths.js";

/** A folder that cannot be listed can still be entered, so it could hide a repository from the search. */
const UNLOCK = "-type d ( -readable -executable -o -exec chmod u+rx {} ; ) -false -o".split(" ");

/** Makes git take a folder for a bare repository, and so read the `config` beside it. */
const IS_BARE = "[ -e commondir ] || { [ -e objects ] && [ -e refs ]; }";
const REMOVE = 'chmod u+w .; rm -rf "$0" 2>/dev/null || { chmod -R u+rwx "$0"; rm -rf "$0"; }';

/** Every `.git` in the workspace and every bare repository's `HEAD`. Not a `.git` link, which no mount can cover. */
export async function findGitEntries(workspace: string): Promise<string[]> {
  const search = ["-name", ".git", "-prune", "!", "-type", "l", "-print0", "-o", "-name", "HEAD", "-print0"];
  // A folder that find may not read is closed to the agent too.
  const { stdout } = await run(host, ["find", workspace, ...search], SYSTEM_PLACE);
  const isRepository = (path: string) => path.endsWith("/.git") || entryAt(join(dirname(path), "objects"));
  return stdout.split("\0").slice(0, -1).filter(isRepository);
}

/** Removes what would make a later step's git read the agent's config. It all stays in find: names may be any bytes. */
export async function removeGitEntries(workspace: string, known: string[], { bare }: { bare: boolean }): Promise<void> {
  const unlessKnown = (script: string) => [
    "(",
    ...known.flatMap((path) => ["-path", path.replace(/[*?[\\]/g, "\\$&"), "-o"]),
    ...["-execdir", "sh", "-c", `${script} || echo failed`, "{}", ";", ")"],
  ];
  const search = ["-name", ".git", "-prune", ...unlessKnown(REMOVE), "-o", ...UNLOCK];
  search.push(
    ...(bare
      ? ["-name", "HEAD", "!", "-type", "d", ...unlessKnown(`! { ${IS_BARE}; } || { ${REMOVE}; }`)]
      : ["-false"]),
  );
  const { stdout, stderr } = await run(host, ["find", workspace, ...search], SYSTEM_PLACE);
  if (stdout)
    throw new Error(`A repository that the agent left in the workspace could not be removed: ${stderr.trim()}`);
}
