import { readHead } from "../git/status.js";
import { serially } from "../lib/async.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { Phase } from "../run/context.js";
import { subjectOfRest } from "./commit-message.js";
import { commitCheckpoint, draftOtherBranches, draftWork, type PushRequest, takePush } from "./commits.js";
import { Dependencies } from "./dependencies.js";
import { isDiskFull } from "./disk.js";
import { leaveWorkspace, repairGitDirectory, type StartingPoint } from "./entry.js";
import { findHooks } from "./hooks.js";
import { IgnoredFiles } from "./ignored-files.js";
import { isRunsWork } from "./lineage.js";
import { commitRemainingWork, rebaseOnto } from "./remaining-work.js";
import { endSetup, removeSetupFiles } from "./setup-files.js";
import type { SetupPlan } from "./setup-plan.js";
import { findByProducts } from "./staging.js";
import { tipOf } from "./state.js";
import { type CommitToCheck, failIfRewriting, runChecks, Verifier } from "./verify.js";
import type { EnteredWorkspace, Workspace } from "./workspace.js";

/** Everything that the action does to the work tree, one thing at a time. */
export async function createWorktree(bare: Workspace, found: StartingPoint, setup?: SetupPlan) {
  const workspace: EnteredWorkspace = { ...bare, preexisting: found.preexisting, writtenByHand: new Set() };
  workspace.hooks = await findHooks(workspace, false);
  const dependencies = setup && new Dependencies(workspace, found, setup);
  const ignoredFiles = new IgnoredFiles(workspace);
  const verifier = new Verifier(workspace, found, dependencies);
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
  return {
    /** Begins what the agent's first change must wait for, beside the model's first calls. */
    prepare(): void {
      dependencies?.start();
      if (!setup?.online.length && !setup?.offline.length) verifier.start();
    },
    /** Call this before the agent changes or runs anything. `file` is given if it is all that changes. */
    async beforeChange(file?: string): Promise<void> {
      if (!isAgents()) {
        await dependencies?.handOver();
        // Set-up may have generated hooks.
        workspace.hooks = await findHooks(workspace, true);
        verifier.start();
      }
      // A checkpoint's hooks may follow, and change anything.
      await verifier.beforeChange(workspace.hooks ? undefined : file);
    },
    ignoredFiles,
    writtenByHand: workspace.writtenByHand,
    byProducts: async () => (isAgents() && plan.route !== "none" ? findByProducts(workspace) : []),
    takeSetupNotes: () => dependencies?.takeNotes() ?? [],
    /** After `onCommitted`, files may change again. The commit is then still to be scanned. */
    checkpoint: (subject = subjectOfRest(workspace.run), onCommitted?: () => void) =>
      inTurn(async () => void (isAgents() && (await commitCheckpoint(workspace, subject, onCommitted)))),
    isBusy: () => busy,
    takePush: (request: PushRequest) => inTurn(() => takePush(workspace, request)),
    /** Nothing while the agent is on another base: a later run would take those files for work on this one. */
    draft: (previous: string) =>
      queue(async () => {
        if (!isAgents()) return undefined;
        const { head, branch } = await readHead(workspace.sandboxGit);
        return (await isRunsWork(workspace, head, branch)) ? (await draftWork(workspace, previous)).commit : undefined;
      }),
    draftOthers: (previousOf: (name: string) => string | undefined) =>
      queue(async () =>
        isAgents() && !journal.workspace.allCommitted ? draftOtherBranches(workspace, previousOf) : [],
      ),
    /** The files that a commit would leave out now. */
    previewSecrets: () =>
      queue(async () => (isAgents() ? (await draftWork(workspace, tipOf(workspace.run))).withheld : [])),
    /** Ends all that the agent started, and commits its work. Safe to repeat. */
    commitRemainingWork: (phase: Phase) =>
      inTurn(async () => {
        if (journal.workspace.allCommitted) return;
        await dependencies?.stop();
        await workspace.sandbox.sweep();
        // Main may have been killed in the middle of set-up.
        await endSetup(workspace, found);
        if (plan.route !== "none") {
          const gather = () => commitRemainingWork(workspace, phase === "main");
          await gather().catch((error) => {
            if (isDiskFull(workspace.run)) throw error;
            return repairGitDirectory(workspace, error).then(gather);
          });
          await ignoredFiles.keep();
        }
        journal.save("workspace", { allCommitted: true });
      }),
    /** The agent works on, so there will be more to commit. */
    reopen: () => journal.workspace.allCommitted && journal.save("workspace", { allCommitted: false }),
    check: () => inTurn(async () => (signal.aborted ? [] : runChecks(workspace, found, verifier))),
    /** Runs `verify-command` on any commit, once the work is committed. Nothing if there is no such command. */
    checkCommit: (wanted: CommitToCheck) =>
      inTurn(async () => (config["verify-command"] ? failIfRewriting(await verifier.check(wanted)) : undefined)),
    rebase: (onto: string, from: string) => inTurn(() => rebaseOnto(workspace, onto, from)),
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

export type Worktree = Awaited<ReturnType<typeof createWorktree>>;
