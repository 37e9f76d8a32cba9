import type { Config } from "./config/config.js";
import type { Job } from "./config/job.js";
import { nextStepStart } from "./config/outputs.js";
import { loadFeatures } from "./features/features.js";
import { putBack } from "./infer-cli/headless.js";
import { messageOf } from "./lib/errors.js";
import { log } from "./lib/log.js";
import { openRun } from "./run/create-context.js";
import { finish, type Resources, tidy } from "./run/finish.js";
import { reopenJournal } from "./run/journal.js";
import { agentEnvironment } from "./sandbox/environment.js";
import { foldersIn } from "./sandbox/folders.js";
import { openSandbox } from "./sandbox/open.js";
import { readStartingPoint } from "./workspace/entry.js";
import { addLaterStepsFiles } from "./workspace/preexisting-changes.js";
import { insideOf } from "./workspace/workspace.js";
import { worktreeOf } from "./workspace/worktree.js";

/** Finishes a run whose main step could not. The agent's git directory is still there, and gets a new sandbox. */
export async function post(job: Job, config: Config, root: string): Promise<void> {
  const folders = foldersIn(root);
  const run = await openRun(job, config, folders, reopenJournal(folders));
  const { admitted, plan, task: request, left, startedAt } = run.journal.state;
  const live: Resources = { stops: [] };
  if (!admitted) return tidy(run, live);
  log.info("The main step did not finish, so this one does.");
  const found = readStartingPoint(folders);
  if (plan && found && !left) {
    const { sandbox: isolate, "pass-paths": passPaths, "pass-env": passEnv } = run.config;
    live.sandbox = openSandbox({ job: run.job, folders, isolate, passPaths, readable: [] });
    live.worktree = Promise.all([live.sandbox, run.identity()]).then(async ([sandbox, identity]) => {
      putBack(run.job.workspace, folders);
      const inside = insideOf({ ...run, sandbox, identity }, plan, agentEnvironment(run.job, passEnv).env);
      // A git directory that the agent wrecked is repaired later.
      await addLaterStepsFiles(
        inside.sandboxGit,
        run.job.workspace,
        found.preexisting,
        nextStepStart(job, startedAt),
      ).catch(() => {});
      return worktreeOf(inside, found);
    });
    await live.worktree.catch((error) => log.warning(`Only the last checkpoint can be delivered: ${messageOf(error)}`));
  }
  if (plan) live.features = await loadFeatures(run.config, request);
  await finish(run, live);
}
