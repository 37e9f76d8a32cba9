// The agent at work: its tools and the CLI, and the checkpoints and checks around them.

import { fileNoter } from "../agent/file-notes.js";
import { pathsInCall } from "../agent/instructions.js";
import { runAgent } from "../agent/loop.js";
import { HISTORY_IS_CUT } from "../agent/prompts.js";
import { resultCharacters } from "../agent/run-calls.js";
import { noteBlocked, recordTodos } from "../agent/state.js";
import { serveCommands } from "../broker/commands.js";
import { explainWall } from "../broker/network/blocked.js";
import { checkOtherBranches } from "../delivery/other-pulls.js";
import { deadlineOf } from "../github/token.js";
import { CliDoor } from "../infer-cli/door.js";
import { fetchDomains } from "../infer-cli/settings.js";
import { Transcript } from "../infer-cli/transcript.js";
import { startEarly } from "../lib/async.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { Progress } from "../report/progress.js";
import { transcriptFile } from "../sandbox/folders.js";
import { guardedBash } from "../tools/bash.js";
import { commandOnlyReads, onlyReads, readsDependencies } from "../tools/only-reads.js";
import { createTools, type Tool, type ToolSetting } from "../tools/toolbox.js";
import { fileChangedBy, filesWrittenBy, isSourceFile } from "../tools/written-files.js";
import { withTrailers } from "../workspace/commit-message.js";
import { DISK_FULL, isDiskFull } from "../workspace/disk.js";
import { historyNeededBy, RECENT_HISTORY } from "../workspace/history.js";
import { otherBranches } from "../workspace/lineage.js";
import { type CheckResult, hasWork } from "../workspace/state.js";
import type { Ending } from "./context.js";
import { conversationsOf } from "./conversation.js";
import { linkTranscript } from "./leftovers.js";
import type { Listener } from "./listener.js";
import type { Prepared } from "./set-up.js";

const WIP_EVERY_MS = 180_000;

function toolSetting({ session, allowList }: Prepared): ToolSetting {
  const { config, job, folders, journal, plan } = session.run;
  const { sandbox, spawnOptions } = session.workspace;
  return {
    sandbox,
    spawnOptions,
    folders,
    allowList,
    isolated: config.sandbox,
    verifyCommand: plan.fork ? "" : config["verify-command"],
    commandTimeoutMinutes: config["command-timeout-minutes"],
    fetchDomains: fetchDomains(config, job.env),
    resultCharacters: resultCharacters(session),
    onBlocked: (command, entry) => noteBlocked(journal.agent, command, entry),
    prepareCommand: (command) => withTrailers(session.workspace, command),
    explain: (result) => explainWall(result, session.run),
  };
}

/** Commits the todos that are newly completed, and pushes them in the background. Tells how far the latest commit is. */
function checkpointer({ session, worktree, checkpoints }: Prepared) {
  const { journal, plan } = session.run;
  const taken = new Set<string>();
  const latest = { committed: Promise.resolve(), scanned: Promise.resolve() };
  return () => {
    const done = journal.agent.todos.filter(({ status, content }) => status === "completed" && !taken.has(content));
    if (done.length === 0 || plan.route === "none") return latest;
    for (const { content } of done) taken.add(content);
    latest.committed = new Promise((onCommitted) => {
      // The first is the commit's subject, and any others are its body.
      latest.scanned = worktree
        .checkpoint(done.map(({ content }) => content).join("\n\n"), onCommitted)
        .then(() => checkpoints.pushCompletedTodo())
        .catch((error) => log.info(`No checkpoint this time: ${messageOf(error)}`))
        .finally(onCommitted);
    });
    return latest;
  };
}

/** Commits the work and runs its checks. Returns those that failed. */
async function commitAndCheck(
  { session, worktree, checkpoints }: Prepared,
  progress: Progress,
): Promise<CheckResult[]> {
  const { config, journal } = session.run;
  await worktree.commitRemainingWork("main");
  if (!hasWork(journal) && otherBranches(journal).length === 0) return [];
  if (config["verify-command"]) {
    // A check may take long enough for the runner to die, so the work goes out first.
    void checkpoints.push();
    progress.update("Running the checks…");
  }
  const own = hasWork(journal) ? await worktree.check() : [];
  const results = [...own, ...(await checkOtherBranches(session.run, worktree))];
  if (config["verify-command"]) progress.update("Fixing what the checks found…");
  return results
    .filter((check) => !check.passed)
    .map((check) => ({ ...check, output: explainWall({ code: 1, output: check.output }, session.run).output }));
}

/** The first model call waits for `acknowledged`, the first comment. */
export async function work(
  prepared: Prepared,
  progress: Progress,
  listener: Listener,
  acknowledged: Promise<unknown>,
): Promise<Ending> {
  const { session, worktree, checkpoints, extras, instructions, fetchHistory, checksHistory } = prepared;
  const { run, broker } = session;
  const { config, folders, journal, plan } = run;

  serveCommands(folders.bin, Object.assign({}, ...extras.map(({ commands }) => commands)), broker);
  linkTranscript(transcriptFile(folders));
  const transcript = new Transcript(transcriptFile(folders), config["mirror-agent-logs"] ?? config.debug);
  const setting = toolSetting(prepared);

  const fileNotes = fileNoter(run, worktree);
  const commitTodos = checkpointer(prepared);
  const runHook = guardedBash(session.workspace.shell, setting);
  const cli = new CliDoor(session, {
    options: Object.assign({}, ...extras.map((extra) => extra.cli)),
    transcript,
    async bash(args, input) {
      if (!commandOnlyReads(args[1] ?? "")) await worktree.beforeChange();
      return runHook(args, input);
    },
    onTodos(todos) {
      recordTodos(journal, todos);
      commitTodos();
      progress.update();
    },
  });

  const notes: string[] = [];
  // A run without a thread has nothing else to go on, and its scripts may read the history too.
  const leastHistory = run.task.subject ? 0 : RECENT_HISTORY;
  void fetchHistory(leastHistory);
  startEarly(instructions.findScoped());

  // A plan written as todos would read as work left undone.
  const suitsTask = ({ definition }: Tool) => run.task.intent !== "plan" || definition.function.name !== "TodoWrite";
  const every = Math.min(WIP_EVERY_MS, ((deadlineOf(run) ?? Number.POSITIVE_INFINITY) - journal.startedAt) / 5);
  const saving = setInterval(() => plan.route !== "none" && checkpoints.saveWip(), every);
  log.info(`The agent starts, on ${journal.run.model}.`);
  try {
    // The provider's library loads while the CLI starts.
    await Promise.all([cli.start(), session.models.warmUp?.(journal.run.model), acknowledged]);
    // Set-up and the tools' worker start only now, so that they do not slow the way to the first model call.
    worktree.prepare();
    return await runAgent({
      session,
      ...conversationsOf(prepared, cli.instructions),
      tools: [...createTools(setting).filter(cli.isSwitchedOn), ...cli.tools.filter(suitsTask)],
      cli,
      transcript,
      async beforeCall(call) {
        const depth = Math.max(leastHistory, historyNeededBy(String(call.args.command ?? "")));
        const needsSetup = !onlyReads(call) || readsDependencies(call);
        const hasHistory = await fetchHistory(Math.max(depth, needsSetup ? checksHistory : 0));
        if (!hasHistory && depth > leastHistory) notes.push(HISTORY_IS_CUT);
        // A completed todo's commit must hold exactly the work before it. The scan may replace it, which git would show.
        const { committed, scanned } = commitTodos();
        await (call.name === "Bash" ? scanned : committed);
        if (needsSetup) await worktree.beforeChange(fileChangedBy(call, run.job.workspace));
        // Before the call, or it would be blamed for the connections that set-up tried.
        notes.push(...worktree.takeSetupNotes().map((output) => explainWall({ code: 1, output }, run).output));
        const written = filesWrittenBy(call, run.job.workspace);
        for (const file of written) worktree.writtenByHand.add(file);
        await worktree.ignoredFiles.watch(call.name === "Bash" ? written.filter(isSourceFile) : written, isSourceFile);
        worktree.reopen();
        if (isDiskFull(run)) run.end(DISK_FULL);
      },
      instructionsFor: (calls) => instructions.forPaths(calls.flatMap((call) => pathsInCall(call, run.job.workspace))),
      takeNotes: async (calls) => [...notes.splice(0), ...(await fileNotes(calls))],
      takeRequests() {
        const requests = listener.take();
        if (requests.length > 0) progress.update();
        return requests;
      },
      check: () => commitAndCheck(prepared, progress),
    });
  } finally {
    clearInterval(saving);
    await cli.close();
  }
}
