import type { Addition, BrokerAddress, Route } from "../values/addition.js";
import type { Journal } from "../values/journal.js";
import type { Models } from "../values/models.js";
import type { Thread } from "../values/thread.js";
import type { Plan } from "../values/work.js";
import type { Git, Identity } from "./git.js";
import type { Place } from "./process.js";
import type { Sandbox } from "./sandbox/sandbox.js";
import type { Shell } from "./shell.js";
import type { World } from "./world.js";

/** What main and post both have. */
export interface Run extends World {
  journal: Journal;
  /** git outside the sandbox, with the token. */
  outside: Git;
  identity(): Promise<Identity>;
}

/** The sender may ask, and the checkout is still as earlier steps left it. */
export interface Setup extends Run {
  broker: BrokerAddress & { routes: Record<string, Route> };
  models: Models;
  thread: Thread;
  plan: Plan;
  /** The CLI's path, once it is installed. */
  cli: Promise<string>;
  /** Resolves once the plan's commits are in the repository. */
  fetched(): Promise<unknown>;
  /** Fires when the run must end. */
  signal: AbortSignal;
}

/** The sandbox is open, and the work tree is on the run's branch. */
export interface Workplace extends Setup {
  sandbox: Sandbox;
  /** Where the agent's commands run, and with which variables. */
  place: Place;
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
  prepare?(setup: Setup): Promise<Addition>;
  start?(workplace: Workplace): Promise<Addition>;
  /** After the agent and before the comment, in main or in post. Safe to repeat. */
  collect?(run: Run): Promise<void>;
  /** After the comment, in main or in post. Safe to repeat. */
  finish?(run: Run): Promise<void>;
}
