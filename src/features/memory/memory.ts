import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { unescape as unescapePercents } from "node:querystring";
import type { AgentExtras, Session } from "../../agent/session.js";
import type { Env, Job } from "../../config/job.js";
import { listTree, writeEntries } from "../../git/objects.js";
import { openSharedBranch, type SharedBranch } from "../../git/shared-branch.js";
import { messageOf } from "../../lib/errors.js";
import { linesWithin, oneLine, plural } from "../../lib/format.js";
import { log } from "../../lib/log.js";
import type { PlannedRun, RunContext } from "../../run/context.js";
import type { Folders } from "../../sandbox/folders.js";
import { shellQuote } from "../../sandbox/shell.js";
import { changesBetween, entriesFor, type FactChange, INDEX, isMemoryFile, mergeIndex, readFacts } from "./facts.js";

interface Remote {
  /** Without any credential. */
  url: string;
  /** For HTTP. Without it or `usesGitHubToken`, git uses the runner's own credentials. */
  token?: string;
  /** For ssh, likewise. */
  key?: string;
  usesGitHubToken?: boolean;
}

const SCP_LIKE = /^(?:\w[\w.-]*@)?(\w[\w.-]*):(?!\/\/|:)(\S+)$/;

/** Every accepted form, as a URL. */
function locate(given: string, job: Job): URL {
  const text = /^\w[\w-]*\/[\w.-]+$/.test(given) ? `${job.serverUrl}/${given}` : given.replace(SCP_LIKE, "ssh://$1/$2");
  const url = URL.canParse(text) && !/\s/.test(text) ? new URL(text) : undefined;
  if (url && (/^(https|ssh):$/.test(url.protocol) || url.origin === new URL(job.serverUrl).origin)) return url;
  throw new Error("memory-repo must be an https or ssh URL, such as git@github.com:owner/name.git, or owner/name.");
}

export function isThisRepository(given: string, job: Job): boolean {
  const { hostname, pathname } = locate(given, job);
  const name = pathname.replace(/^\/+|(\.git)?\/*$/g, "").toLowerCase();
  const sameServer = hostname.toLowerCase().replace(/^(ssh|www)\./, "") === new URL(job.serverUrl).hostname;
  return sameServer && name === job.repository.toLowerCase();
}

/** ssh refuses a key that has lost its last line break, or has gained indentation or carriage returns. */
function keyFileText(key: string): string {
  const lines = key.split(/\\n|\n/).map((line) => line.trim());
  return `${lines.join("\n").trim()}\n`;
}

/** Which credential goes to `memory-repo`. `github-token` goes to the runner's own server and nowhere else. */
export function remoteOf({ config, job }: Pick<RunContext, "config" | "job">): Remote {
  const { "memory-repo": given, "memory-deploy-key": key, "memory-token": token } = config;
  const url = locate(given, job);
  if (url.protocol === "ssh:") {
    if (token && !key) throw new Error("memory-token needs an https memory-repo. An ssh URL needs memory-deploy-key.");
    if (key && !key.includes("PRIVATE KEY-----")) throw new Error("memory-deploy-key must hold a whole private key.");
    return { url: given, key: key ? keyFileText(key) : undefined };
  }
  if (key && !token) throw new Error("memory-deploy-key needs an ssh memory-repo. An https URL needs memory-token.");
  const inUrl = unescapePercents(url.password);
  log.mask(inUrl);
  const usesGitHubToken = !token && !inUrl && url.origin === new URL(job.serverUrl).origin;
  return {
    url: url.origin + url.pathname.replace(/\/+$/, ""),
    token: token || inUrl,
    usesGitHubToken,
  };
}

/** A host that the runner does not know is trusted on first use, and must keep its key for the rest of the run. */
function sshEnv({ folders, job: { env } }: RunContext, keyFile: string | undefined): Env {
  if (!keyFile && (env.GIT_SSH_COMMAND || env.GIT_SSH)) return {};
  const quoted = (path: string) => `"${path.replaceAll("%", "%%")}"`;
  const knownHosts = [join(folders.private, "known_hosts"), join(env.HOME ?? "/", ".ssh", "known_hosts")];
  const options = [
    ...["BatchMode=yes", "ConnectTimeout=15", "LogLevel=ERROR", "StrictHostKeyChecking=accept-new"],
    `UserKnownHostsFile=${knownHosts.map(quoted).join(" ")}`,
    ...(keyFile ? [`IdentityFile=${quoted(keyFile)}`, "IdentitiesOnly=yes"] : []),
  ];
  return { GIT_SSH_COMMAND: `ssh ${options.map((option) => `-o ${shellQuote(option)}`).join(" ")}` };
}

/** The deploy key is on disk only during `work`, which is never while the agent runs. */
async function withBranch(run: RunContext, work: (branch: SharedBranch, folder: string) => Promise<void>) {
  const { url, key, usesGitHubToken, token: given } = remoteOf(run);
  const token = usesGitHubToken ? run.token : given ? async () => given : undefined;
  const folder = mkdtempSync(join(run.folders.private, "memory-"));
  const keyFile = `${folder}.key`;
  try {
    if (key) writeFileSync(keyFile, key, { mode: 0o600 });
    const env = sshEnv(run, key && keyFile);
    await work(await openSharedBranch(run, { url, branch: run.config["memory-branch"], token, folder, env }), folder);
  } finally {
    for (const path of [keyFile, folder]) rmSync(path, { recursive: true, force: true });
  }
}

/** Writes the facts into `folder`, and nothing else that the branch holds. */
const pullFacts = (run: RunContext, folder: string) =>
  withBranch(run, async ({ git, fetchTip }) => {
    const tip = await fetchTip();
    const entries = tip ? await listTree(git, tip) : [];
    const facts = entries.filter(({ mode, path }) => mode.startsWith("100") && isMemoryFile(path));
    await writeEntries(git, facts, folder);
  });

const pushFacts = (run: RunContext, changes: FactChange[]) =>
  withBranch(run, ({ git, update }, folder) =>
    update("chore(memory): sync", async (tip) => {
      await git(["read-tree", tip ?? "--empty"]);
      const before = await git(["write-tree"]);
      const index = tip ? (await git.attempt(["cat-file", "blob", `${tip}:${INDEX}`])).stdout : "";
      const files = [...changes, { path: INDEX, fact: { text: mergeIndex(index, changes) } }];
      for (const { path, fact } of files) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        if (fact) writeFileSync(join(folder, path), fact.text);
      }
      await git(["update-index", "--add", "--remove", "--replace", "--", ...files.map(({ path }) => path)]);
      const tree = await git(["write-tree"]);
      return tree === before ? undefined : tree;
    }),
  );

// The CLI's Memory tool works on a plain folder in the sandbox. The action fills that folder before the agent starts
// and sends what changed afterwards, so the agent never meets the remote or its credential.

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

  const entries = entriesFor(readFacts(pulled).get(INDEX) ?? "", job.repository);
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
