// A check needs the dependencies that its commit locks. Those in the checkout may be another commit's.

import { join, posix } from "node:path";
import { differingPaths, readablePath } from "../git/status.js";
import { clipStart } from "../lib/format.js";
import { codeList } from "../lib/markdown.js";
import type { Dependencies } from "./dependencies.js";
import type { StartingPoint } from "./entry.js";
import { isDependencyFile, type Project } from "./projects.js";
import { asUpdate, dependencyFiles, givenStep, projectsAmong, reachesNoRegistry } from "./setup-plan.js";
import { discardAfterCheck } from "./staging.js";
import type { Workspace } from "./workspace.js";

/** Installs, behind the wall, what differs. Returns why the check cannot count, or what a reader should know of it. */
export async function matchDependencies(
  workspace: Workspace,
  found: StartingPoint,
  commit: string,
  mayInstall: boolean,
  dependencies?: Dependencies,
): Promise<{ failure?: string; note?: string }> {
  const { hostGit, plan, config, job } = workspace.run;
  const installedFor = dependencies?.succeeded ? plan.start : found.head;
  const differing = await differingPaths(hostGit, installedFor, commit);
  const changed = differing.map(readablePath).filter(isDependencyFile);
  const outdated = [...(dependencies?.outdatedLocks ?? [])].filter((lock) => !changed.includes(lock));
  if (outdated.length > 0 && (changed.length === 0 || !mayInstall))
    return { failure: `A fresh clone cannot be installed, as ${codeList(outdated)} is behind its manifest.` };
  if (changed.length === 0) return {};
  const projects = await projectsAmong(hostGit, await dependencyFiles(hostGit, commit));
  const stale = projects.filter(({ name, pinnedBy = name }) => changed.includes(pinnedBy) || outdated.includes(name));
  const notInstalled = (left: Project[]) => {
    const names = left.map(({ name }) => name);
    const note = `Nothing was installed for the changed ${codeList(names)}, so it may have run on other versions.`;
    return names.length > 0 ? { note } : {};
  };
  if (!dependencies || !mayInstall)
    return notInstalled(stale.filter(({ folder, isInstalledIn }) => isInstalledIn?.(join(job.workspace, folder))));

  const given = config["setup-command"];
  // A manifest also holds scripts and settings. If its dependencies change, so does the lock file beside it.
  const isLocked = (path: string) =>
    !path.endsWith(".txt") && projects.some(({ folder, locked }) => locked && folder === posix.dirname(path));
  const ownSteps = stale.length > 0 || !changed.every(isLocked) ? [givenStep(given || "")] : [];
  const left = given ? [] : stale.filter(({ locked }) => !locked && reachesNoRegistry(config));
  // Only the strict install tells whether the changed manifest now fits its lock file.
  const stepFor = (project: Project) => (outdated.includes(project.name) ? project : asUpdate(project));
  for (const step of given ? ownSteps : stale.filter((project) => !left.includes(project)).map(stepFor)) {
    const [failed] = await dependencies.runStep(step, false, workspace);
    // The hosts that are allowed may not include its registry, and most edits of a manifest need no install.
    if (failed && step.locked === false) left.push(...stale.filter(({ name }) => name === step.name));
    else if (failed)
      return { failure: `Set-up failed for this commit's ${step.name}:\n${clipStart(failed.output, 4000)}` };
  }
  await discardAfterCheck(workspace, found, { keepNew: true });
  return notInstalled(left);
}
