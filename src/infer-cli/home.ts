import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { type Folders, transcriptFile } from "../sandbox/folders.js";
import { entryAt } from "../sandbox/paths.js";

// The CLI's files: what it reads from its home, and where it saves what it makes.

/** Where some releases put the images that they generate, from the checkout's root. */
export const CLI_SCRATCH = ".infer/tmp/";

const configFolder = (folders: Folders) => join(folders.cliHome, ".infer");

export const repositorySkillsFolder = (folders: Folders) => join(configFolder(folders), "skills");

/** The CLI saves generated images and downloads here. */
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

/** WebFetch saves other people's files beside the images that the CLI generates. */
export async function withoutDownloads(folders: Folders, paths: string[]): Promise<string[]> {
  const file = transcriptFile(folders);
  if (!existsSync(file) || paths.length === 0) return paths;
  let own = paths;
  for await (const line of (await open(file)).readLines()) {
    if (/"tool_name": ?"WebFetch"/.test(line))
      own = own.filter((path) => !line.includes(`saved_path\\":\\"${path}\\"`));
  }
  return own;
}
