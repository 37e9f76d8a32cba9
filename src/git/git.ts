import type { Config } from "../config/config.js";
import type { Env, Job } from "../config/job.js";
import type { GitHub } from "../github/client.js";
import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import {
  type Launcher,
  programOutput,
  type RunOptions,
  type RunResult,
  runProgram,
  type SpawnOptions,
} from "../sandbox/process.js";

type GitOptions = Partial<RunOptions>;

export interface Git {
  /** Returns the output without its last newline, and throws if git fails. */
  (args: string[], options?: GitOptions): Promise<string>;
  attempt(args: string[], options?: GitOptions): Promise<RunResult>;
}

export function gitAt(launcher: Launcher, place: SpawnOptions): Git {
  const merged = (options?: GitOptions) => ({ ...place, ...options, env: { ...place.env, ...options?.env } });
  const git = async (args: string[], options?: GitOptions) =>
    (await programOutput(launcher, ["git", ...args], merged(options))).replace(/\n$/, "");
  return Object.assign(git, {
    attempt: (args: string[], options?: GitOptions) => runProgram(launcher, ["git", ...args], merged(options)),
  });
}

/** Settings as variables, which keeps them out of config files and out of the process list. */
export function gitSettings(settings: [key: string, value: string][]): Env {
  const env: Env = { GIT_CONFIG_COUNT: String(settings.length), GIT_TERMINAL_PROMPT: "0" };
  for (const [index, [key, value]] of settings.entries()) {
    env[`GIT_CONFIG_KEY_${index}`] = key;
    env[`GIT_CONFIG_VALUE_${index}`] = value;
  }
  return env;
}

export function basicCredential(token: string): string {
  return Buffer.from(`x-access-token:${token}`).toString("base64");
}

/** Sends the token to this server only. The empty value first drops the header that checkout persisted. */
export function tokenSettings(serverUrl: string, token: string): [string, string][] {
  const key = `http.${new URL(serverUrl).origin}/.extraheader`;
  return [
    ["credential.helper", ""],
    [key, ""],
    [key, token && `Authorization: Basic ${basicCredential(token)}`],
  ];
}

export interface Identity {
  name: string;
  email: string;
}

export function identityEnv({ name, email }: Identity): Env {
  return { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email };
}

const ACTIONS_BOT = { slug: "github-actions", id: 41898282 };

/** The bot that authors the commits. */
export async function commitIdentity(github: GitHub, job: Job, config: Config): Promise<Identity> {
  const bot = ({ slug, id }: typeof ACTIONS_BOT) => ({
    name: `${slug}[bot]`,
    email: `${id}+${slug}[bot]@users.noreply.${new URL(job.serverUrl).hostname}`,
  });
  const slug = config["github-app-slug"];
  if (!slug) return bot(ACTIONS_BOT);
  try {
    const lookUp = () => github.rest<{ id: number }>("GET /users/{username}", { username: `${slug}[bot]` });
    return bot({ slug, id: config["github-app-user-id"] ?? (await lookUp()).id });
  } catch (error) {
    log.warning(`github-app-slug: ${slug}[bot] was not found, so github-actions[bot] commits. ${messageOf(error)}`);
    return bot(ACTIONS_BOT);
  }
}
