import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Folders } from "../sandbox/folders.js";
import { entryAt } from "../sandbox/paths.js";

// The CLI's files: what it reads from its home, and where it saves what it makes.

/** Where some releases put the images that they generate, from the checkout's root. */
export const CLI_SCRATCH = ".infer/tmp/";

const configFolder = (folders: Folders) => join(folders.cliHome, ".infer");

export const repositorySkillsFolder = (folders: Folders) => join(configFolder(folders), "skills");

/** The CLI saves generated images here. */
export const cliArtifactsFolder = (folders: Folders) => join(configFolder(folders), "artifacts");

/** What a repository may hold for the CLI, and where in its home each part goes. */
export const cliFilesOfRepository = (folders: Folders): [string, string][] => [
  [".infer", configFolder(folders)],
  [".agents/skills", repositorySkillsFolder(folders)],
];

/** Without a config file in its home, the CLI would save generated images in the checkout. */
export function prepareCliHome(folders: Folders): void {
  mkdirSync(cliArtifactsFolder(folders), { recursive: true });
  const file = join(configFolder(folders), "config.yaml");
  if (!entryAt(file)) writeFileSync(file, "{}\n", { flag: "wx" });
}
