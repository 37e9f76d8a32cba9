// The CLI's Memory tool works on a plain folder in the sandbox. The action fills that folder before the agent starts
// and sends what changed afterwards, so the agent never meets the remote or its credential.
import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../lib/errors.js";
import { linesWithin, oneLine, plural } from "../../lib/format.js";
import { log } from "../../lib/log.js";
import type { Feature, Session } from "../../run/context.js";
import { goOnWithout } from "../../run/journal.js";
import type { Folders } from "../../sandbox/folders.js";
import { changesBetween, entriesFor, INDEX, readFacts } from "./facts.js";
import { isThisRepository, remoteOf, withStore } from "./store.js";

const INDEX_CHARACTERS = 8000;

const TOOL_DESCRIPTION = "Read, write or delete a fact that outlasts this run.";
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
function checkBranch({ config, job, plan }: Session): void {
  const branch = config["memory-branch"];
  const holdsCode = [plan.defaultBranch, plan.base, plan.branch].includes(branch);
  if (holdsCode && isThisRepository(config["memory-repo"], job)) {
    throw new Error(`${branch} holds this repository's code. Set memory-branch to a branch such as agent-memory.`);
  }
}

export const feature: Feature = {
  async start(workplace) {
    const { config, job, journal, plan } = workplace;
    const { facts, pulled, owed } = pathsIn(workplace.folders);
    try {
      if (remoteOf(workplace).usesGitHubToken) log.notice("`memory-repo` is reached with `github-token`.");
      checkBranch(workplace);
    } catch (error) {
      goOnWithout(journal, "Memory is off", error);
      return {};
    }
    mkdirSync(pulled);
    if (config["memory-sync-on-start"] === "pull") {
      await withStore(workplace, (store) => store.pull(pulled)).catch((error) =>
        goOnWithout(journal, "Memory was not read from `memory-repo`", error),
      );
    }
    cpSync(pulled, facts, { recursive: true });
    const writable = !plan.fork && config["memory-sync-on-finish"] === "push";
    if (writable) writeFileSync(owed, "");

    const entries = entriesFor(readFacts(pulled).get(INDEX) ?? "", `${job.owner}/${job.repo}`);
    const lines = entries.map((entry) => oneLine(entry, 400)).reverse();
    return {
      cliEnv: {
        INFER_MEMORY_ENABLED: "true",
        INFER_MEMORY_DIR: facts,
        INFER_MEMORY_BACKEND_TYPE: "local",
        INFER_PROMPTS_TOOLS_MEMORY_DESCRIPTION: TOOL_DESCRIPTION,
      },
      prompt: `${READING} ${writable ? WRITING : "Nothing that you write to Memory in this run is kept."}`,
      // An earlier run's model wrote it, perhaps after reading an outsider's text.
      context: lines.length > 0 ? `The index of your memory:\n${linesWithin(lines, INDEX_CHARACTERS)}` : undefined,
    };
  },

  async finish(run) {
    const { facts, pulled, owed } = pathsIn(run.folders);
    if (!existsSync(owed)) return;
    try {
      const changes = changesBetween(readFacts(pulled), readFacts(facts));
      if (changes.length > 0) {
        await withStore(run, (store) => store.push(changes));
        log.info(`Memory: ${plural(changes.length, "fact")} changed.`);
      }
    } catch (error) {
      log.warning(`Memory was not saved to \`memory-repo\`: ${messageOf(error)}`);
    }
    rmSync(owed);
  },
};
