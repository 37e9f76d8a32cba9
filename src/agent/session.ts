import type { AgentCommand } from "../broker/commands.js";
import type { Broker } from "../broker/server.js";
import type { Thread } from "../github/thread.js";
import type { CliOptions } from "../infer-cli/settings.js";
import type { ModelLimits, Models } from "../models/chat.js";
import type { PlannedRun } from "../run/context.js";
import type { Workspace } from "../workspace/workspace.js";

/** The sandbox is open, the work tree is on the run's branch, and the agent is about to start. */
export interface Session extends ModelLimits {
  run: PlannedRun;
  workspace: Workspace;
  thread: Thread;
  broker: Broker;
  models: Models;

  cliPath: string;
}

/** What one optional part of a run gives the agent. Nothing in it may be a credential. */
export interface AgentExtras {
  /** A section of the system prompt. */
  prompt?: string;
  /** Data about the request, which the task carries as untrusted text. */
  context?: string;
  /** Images for the main model, as data URLs. */
  images?: string[];
  /** Allow-list entries. */
  allow?: string[];
  commands?: Record<string, AgentCommand>;
  cli?: CliOptions;
  /** Ends what was started for this. */
  stop?: () => Promise<void>;
}
