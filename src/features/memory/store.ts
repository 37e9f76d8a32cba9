import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { unescape as unescapePercents } from "node:querystring";
import { setTimeout as sleep } from "node:timers/promises";
import type { Env, Job } from "../../config/job.js";
import { basicCredential, type Git, gitAt, gitSettings, identityEnv, tokenSettings } from "../../git/git.js";
import { log } from "../../lib/log.js";
import type { RunContext } from "../../run/context.js";
import type { World } from "../../run/create-context.js";
import { envOutside } from "../../sandbox/host.js";
import { host } from "../../sandbox/process.js";
import { shellQuote } from "../../sandbox/shell.js";
import { type FactChange, INDEX, isMemoryFile, mergeIndex } from "./facts.js";

export interface Remote {
  /** Without any credential. */
  url: string;
  /** For HTTP. Without it, git uses the runner's own credentials. */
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
  return sameServer && name === `${job.owner}/${job.repo}`.toLowerCase();
}

/** ssh refuses a key that has lost its last line break, or has gained indentation or carriage returns. */
const keyFileText = (key: string) =>
  `${key
    .split(/\\n|\n/)
    .map((line) => line.trim())
    .join("\n")
    .trim()}\n`;

/** Which credential goes to `memory-repo`. `github-token` goes to the runner's own server and nowhere else. */
export function remoteOf({ config, job }: Pick<World, "config" | "job">): Remote {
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
    token: usesGitHubToken ? config["github-token"] : token || inUrl,
    usesGitHubToken,
  };
}

const TIMEOUT_MS = 60_000;
const PUSH_ATTEMPTS = 8;
const COMMIT_MESSAGE = "chore(memory): sync";

/** The memory branch, through a git directory of its own that lasts for one pull or push. */
class Store {
  private readonly ref: string;

  constructor(
    private readonly run: RunContext,
    private readonly git: Git,
    private readonly url: string,
    private readonly workTree: string,
  ) {
    this.ref = `refs/heads/${run.config["memory-branch"]}`;
  }

  /** Undefined while the branch does not exist. */
  private async fetchTip(): Promise<string | undefined> {
    const { code, stderr } = await this.git.attempt(["fetch", "--quiet", "--depth=1", "--no-tags", this.url, this.ref]);
    if (code === 0) return this.git(["rev-parse", "FETCH_HEAD"]);
    if (stderr.includes("couldn't find remote ref")) return undefined;
    throw new Error(stderr.trim());
  }

  /** Writes the facts into `folder`, and nothing else that the branch holds. */
  async pull(folder: string): Promise<void> {
    const tip = await this.fetchTip();
    if (!tip) return;
    const listing = await this.git(["ls-tree", "-r", "-z", tip]);
    const files = [...listing.matchAll(/(\d+) \w+ \w+\t([^\0]+)\0/g)].filter(
      ([, mode = "", path = ""]) => mode.startsWith("100") && isMemoryFile(path),
    );
    await this.git(["update-index", "-z", "--index-info"], { input: files.map(([line]) => line).join("") });
    await this.git(["checkout-index", "--all", `--prefix=${folder}/`]);
  }

  /** The changes on top of `tip`. Undefined if it has them all. */
  private async commit(tip: string | undefined, changes: FactChange[]): Promise<string | undefined> {
    const { git, workTree } = this;
    await git(["read-tree", tip ?? "--empty"]);
    const before = await git(["write-tree"]);
    const index = tip ? (await git.attempt(["cat-file", "blob", `${tip}:${INDEX}`])).stdout : "";
    const files = [...changes, { path: INDEX, fact: { text: mergeIndex(index, changes) } }];
    for (const { path, fact } of files) {
      mkdirSync(dirname(join(workTree, path)), { recursive: true });
      if (fact) writeFileSync(join(workTree, path), fact.text);
    }
    await git(["update-index", "--add", "--remove", "--replace", "--", ...files.map(({ path }) => path)]);
    const tree = await git(["write-tree"]);
    if (tree === before) return undefined;
    const env = identityEnv(await this.run.identity());
    return git(["commit-tree", "-m", COMMIT_MESSAGE, ...(tip ? ["-p", tip] : []), tree], { env });
  }

  /** A run that loses the race applies its changes again, on top of the winner's. */
  async push(changes: FactChange[]): Promise<void> {
    let tip = await this.fetchTip();
    for (let attempt = 1; ; attempt++) {
      const commit = await this.commit(tip, changes);
      if (!commit) return;
      const { code, stdout, stderr } = await this.run.push(this.git, `${commit}:${this.ref}`, this.url);
      if (code === 0) return;
      await sleep(Math.random() * 100 * attempt);
      const earlier = tip;
      tip = await this.fetchTip();
      // One more try covers a passing fault. After that, only a race is worth another.
      if (attempt === PUSH_ATTEMPTS || (tip === earlier && attempt > 1)) throw new Error(`${stderr}${stdout}`.trim());
    }
  }
}

/** A host that the runner does not know is trusted on first use, and must keep its key for the rest of the run. */
function sshEnv({ folders }: RunContext, env: Env, keyFile: string | undefined): Env {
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
export async function withStore(run: RunContext, work: (store: Store) => Promise<void>): Promise<void> {
  const { url, token, key } = remoteOf(run);
  const folder = mkdtempSync(join(run.folders.private, "memory-"));
  const [workTree, keyFile] = [join(folder, "facts"), join(folder, "key")];
  try {
    if (key) writeFileSync(keyFile, key, { mode: 0o600 });
    if (token) log.mask(basicCredential(token));
    mkdirSync(workTree);
    const settings = gitSettings([
      ...(token ? tokenSettings(url, token) : []),
      ["core.hooksPath", "/dev/null"],
      ["core.autocrlf", "false"],
      ["gc.auto", "0"],
      ["maintenance.auto", "false"],
    ]);
    const place = { GIT_DIR: join(folder, "git"), GIT_WORK_TREE: workTree, GIT_INDEX_FILE: join(folder, "index") };
    const runners = envOutside(run.job);
    const env = { ...runners, ...settings, ...sshEnv(run, runners, key && keyFile), ...place, LC_ALL: "C" };
    const options = { cwd: workTree, env, timeoutMs: TIMEOUT_MS };
    const git = gitAt(host, options);
    await git(["init", "--quiet", "--template="]);
    await work(new Store(run, git, url, workTree));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
