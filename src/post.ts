import { putBack } from "./agent/cli-aside.js";
import type { Config } from "./config/config.js";
import { foldersIn } from "./edges/folders.js";
import type { Job } from "./edges/job.js";
import { reopenJournal } from "./edges/journal.js";
import { log } from "./edges/log.js";
import { nextStepStart } from "./edges/runner.js";
import { agentEnvironment } from "./edges/sandbox/environment.js";
import { openSandbox } from "./edges/sandbox/open.js";
import { loadFeatures } from "./features.js";
import { finish, type Live, tidy } from "./finish.js";
import { openRun } from "./open.js";
import { messageOf } from "./values/error.js";
import { addLaterDirt } from "./workspace/dirt.js";
import { readFound } from "./workspace/entry.js";
import { insideOf } from "./workspace/inside.js";
import { worktreeOf } from "./workspace/worktree.js";

/** Finishes a run whose main step could not. The agent's git directory is still there, and gets a new sandbox. */
export async function post(job: Job, config: Config, root: string): Promise<void> {
  const folders = foldersIn(root);
  const run = await openRun(job, config, folders, reopenJournal(folders));
  const { admitted, plan, request, left, startedAt } = run.journal.state;
  const live: Live = { stops: [] };
  if (!admitted) return tidy(run, live);
  log.info("The main step did not finish, so this one does.");
  const found = readFound(folders);
  if (plan && found && !left) {
    const { sandbox: isolate, "pass-paths": passPaths, "pass-env": passEnv } = run.config;
    live.sandbox = openSandbox({ job: run.job, folders, isolate, passPaths, readable: [] });
    live.worktree = Promise.all([live.sandbox, run.identity()]).then(async ([sandbox, identity]) => {
      putBack(run.job.workspace, folders);
      const inside = insideOf({ ...run, sandbox, identity }, plan, agentEnvironment(run.job, passEnv).env);
      // A git directory that the agent wrecked is repaired later.
      await addLaterDirt(inside.git, run.job.workspace, found.dirt, nextStepStart(job, startedAt)).catch(() => {});
      return worktreeOf(inside, found);
    });
    await live.worktree.catch((error) => log.warning(`Only the last checkpoint can be delivered: ${messageOf(error)}`));
  }
  if (plan) live.features = await loadFeatures(run.config, request);
  await finish(run, live);
}
