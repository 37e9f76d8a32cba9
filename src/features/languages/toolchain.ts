import { rm } from "node:fs/promises";
import { find } from "@actions/tool-cache";
import type { Language } from "../../config/inputs.js";
import { downloader, storeTool, toolFolder } from "../../lib/download.js";
import { ActionError } from "../../lib/errors.js";
import { log } from "../../lib/log.js";
import type { PlannedRun } from "../../run/context.js";
import { programOutput } from "../../sandbox/process.js";
import { installerHost, installerOptions } from "../installer.js";
import { readVersionFile } from "./version-files.js";

export const ownStep = (language: Language) =>
  `install ${language} in an earlier step and take it out of \`languages\`.`;

export const downloadSite = ({ folders }: PlannedRun, language: Language) =>
  downloader(folders.private, `Run it again, or ${ownStep(language)}`);

/** The address in the step's variable, or the official one. */
export const siteUrl = ({ job }: PlannedRun, variable: string, official: string) =>
  (job.env[variable]?.trim() || official).replace(/\/+$/, "");

/** On a fork's pull request the checkout may be the fork's, whose files configure nothing. */
export const versionFile = ({ job, plan }: PlannedRun, name: string) =>
  plan.fork ? "" : readVersionFile(job.workspace, name);

export function noRelease(language: Language, wanted: string, file: string): ActionError {
  return new ActionError(
    `No official ${language} build for this runner matches ${wanted}.`,
    `Check the version in \`${file}\`, or ${ownStep(language)}`,
  );
}

/** The folder of the tool cache's newest version in `range`, or else the one that `install` fills. */
export async function cachedOr(tool: string, range: string, install: () => Promise<string>): Promise<string> {
  const folder = find(tool, range) || (await install());
  log.info(`${tool} ${range}: ${folder}`);
  return folder;
}

/** Moves an archive's one top folder into the tool cache. */
export async function unpackTool(run: PlannedRun, tool: string, version: string, archive: string): Promise<string> {
  const folder = toolFolder(run.job.toolCache, tool, version);
  const tar = ["tar", "-xzf", archive, "--no-same-owner", "--strip-components=1", "-C"];
  await storeTool(folder, (staging) => programOutput(installerHost(run.job), [...tar, staging], installerOptions(run)));
  await rm(archive);
  return folder;
}
