import { readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { loadInputs } from "../config/config.js";
import type { Job } from "../config/job.js";
import { putBack } from "../infer-cli/headless.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { agentEnvironment } from "../sandbox/environment.js";
import { foldersIn, hostProgramsFile } from "../sandbox/folders.js";
import { endTracked } from "../sandbox/process-tree.js";
import { readStartingPoint, type StartingPoint } from "../workspace/entry.js";
import { addLaterStepsFiles } from "../workspace/preexisting-changes.js";
import { createWorkspace } from "../workspace/workspace.js";
import { createWorktree, type Worktree } from "../workspace/worktree.js";
import type { PlannedRun } from "./context.js";
import { createRunContext } from "./create-context.js";
import { openSandboxFor } from "./enclosure.js";
import { finish, makeRoom, type Resources, tidy } from "./finish.js";
import { reopenJournal } from "./journal.js";

/** When the first other step after `since` began, or Infinity. The runner makes a new state file for each step. */
function nextStepStart({ env: { GITHUB_STATE: own = "" } }: Job, since: number): number {
  const others = readdirSync(dirname(own)).filter((name) => name.startsWith("save_state_") && name !== basename(own));
  const births = others.map((name) => statSync(join(dirname(own), name)).birthtimeMs);
  return Math.min(...births.filter((born) => born > since));
}

/** The agent's git directory is still there, and gets a new sandbox. */
async function reopenWorktree(run: PlannedRun, resources: Resources, start: StartingPoint): Promise<Worktree> {
  const { job, folders, config, journal } = run;
  resources.sandbox = openSandboxFor(run, job.env, []);
  const workspace = await createWorkspace(run, await resources.sandbox, agentEnvironment(job, config["pass-env"]).env);
  putBack(job.workspace, folders);
  const laterSteps = nextStepStart(job, journal.startedAt);
  // A git directory that the agent wrecked fails here, and is repaired when the work is committed.
  await addLaterStepsFiles(workspace, start.preexisting, laterSteps).catch(() => {});
  return createWorktree(workspace, start);
}

/** Finishes a run whose main step could not. */
export async function recoverRun(job: Job, root: string): Promise<void> {
  const folders = foldersIn(root);
  endTracked(hostProgramsFile(folders));
  const journal = reopenJournal(folders);
  const run = await createRunContext(job, loadInputs(job.env).config, folders, journal);
  const { admitted, plan } = journal.run;
  const resources: Resources = { stops: [] };
  if (!admitted) return tidy(run, resources);
  log.info("The main step did not finish, so this one does.");
  await makeRoom(run, resources);
  const start = readStartingPoint(folders);
  if (plan && start && !journal.workspace.left) {
    resources.worktree = reopenWorktree({ ...run, plan }, resources, start);
    await resources.worktree.catch((error) =>
      log.warning(`Only the last checkpoint can be delivered: ${messageOf(error)}`),
    );
  }
  await finish(run, resources, "post");
}
