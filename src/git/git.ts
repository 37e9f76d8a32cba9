import { join } from "node:path";
import type { Octokit } from "@octokit/rest";
import type { Config } from "../config/config.js";
import type { Env, Job } from "../config/job.js";
import { basicAuthorization, type Token } from "../github/token.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { type Folders, hostProgramsFile } from "../sandbox/folders.js";
import type { GitSetting } from "../sandbox/git-directory.js";
import { host } from "../sandbox/host.js";
import {
  type Launcher,
  type RunningProgram,
  type RunOptions,
  type RunResult,
  requireSuccess,
  runProgram,
} from "../sandbox/process.js";
import { tracked } from "../sandbox/process-tree.js";

export type GitOptions = Partial<RunOptions>;

export interface Git {
  /** Returns the output without its last newline, and throws if git fails. */
  (args: string[], options?: GitOptions): Promise<string>;
  /** The output's lines. Throws if git fails. */
  lines(args: string[], options?: GitOptions): Promise<string[]>;
  /** The output as it is. Throws if git fails. */
  bytes(args: string[], options?: GitOptions): Promise<Buffer>;
  /** For a question that may have no answer. */
  ask(args: string[]): Promise<string | undefined>;
  succeeds(args: string[], options?: GitOptions): Promise<boolean>;
  attempt(args: string[], options?: GitOptions): Promise<RunResult>;
  /** For output that is too large to collect. */
  start(args: string[]): Promise<RunningProgram>;
}

/** `defaults` is asked before each command, as the token in it may change. */
export function gitAt(launcher: Launcher, defaults: () => RunOptions | Promise<RunOptions>): Git {
  async function merged(options?: GitOptions): Promise<RunOptions> {
    const base = await defaults();
    return { ...base, ...options, env: { ...base.env, ...options?.env } };
  }
  const attempt: Git["attempt"] = async (args, options) =>
    runProgram(launcher, ["git", ...args], await merged(options));
  const bytes: Git["bytes"] = async (args, options) =>
    requireSuccess(["git", ...args], await attempt(args, options)).bytes;
  const git = async (args: string[], options?: GitOptions) => String(await bytes(args, options)).replace(/\n$/, "");
  return Object.assign(git, {
    attempt,
    bytes,
    lines: async (args, options) => (await git(args, options)).split("\n").filter(Boolean),
    ask: async (args) => (await attempt(args)).stdout.trim() || undefined,
    succeeds: async (args, options) => (await attempt(args, options)).code === 0,
    start: async (args) => launcher.launch(["git", ...args], await merged()),
  } satisfies Pick<Git, keyof Git>);
}

/** Input for `--stdin`: `commit`, less the history of the `known` ones. */
export const revisionsOf = (commit: string, known: string[]) => ({
  input: `${commit}\n${known.map((id) => `^${id}\n`).join("")}`,
});

/** Makes a commit, and moves no branch. */
export const commitTree = (git: Git, tree: string, parents: string[], message: string, env?: Env) =>
  git(["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent])], { env, input: `${message.trimEnd()}\n` });

/** Settings as variables, which keeps them out of config files and out of the process list. */
export function gitSettings(settings: GitSetting[]): Env {
  const env: Env = { GIT_CONFIG_COUNT: String(settings.length), GIT_TERMINAL_PROMPT: "0" };
  for (const [index, [key, value]] of settings.entries()) {
    env[`GIT_CONFIG_KEY_${index}`] = key;
    env[`GIT_CONFIG_VALUE_${index}`] = value;
  }
  return env;
}

/** Keeps the action's own git commands, on either side, from starting anything but what they were asked to. */
export const QUIET_GIT: GitSetting[] = [
  ["core.hooksPath", "/dev/null"],
  ["core.fsmonitor", "false"],
  ["commit.gpgSign", "false"],
  ["gc.auto", "0"],
  ["maintenance.auto", "false"],
];

/** A missing LFS object must not stop the run. */
export const NO_LFS = { GIT_LFS_SKIP_SMUDGE: "1" };

export const LOGIN_REFUSED = /Authentication failed|could not read Username|(error:|HTTP) 401/;

/** git on the host. It sends the token to the server of `url` only, and without one uses the runner's own login. */
export function gitOnHost(folders: Folders, url: string, token: Token | undefined, options: RunOptions): Git {
  const launcher = tracked(host, hostProgramsFile(folders));
  function withLogin(secret?: string): RunOptions {
    const header = secret === undefined ? "" : `http.${new URL(url).origin}/.extraheader`;
    // The empty value first drops the header that checkout persisted.
    const login: GitSetting[] = [
      ["credential.helper", ""],
      [header, ""],
      [header, secret ? `Authorization: ${basicAuthorization(secret)}` : ""],
    ];
    const settings = gitSettings([
      ...(header ? login : []),
      ...QUIET_GIT,
      ["core.quotePath", "false"],
      ["push.followTags", "false"],
      ["http.lowSpeedLimit", "100"],
      ["http.lowSpeedTime", "60"],
    ]);
    const env = { ...settings, ...NO_LFS, GIT_LITERAL_PATHSPECS: "1", LC_ALL: "C", ...options.env };
    return { ...options, env };
  }
  // A token can expire between a command's requests.
  async function attempt(args: string[], given?: GitOptions): Promise<RunResult> {
    const used = await token?.();
    const result = await gitAt(launcher, () => withLogin(used)).attempt(args, given);
    const renewed = result.code !== 0 && LOGIN_REFUSED.test(result.stderr) ? await token?.(used) : used;
    return renewed === used ? result : gitAt(launcher, () => withLogin(renewed)).attempt(args, given);
  }
  const git = gitAt(launcher, async () => withLogin(await token?.()));
  return Object.assign(git, { attempt });
}

/**
 * git on the checkout's objects and refs, with the token. Its work tree is empty, so no file that the agent wrote can
 * make it run a program.
 */
export const createHostGit = (job: Job, folders: Folders, token: Token) =>
  gitOnHost(folders, job.serverUrl, token, {
    cwd: folders.private,
    env: {
      GIT_DIR: join(job.workspace, ".git"),
      GIT_WORK_TREE: folders.private,
      GIT_INDEX_FILE: join(folders.private, "index"),
    },
  });

export interface Identity {
  name: string;
  email: string;
}

export function identityEnv({ name, email }: Identity): Env {
  return { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email };
}

const ACTIONS_BOT = { slug: "github-actions", id: 41898282 };

/** The bot that authors the commits. */
export async function commitIdentity(github: Octokit, job: Job, config: Config): Promise<Identity> {
  const bot = ({ slug, id }: typeof ACTIONS_BOT) => ({
    name: `${slug}[bot]`,
    email: `${id}+${slug}[bot]@users.noreply.${new URL(job.serverUrl).hostname}`,
  });
  const slug = config["github-app-slug"];
  if (!slug) return bot(ACTIONS_BOT);
  try {
    const lookUp = () => github.rest.users.getByUsername({ username: `${slug}[bot]` });
    return bot({ slug, id: config["github-app-user-id"] ?? Number((await lookUp()).data.id) });
  } catch (error) {
    log.warning(`github-app-slug: ${slug}[bot] was not found, so github-actions[bot] commits. ${messageOf(error)}`);
    return bot(ACTIONS_BOT);
  }
}
