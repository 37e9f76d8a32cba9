import type { AgentCommand } from "../broker/commands.js";
import type { Route } from "../broker/server.js";
import type { Env } from "../config/job.js";

/** What one optional feature gives the agent. Nothing in it may be a credential. */
export interface AgentExtras {
  /** Folders to put first on the agent's PATH. */
  path?: string[];
  /** More paths for the sandbox to show, read-only. Only before it opens. */
  readable?: string[];
  /** Variables for the CLI and for every command. */
  env?: Env;
  /** Variables for the CLI alone. */
  cliEnv?: Env;
  /** A section of the system prompt. */
  prompt?: string;
  /** Data about the request, which the task carries as untrusted text. */
  context?: string;
  /** Images for the main model, as data URLs. */
  images?: string[];
  /** Further models that the CLI may call through the broker. */
  models?: string[];
  /** Allow-list entries. */
  allow?: string[];
  commands?: Record<string, AgentCommand>;
  routes?: Record<string, Route>;
  /** Ends what the feature started in this process. */
  stop?: () => Promise<void>;
}

/** The variables, with those of the additions, and with their folders first on the PATH. */
export function envWith(env: Env, additions: AgentExtras[]): Env {
  const path = [...additions.flatMap((addition) => addition.path ?? []), env.PATH].filter(Boolean).join(":");
  return Object.assign({}, env, ...additions.map((addition) => addition.env), { PATH: path });
}
