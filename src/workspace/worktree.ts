import { serially } from "../lib/async.js";
import type { Phase } from "../run/context.js";
import { titleOf } from "../trigger/words.js";
import { Checks } from "./checks.js";
import { Commits } from "./commits.js";
import { leaveWorkspace, repairGitDirectory, type StartingPoint } from "./entry.js";
import { findHooks } from "./hooks.js";
import { commitRemainingWork, rebaseOnto } from "./remaining-work.js";
import type { Workspace } from "./workspace.js";

/** Everything that the action does to the work tree, one thing at a time. */
export function createWorktree(workspace: Workspace, found: StartingPoint) {
  const hooks = findHooks(workspace, found.preexisting);
  const commits = new Commits(workspace, found.preexisting, hooks);
  const checks = new Checks(workspace, found, commits, hooks);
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
    checkpoint: (subject = currentSubject()) => inTurn(() => commits.checkpoint(subject)),
    isBusy: () => busy,
    draft: (previous: string) => queue(() => commits.draft(previous)),
    /** Ends all that the agent started, and commits its work. Safe to repeat. */
    commitRemainingWork: (phase: Phase) =>
      inTurn(async () => {
        if (journal.workspace.allCommitted) return;
        await workspace.sandbox.sweep();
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
    leave: () => inTurn(() => leaveWorkspace(workspace, found)).then(() => journal.save("workspace", { left: true })),
  };
}

export type Worktree = ReturnType<typeof createWorktree>;
