import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Folders } from "../edges/folders.js";
import type { Git } from "../edges/git.js";

const INSTRUCTIONS = "AGENTS.md";

/** The base's copy of the hooks folder. */
export const trustedHooksFolder = (folders: Folders) => join(folders.shared, "hooks");

/**
 * Copies the CLI's settings, the skills and the hooks out of the base commit, and returns its instructions. The work
 * tree is not touched, so there is no swap that could be committed.
 */
export async function copyTrustedFiles(git: Git, commit: string, folders: Folders, hooksPath: string): Promise<string> {
  const homes: [string, string][] = [
    [`${hooksPath}/`, trustedHooksFolder(folders)],
    [".infer/", join(folders.cliHome, ".infer")],
    [".agents/skills/", join(folders.cliHome, ".infer", "skills")],
  ];
  const listing = await git(["ls-tree", "-r", "-z", commit, "--", INSTRUCTIONS, ...homes.map(([prefix]) => prefix)]);
  const files = [...listing.matchAll(/(\d+) blob \w+\t([^\0]+)\0/g)]
    .map(([, mode, path = ""]) => ({ path, executable: mode !== "100644" }))
    .filter(({ path }) => !/\n|(^|\/)\.\.\//.test(path));
  if (files.length === 0) return "";

  const input = files.map(({ path }) => `${commit}:${path}\n`).join("");
  const { bytes } = await git.attempt(["cat-file", "--batch", "--follow-symlinks"], { input });
  let instructions = "";
  let offset = 0;
  for (const { path, executable } of files) {
    const bodyStart = bytes.indexOf("\n", offset) + 1;
    const header = bytes.toString("utf8", offset, bodyStart - 1).split(" ");
    const body = bytes.subarray(bodyStart, bodyStart + Number(header.at(-1)));
    offset = bodyStart + body.length + 1;
    // A link that leads out of the repository, or to a folder.
    if (header[1] !== "blob") continue;
    if (path === INSTRUCTIONS) instructions = body.toString();
    for (const [prefix, home] of homes.filter(([prefix]) => path.startsWith(prefix))) {
      const target = join(home, path.slice(prefix.length));
      mkdirSync(dirname(target), { recursive: true });
      writeFileSync(target, body, { mode: executable ? 0o755 : 0o644 });
    }
  }
  return instructions;
}
