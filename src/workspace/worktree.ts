import { serially } from "../edges/serial.js";
import { Checks } from "./checks.js";
import { Commits } from "./commits.js";
import { type Found, leaveWorkspace } from "./entry.js";
import { findHooks } from "./hooks.js";
import type { Inside } from "./inside.js";
import { rebaseOnto, settle } from "./settle.js";

/** Everything that the action does to the work tree, one thing at a time. */
export function worktreeOf(inside: Inside, found: Found) {
  const hooks = findHooks(inside, found.dirt);
  const commits = new Commits(inside, found.dirt, hooks);
  const checks = new Checks(inside, found, commits, hooks);
  const inTurn = serially();
  const { journal, sandbox, plan } = inside;
  return {
    checkpoint: (subject: string) => inTurn(() => commits.checkpoint(subject)),
    draft: (previous: string) => inTurn(() => commits.draft(previous)),
    /** Ends all that the agent started, and commits its work. Safe to repeat. */
    seal: (subject: string, withHooks: boolean) =>
      inTurn(async () => {
        if (journal.state.sealed) return;
        await sandbox.sweep();
        if (plan.route !== "none") await settle(inside, commits, found.dirt, subject, withHooks);
        journal.save({ sealed: true });
      }),
    check: (signal: AbortSignal) => inTurn(() => checks.run(signal)),
    compareWithStart: (signal: AbortSignal) => inTurn(() => checks.compareWithStart(signal)),
    rebase: (onto: string, from: string) => inTurn(() => rebaseOnto(inside, commits, onto, from)),
    leave: () => inTurn(() => leaveWorkspace(inside, found)),
  };
}

export type Worktree = ReturnType<typeof worktreeOf>;
