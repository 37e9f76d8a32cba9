// What both steps set up around a journal: the edges, and a signal that ends the run.
import type { Config } from "./config/config.js";
import type { Run } from "./edges/feature.js";
import type { Folders } from "./edges/folders.js";
import type { Identity } from "./edges/git.js";
import { statusOf } from "./edges/github.js";
import type { Job } from "./edges/job.js";
import { outsideGit } from "./edges/repository.js";
import { realWorld } from "./edges/world.js";
import type { Journal } from "./values/journal.js";
import type { Ending } from "./values/run.js";
import { commitIdentity } from "./workspace/identity.js";

export interface OpenRun extends Run {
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
    (await import("./broker/models/models.js")).createModels(config, job.env, onUsage),
  );
  const world = config["dry-run"] ? await (await import("./dry-run/world.js")).dryRun(real) : real;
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
    outside: outsideGit(world.job, folders, config["github-token"]),
    identity: () => (identity ??= commitIdentity(world.github, job, config)),
    signal: controller.signal,
    end,
  };
}
