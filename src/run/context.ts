import type { AgentExtras } from "../agent/session.js";
import type { BrokerAddress, Route } from "../broker/server.js";
import type { Git, Identity } from "../git/git.js";
import type { Thread } from "../github/thread.js";
import type { Problem } from "../lib/errors.js";
import type { Models } from "../models/usage.js";
import type { Sandbox, SpawnOptions } from "../sandbox/process.js";
import type { Shell } from "../sandbox/shell.js";
import type { WorkPlan } from "../workspace/plan.js";
import type { World } from "./create-context.js";
import type { Journal } from "./journal.js";

/** What main and post both have. */
export interface RunContext extends World {
  journal: Journal;
  /** git outside the sandbox, with the token. */
  hostGit: Git;
  identity(): Promise<Identity>;
}

/** The sender may ask, and the checkout is still as earlier steps left it. */
export interface Setup extends RunContext {
  broker: BrokerAddress & { routes: Record<string, Route> };
  models: Models;
  thread: Thread;
  plan: WorkPlan;
  /** The CLI's path, once it is installed. */
  cli: Promise<string>;
  /** Resolves once the plan's commits are in the repository. */
  fetched(): Promise<unknown>;
  /** Fires when the run must end. */
  signal: AbortSignal;
}

/** The sandbox is open, and the work tree is on the run's branch. */
export interface Session extends Setup {
  sandbox: Sandbox;
  /** Where the agent's commands run, and with which variables. */
  spawnOptions: SpawnOptions;
  shell: Shell;
  /** Whether the allow-list has an entry that covers the command and spells out `word`. */
  grantsByName(command: string, word: string): boolean;
  /** Takes the work as it is now, and returns when it is on the remote. */
  checkpoint(): Promise<void>;
}

/** An optional part of a run. Features take each step side by side. A throw before the agent fails the run. */
export interface Feature {
  /** Before anything runs in the sandbox, which it does not delay. */
  connect?(setup: Setup): void;
  /** The sandbox waits for this. */
  prepare?(setup: Setup): Promise<AgentExtras>;
  start?(workplace: Session): Promise<AgentExtras>;
  /** After the agent and before the comment, in main or in post. Safe to repeat. */
  collect?(run: RunContext): Promise<void>;
  /** After the comment, in main or in post. Safe to repeat. */
  finish?(run: RunContext): Promise<void>;
}

export type Ending =
  | { kind: "done" }
  | { kind: "turn-limit" | "deadline" | "cancelled" }
  | { kind: "cap"; problem: Problem }
  | { kind: "failed"; problem: Problem; exitCode?: number };
