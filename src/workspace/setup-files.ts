// What set-up leaves in the checkout. It is not the agent's work, it outlasts each check, and later steps never see it.

import { readStatus, restorePaths, type StatusEntry } from "../git/status.js";
import { clearWayTo, type StartingPoint, saveStartingPoint, switchToBranch } from "./entry.js";
import { changedSince, preexistingTest, recordPreexistingChanges } from "./preexisting-changes.js";
import { isDependencyFile } from "./projects.js";
import { removePaths, type Workspace } from "./workspace.js";

export interface SetupFiles {
  /** Set-up has begun and its files are not yet listed, so the agent has changed nothing. */
  unfinished: boolean;
  /** Untracked and ignored files, and folders with a trailing slash. */
  added: string[];
  /** Tracked files that no earlier step had changed. */
  changed: string[];
}

/** These hold many thousands of files, and gain more whenever tests run, so each counts as a whole. */
const installedFolder = (path: string) => /^(.*?\/)??(node_modules|\.venv)\//.exec(path)?.[0];

/** From here on the post step takes all that is new in the checkout for set-up's. */
export function beginSetup({ run: { folders } }: Workspace, found: StartingPoint): void {
  found.setup = { added: [], changed: [], ...found.setup, unfinished: true };
  saveStartingPoint(folders, found);
}

/** Puts the work tree back on the run's start, whatever set-up did to the files that differ. */
export async function returnToStart(workspace: Workspace): Promise<void> {
  const { sandboxGit, script } = workspace;
  const { plan } = workspace.run;
  if ((await script("rm -f .git/index.lock; git rev-parse HEAD", [])).trim() === plan.start) return;
  await clearWayTo(sandboxGit, await readStatus(sandboxGit), plan.start);
  await switchToBranch(workspace, [plan.start]);
}

/** Adds set-up's files to those that were there before the agent. Does nothing unless set-up is unfinished. */
export async function endSetup(workspace: Workspace, found: StartingPoint): Promise<void> {
  const { sandboxGit, script } = workspace;
  const { folders, config } = workspace.run;
  const { preexisting, setup } = found;
  if (!setup?.unfinished) return;
  await returnToStart(workspace);
  const wasThere = preexistingTest(preexisting);
  const status = await readStatus(sandboxGit, ["--ignored=matching"]);
  // `go mod download` completes go.sum. The agent would not see what CI does, and no commit would get those lines.
  const isMended = ({ path, committed }: StatusEntry) =>
    committed && !config["setup-command"] && isDependencyFile(path) && !wasThere(path, true);
  await restorePaths(
    sandboxGit,
    status.entries.filter(isMended).map(({ path }) => path),
  );
  const entries = status.entries.filter((entry) => !isMended(entry));
  const fresh = entries.filter(({ path, committed }) => !wasThere(path, committed));
  const earlierFolders = new Set(preexisting.foreign.map(installedFolder));
  const wholeFolder = (path: string) => (earlierFolders.has(installedFolder(path)) ? undefined : installedFolder(path));
  const added = [...new Set(fresh.flatMap(({ path, committed }) => (committed ? [] : (wholeFolder(path) ?? path))))];
  const tracked = entries.filter(({ committed }) => committed);
  const { since, changed } = await recordPreexistingChanges(workspace, tracked, preexisting.scratch);
  Object.assign(preexisting, { since, changed, foreign: [...preexisting.foreign, ...added] });
  found.setup = {
    unfinished: false,
    added: [...setup.added, ...added],
    changed: [...setup.changed, ...fresh.flatMap(({ path, committed }) => (committed ? path : []))],
  };
  saveStartingPoint(folders, found);
  // Keeps them from the agent's `git status`, `git add` and `git clean`. Without the sandbox this is the real file.
  const patterns = added.filter(wholeFolder).map((folder) => `\n/${folder.replace(/[*?[\\]/g, "\\$&")}\n`);
  if (config.sandbox && patterns.length > 0) {
    await script("cat >> .git/info/exclude", [], { input: Buffer.from(patterns.join(""), "latin1") });
  }
}

/** An install may be cut short, or lead to stores that end with the sandbox. Later steps are better off without it. */
export async function removeSetupFiles(workspace: Workspace, { preexisting, setup }: StartingPoint): Promise<void> {
  const { sandboxGit } = workspace;
  if (!setup) return;
  const isSetups = preexistingTest({ foreign: setup.added, changed: setup.changed.map((path) => [path]) });
  const { entries } = await readStatus(sandboxGit, ["--ignored=matching"]);
  const left = entries.filter(({ path, committed }) => isSetups(path, committed));
  const added = left.flatMap(({ path, committed }) => (committed ? [] : path));
  // The work tree may hold the only copy of the agent's edit.
  const isEdited = (path: string) => changedSince(workspace.run.job.workspace, path, preexisting.since);
  const changed = left.flatMap(({ path, committed }) => (committed && !isEdited(path) ? path : []));
  await removePaths(workspace, added);
  await restorePaths(sandboxGit, changed);
}
