import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Folders } from "../sandbox/folders.js";
import type { Git } from "./git.js";

const INSTRUCTIONS = "AGENTS.md";

/** The base's copy of the hooks folder. */
export const trustedHooksFolder = (folders: Folders) => join(folders.shared, "hooks");

interface Entry {
  path: string;
  mode?: string;
}

async function filesIn(git: Git, where: string[], under = ""): Promise<Entry[]> {
  const listing = await git(["ls-tree", "-r", "-z", ...where]);
  return [...listing.matchAll(/(\d+) blob \w+\t([^\0]+)\0/g)]
    .map(([, mode, path]) => ({ path: under + path, mode }))
    .filter(({ path }) => !/\n|(^|\/)\.\.\//.test(path));
}

const namesIn = (commit: string, entries: Entry[]) => entries.map(({ path }) => `${commit}:${path}\n`).join("");

/** Adds what is in the folders that links lead to, as skills are often kept in one place for several tools. */
async function throughLinks(git: Git, commit: string, entries: Entry[]): Promise<Entry[]> {
  const all = [...entries];
  for (const link of entries.filter(({ mode }) => mode === "120000")) {
    const target = await git(["cat-file", "--batch-check", "--follow-symlinks"], { input: namesIn(commit, [link]) });
    const tree = /^(\w+) tree /.exec(target)?.[1];
    if (tree) all.push(...(await filesIn(git, [tree], `${link.path}/`)));
  }
  return all;
}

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
  const roots = homes.map(([prefix]) => prefix.slice(0, -1));
  const listed = await filesIn(git, [commit, "--", INSTRUCTIONS, ".agents", ...roots]);
  const files = (await throughLinks(git, commit, listed)).filter(
    ({ path }) => path === INSTRUCTIONS || homes.some(([prefix]) => path.startsWith(prefix)),
  );
  if (files.length === 0) return "";

  const { bytes } = await git.attempt(["cat-file", "--batch", "--follow-symlinks"], { input: namesIn(commit, files) });
  let instructions = "";
  let offset = 0;
  for (const { path, mode } of files) {
    const bodyStart = bytes.indexOf("\n", offset) + 1;
    const header = bytes.toString("utf8", offset, bodyStart - 1).split(" ");
    // A link into a submodule has no body.
    if (header.at(-1) === "missing") {
      offset = bodyStart;
      continue;
    }
    const body = bytes.subarray(bodyStart, bodyStart + Number(header.at(-1)));
    offset = bodyStart + body.length + 1;
    // A link that leads out of the repository, or to a folder.
    if (header[1] !== "blob") continue;
    if (path === INSTRUCTIONS) instructions = body.toString();
    for (const [prefix, home] of homes.filter(([prefix]) => path.startsWith(prefix))) {
      const target = join(home, path.slice(prefix.length));
      mkdirSync(dirname(target), { recursive: true });
      writeFileSync(target, body, { mode: mode === "100644" ? 0o644 : 0o755 });
    }
  }
  return instructions;
}
