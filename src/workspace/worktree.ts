import { serially } from "../lib/serial.js";
import { titleOf } from "../trigger/title.js";
import { Checks } from "./checks.js";
import { Commits } from "./commits.js";
import { leaveWorkspace, type StartingPoint } from "./entry.js";
import { findHooks } from "./hooks.js";
import { commitRemainingWork, rebaseOnto } from "./remaining-work.js";
import { repairGitDirectory } from "./repair.js";
import type { Workspace } from "./workspace.js";

/** Everything that the action does to the work tree, one thing at a time. */
export function worktreeOf(inside: Workspace, found: StartingPoint) {
  const hooks = findHooks(inside, found.preexisting);
  const commits = new Commits(inside, found.preexisting, hooks);
  const checks = new Checks(inside, found, commits, hooks);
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
  const { journal, sandbox, plan, config } = inside;
  const currentSubject = () =>
    journal.state.agent.todos.find(({ status }) => status === "in_progress")?.content ??
    titleOf(journal.state.task, config);
  return {
    checkpoint: (subject = currentSubject()) => inTurn(() => commits.checkpoint(subject)),
    isBusy: () => busy,
    draft: (previous: string) => queue(() => commits.draft(previous)),
    /** Ends all that the agent started, and commits its work. Safe to repeat. */
    seal: (withHooks: boolean) =>
      inTurn(async () => {
        if (journal.state.sealed) return;
        await sandbox.sweep();
        if (plan.route !== "none") {
          const gather = () => commitRemainingWork(inside, commits, found.preexisting, currentSubject(), withHooks);
          await gather().catch((error) => repairGitDirectory(inside, error).then(gather));
        }
        journal.save({ sealed: true });
      }),
    check: (signal: AbortSignal) => inTurn(async () => (signal.aborted ? [] : checks.run())),
    compareWithStart: () => inTurn(() => checks.compareWithStart()),
    rebase: (onto: string, from: string) => inTurn(() => rebaseOnto(inside, commits, onto, from)),
    leave: () => inTurn(() => leaveWorkspace(inside, found)),
  };
}

export type Worktree = ReturnType<typeof worktreeOf>;
