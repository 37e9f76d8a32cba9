import { serially } from "../lib/async.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { Phase } from "../run/context.js";
import { titleOf } from "../trigger/words.js";
import { Checks } from "./checks.js";
import { Commits } from "./commits.js";
import { Dependencies } from "./dependencies.js";
import { leaveWorkspace, repairGitDirectory, type StartingPoint } from "./entry.js";
import { findHooks } from "./hooks.js";
import { commitRemainingWork, rebaseOnto } from "./remaining-work.js";
import { endSetup, removeSetupFiles } from "./setup-files.js";
import type { SetupPlan } from "./setup-plan.js";
import type { Workspace } from "./workspace.js";

function commitsAndChecks(workspace: Workspace, found: StartingPoint) {
  const hooks = findHooks(workspace, found.preexisting);
  const commits = new Commits(workspace, found.preexisting, hooks);
  return { commits, checks: new Checks(workspace, found, commits, hooks) };
}

/** Everything that the action does to the work tree, one thing at a time. */
export function createWorktree(workspace: Workspace, found: StartingPoint, setup?: SetupPlan) {
  let { commits, checks } = commitsAndChecks(workspace, found);
  const dependencies = setup && new Dependencies(workspace, found, setup);
  /** Until then the work tree is set-up's, and the agent has changed nothing that could be committed. */
  const isAgents = () => dependencies?.handedOver ?? true;
  const queue = serially();
  let busy = false;
  /** For work that may run the repository's hooks and checks. */
  const inTurn = <T>(task: () => Promise<T>) =>
    queue(() => {
      busy = true;
      return task().finally(() => {
        busy = false;
      });
    });
  const { journal, plan, config, signal } = workspace.run;
  const currentSubject = () =>
    journal.agent.todos.find(({ status }) => status === "in_progress")?.content ?? titleOf(journal.task, config);
  return {
    startSetup: () => dependencies?.start(),
    /** Call this before the agent changes or runs anything. */
    async awaitSetup(): Promise<void> {
      if (isAgents()) return;
      await dependencies?.handOver();
      // Set-up may have generated hooks.
      ({ commits, checks } = commitsAndChecks(workspace, found));
    },
    takeSetupNotes: () => dependencies?.takeNotes() ?? [],
    checkpoint: (subject = currentSubject()) =>
      inTurn(async () => void (isAgents() && (await commits.checkpoint(subject)))),
    isBusy: () => busy,
    draft: (previous: string) => queue(async () => (isAgents() ? (await commits.draft(previous)).commit : undefined)),
    /** The files that a commit would leave out now. */
    previewSecrets: () => queue(async () => (isAgents() ? (await commits.draft(commits.tip)).withheld : [])),
    /** Ends all that the agent started, and commits its work. Safe to repeat. */
    commitRemainingWork: (phase: Phase) =>
      inTurn(async () => {
        if (journal.workspace.allCommitted) return;
        await dependencies?.stop();
        await workspace.sandbox.sweep();
        // Main may have been killed in the middle of set-up.
        await endSetup(workspace, found);
        if (plan.route !== "none") {
          const gather = () =>
            commitRemainingWork(workspace, commits, found.preexisting, currentSubject(), phase === "main");
          await gather().catch((error) => repairGitDirectory(workspace, error).then(gather));
        }
        journal.save("workspace", { allCommitted: true });
      }),
    /** The agent works on, so there will be more to commit. */
    reopen: () => journal.workspace.allCommitted && journal.save("workspace", { allCommitted: false }),
    check: () => inTurn(async () => (signal.aborted ? [] : checks.run())),
    compareWithStart: () => inTurn(() => checks.compareWithStart()),
    rebase: (onto: string, from: string) => inTurn(() => rebaseOnto(workspace, commits, onto, from)),
    leave: () =>
      inTurn(async () => {
        await removeSetupFiles(workspace, found).catch((error) =>
          log.warning(`Set-up's files stay: ${messageOf(error)}`),
        );
        await leaveWorkspace(workspace, found);
        journal.save("workspace", { left: true });
      }),
  };
}

export type Worktree = ReturnType<typeof createWorktree>;
