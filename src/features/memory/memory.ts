// The CLI's Memory tool works on a plain folder in the sandbox. The action fills that folder before the agent starts
// and sends what changed afterwards, so the agent never meets the remote or its credential.

import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { AgentExtras, Session } from "../../agent/session.js";
import { messageOf } from "../../lib/errors.js";
import { linesWithin, oneLine, plural } from "../../lib/format.js";
import { log } from "../../lib/log.js";
import type { PlannedRun, RunContext } from "../../run/context.js";
import type { Folders } from "../../sandbox/folders.js";
import { changesBetween, entriesFor, INDEX, readFacts } from "./facts.js";
import { isThisRepository, pullFacts, pushFacts, remoteOf } from "./store.js";

const INDEX_CHARACTERS = 8000;

const READING =
  "Memory holds notes from earlier runs, which may be out of date. Read those that the index shows to matter.";
const WRITING =
  "Before you finish, save what a later run would need and the code does not say: one short fact each, and no secrets. Correct or delete a fact that proved wrong.";

const pathsIn = (folders: Folders) => ({
  /** The agent's folder. */
  facts: join(folders.agent, "memory"),
  /** That folder as it was handed over. */
  pulled: join(folders.private, "memory-pulled"),
  /** Exists while a push is owed, so that post makes it after a kill. */
  owed: join(folders.private, "memory-owed"),
});

/** Memory is pushed with no review, so it must never land on a branch that holds the repository's code. */
function checkBranch({ config, job, plan }: PlannedRun): void {
  const branch = config["memory-branch"];
  const holdsCode = [plan.defaultBranch, plan.base, plan.branch].includes(branch);
  if (holdsCode && isThisRepository(config["memory-repo"], job)) {
    throw new Error(`${branch} holds this repository's code. Set memory-branch to a branch such as agent-memory.`);
  }
}

export async function startMemory({ run }: Session): Promise<AgentExtras> {
  const { config, job, journal, plan } = run;
  const { facts, pulled, owed } = pathsIn(run.folders);
  try {
    if (remoteOf(run).usesGitHubToken) log.notice("`memory-repo` is reached with `github-token`.");
    checkBranch(run);
  } catch (error) {
    journal.noteFailure("Memory is off", error);
    return {};
  }
  mkdirSync(pulled);
  if (config["memory-sync-on-start"] === "pull") {
    await pullFacts(run, pulled).catch((error) => journal.noteFailure("Memory was not read from `memory-repo`", error));
  }
  cpSync(pulled, facts, { recursive: true });
  const writable = !plan.fork && config["memory-sync-on-finish"] === "push";
  if (writable) writeFileSync(owed, "");

  const entries = entriesFor(readFacts(pulled).get(INDEX) ?? "", `${job.repository}`);
  const lines = entries.map((entry) => oneLine(entry, 400)).reverse();
  return {
    cli: { memoryFolder: facts },
    prompt: `${READING} ${writable ? WRITING : "Nothing that you write to Memory in this run is kept."}`,
    // An earlier run's model wrote it, perhaps after reading an outsider's text.
    context: lines.length > 0 ? `The index of your memory:\n${linesWithin(lines, INDEX_CHARACTERS)}` : undefined,
  };
}

export async function saveMemory(run: RunContext): Promise<void> {
  const { facts, pulled, owed } = pathsIn(run.folders);
  if (!existsSync(owed)) return;
  try {
    const changes = changesBetween(readFacts(pulled), readFacts(facts));
    if (changes.length > 0) {
      await pushFacts(run, changes);
      log.info(`Memory: ${plural(changes.length, "fact")} changed.`);
    }
  } catch (error) {
    log.warning(`Memory was not saved to \`memory-repo\`: ${messageOf(error)}`);
  }
  rmSync(owed);
}
