// What both steps set up around a journal: the edges, and a signal that ends the run.

import type { Config } from "../config/config.js";
import type { Job } from "../config/job.js";
import { commitIdentity, type Git, type Identity } from "../git/git.js";
import { createHostGit } from "../git/remote.js";
import { connectGitHub, type GitHub, statusOf } from "../github/client.js";
import { log } from "../lib/log.js";
import { resolveModel } from "../models/target.js";
import type { Models, Usage } from "../models/usage.js";
import type { Folders } from "../sandbox/folders.js";
import type { RunResult } from "../sandbox/process.js";
import type { Ending, RunContext } from "./context.js";
import type { Journal } from "./journal.js";

export interface OpenRun extends RunContext {
  /** Its reason is an Ending. */
  signal: AbortSignal;
  /** Stops the agent. The first ending stands. */
  end(ending: Ending): void;
}

export const TOKEN_EXPIRED: Ending = {
  kind: "failed",
  problem: {
    cause: "GitHub no longer accepts `github-token`, so the agent was stopped.",
    remedy: "An App's token lasts an hour: set `max-minutes` below that.",
  },
};

export async function openRun(job: Job, config: Config, folders: Folders, journal: Journal): Promise<OpenRun> {
  const real = realWorld(job, config, folders, async (onUsage) =>
    (await import("../models/models.js")).createModels(config, job.env, onUsage),
  );
  const world = config["dry-run"] ? await (await import("../dry-run/dry-run.js")).dryRun(real) : real;
  const controller = new AbortController();
  const end = (ending: Ending) => {
    if (!journal.state.ending) journal.save({ ending });
    controller.abort(ending);
  };
  const watched = (error: unknown): never => {
    if (statusOf(error) === 401) end(TOKEN_EXPIRED);
    throw error;
  };
  let identity: Promise<Identity> | undefined;
  return {
    ...world,
    github: {
      rest: (route, parameters, options) => world.github.rest(route, parameters, options).catch(watched),
      graphql: (query, variables, options) => world.github.graphql(query, variables, options).catch(watched),
    },
    journal,
    hostGit: createHostGit(world.job, folders, config["github-token"]),
    identity: () => (identity ??= commitIdentity(world.github, job, config)),
    signal: controller.signal,
    end,
  };
}

/** All that a run can affect outside its own folders. A dry run wraps this, so no stage knows about dry runs. */
export interface World {
  job: Job;
  config: Config;
  folders: Folders;
  github: GitHub;
  resolveModel(name: string): string;
  loadModels(onUsage: (usage: Usage) => void): Promise<Models>;
  /** Pushes to the repository, never with force. */
  push(git: Git, refspec: string, remote?: string): Promise<Pick<RunResult, "code" | "stdout" | "stderr">>;
  /** Uploads objects from the checkout's LFS store. */
  pushLfs(git: Git, ids: string[]): Promise<unknown>;
  /** Returns the artifact's page. */
  uploadArtifact(name: string, files: string[], root: string): Promise<string>;
  /** Shows what the agent is given. */
  explain(title: string, text: string): void;
}

export function realWorld(job: Job, config: Config, folders: Folders, loadModels: World["loadModels"]): World {
  return {
    job,
    config,
    folders,
    github: connectGitHub(job, config["github-token"]),
    resolveModel: (name) => resolveModel(name, config, job.env),
    loadModels,
    push: (git, refspec, remote = job.repoUrl) =>
      git.attempt(["push", "--porcelain", "--no-verify", "--recurse-submodules=no", remote, refspec]),
    pushLfs: (git, ids) => git(["lfs", "push", "--object-id", job.repoUrl, ...ids]),
    uploadArtifact: async (name, files, root) =>
      (await import("../github/artifact.js")).uploadArtifact(job, name, files, root),
    explain: (title, text) => log.debug(`${title}\n${text}`),
  };
}
