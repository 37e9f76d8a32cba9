import type { Octokit } from "@octokit/rest";
import type { Config } from "../config/config.js";
import type { Job } from "../config/job.js";
import type { Git, Identity } from "../git/git.js";
import type { Token } from "../github/token.js";
import type { Problem } from "../lib/errors.js";
import type { Models, Usage } from "../models/chat.js";
import type { Folders } from "../sandbox/folders.js";
import type { RunResult } from "../sandbox/process.js";
import type { Task } from "../trigger/task.js";
import type { WorkPlan } from "../workspace/plan.js";
import type { Journal } from "./journal.js";

/** How the agent's work ended. */
export type Ending =
  | { kind: "done" }
  | { kind: "turn-limit" | "deadline" | "cancelled" }
  | { kind: "cap" | "stopped"; problem: Problem }
  | { kind: "failed"; problem: Problem; exitCode?: number };

/** The runner's step. Only main runs hooks and checks, and only main can set outputs. */
export type Phase = "main" | "post";

/** All that a run can affect outside its own folders. A dry run replaces these, so no other code knows of dry runs. */
export interface Effects {
  job: Job;
  config: Config;
  github: Octokit;
  resolveModel(name: string): string;
  createModels(onUsage: (usage: Usage) => void): Models;
  /** Pushes to the repository, or to `remote`, and never with force. With `from`, only if the branch is at that commit. */
  push(
    git: Git,
    refspec: string,
    remote?: string,
    from?: string,
  ): Promise<Pick<RunResult, "code" | "stdout" | "stderr">>;
  /** Uploads objects from the checkout's LFS store. */
  pushLfs(git: Git, ids: string[]): Promise<unknown>;
  /** Returns the artifact's page. */
  uploadArtifact(name: string, files: string[], root: string): Promise<string>;
  /** Shows what the agent is given. */
  explain(title: string, text: string): void;
}

/** What main and post both have. */
export interface RunContext extends Effects {
  task: Task;
  folders: Folders;
  journal: Journal;
  token: Token;
  /** Ends an App's tokens. No request may follow. */
  revokeTokens?(): Promise<void>;
  hostGit: Git;
  identity(): Promise<Identity>;
  /** Fires when the agent must stop. Its reason is an `Ending`. */
  signal: AbortSignal;
  /** Stops the agent. The first ending stands. */
  end(ending: Ending): void;
}

/** The run, once it is known where its work starts and where that goes. */
export type PlannedRun = RunContext & { plan: WorkPlan };
