import type { Config } from "../config/config.js";
import { resolveModel } from "../config/model.js";
import type { Models, Usage } from "../values/models.js";
import type { Folders } from "./folders.js";
import type { Git } from "./git.js";
import { connectGitHub, type GitHub } from "./github.js";
import type { Job } from "./job.js";
import { log } from "./log.js";
import type { RunResult } from "./process.js";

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
    uploadArtifact: async (name, files, root) => (await import("./artifact.js")).uploadArtifact(job, name, files, root),
    explain: (title, text) => log.debug(`${title}\n${text}`),
  };
}
