import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { RunContext } from "../run/context.js";
import type { Folders } from "../sandbox/folders.js";
import { entryAt } from "../sandbox/paths.js";

// The CLI's files: what it reads from its home, and where it saves what it makes.

/** Where some releases put the images that they generate. Images at this path in the checkout are artifacts too. */
export const CLI_SCRATCH = ".infer/tmp/";

/**
 * Not the checkout, as the CLI reads `config.yaml` and `.infer/` from where it runs, and nothing turns that off.
 * Outside a repository, it files the memory's facts under the folder's name.
 */
export const cliWorkingFolder = ({ folders, job: { repo } }: RunContext) =>
  join(folders.agent, "cli", `${repo.owner}-${repo.repo}`);

const configFolder = (folders: Folders) => join(folders.cliHome, ".infer");

export const repositorySkillsFolder = (folders: Folders) => join(configFolder(folders), "skills");

/** The CLI saves generated images here. */
export const cliArtifactsFolder = (folders: Folders) => join(configFolder(folders), "artifacts");

/** What a repository may hold for the CLI, and where in its home each part goes. */
export const cliFilesOfRepository = (folders: Folders): [string, string][] => [
  [".infer", configFolder(folders)],
  [".agents/skills", repositorySkillsFolder(folders)],
];

export function prepareCliFolders(run: RunContext): void {
  for (const path of [cliWorkingFolder(run), cliArtifactsFolder(run.folders)]) mkdirSync(path, { recursive: true });
  // Without a config file in its home, the CLI would not save generated images there.
  const file = join(configFolder(run.folders), "config.yaml");
  if (!entryAt(file)) writeFileSync(file, "{}\n", { flag: "wx" });
}
