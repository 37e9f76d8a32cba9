// The sandbox, and the action's servers that can be reached from inside it.

import { configureGh } from "../broker/gh/gh.js";
import { noteBlockedHost } from "../broker/network/blocked.js";
import { planWall } from "../broker/network/doors.js";
import type { BlockedHost } from "../broker/network/rules.js";
import { startBroker } from "../broker/server.js";
import type { Env } from "../config/job.js";
import { locateCli } from "../infer-cli/install.js";
import { startEarly } from "../lib/async.js";
import { timed } from "../lib/log.js";
import { openSandbox } from "../sandbox/open.js";
import type { Door } from "../sandbox/wall.js";
import { toolProgramPaths } from "../tools/toolbox.js";
import type { RunContext } from "./context.js";
import type { Resources } from "./finish.js";

export type Enclosure = Awaited<ReturnType<typeof openEnclosure>>;

/** `own` are the action's servers, which the agent reaches through the wall. */
export function openSandboxFor(run: RunContext, env: Env, readable: string[], own: () => Door[] = () => []) {
  const { job, folders, hostGit, config, journal } = run;
  const onBlocked = (blocked: BlockedHost) => noteBlockedHost(journal, blocked);
  const wall = config.sandbox && config.walled ? planWall({ job, config, own: own(), onBlocked }) : undefined;
  const view = { passPaths: config["pass-paths"], readable };
  return timed("sandbox", () =>
    openSandbox({ job: { ...job, env }, folders, hostGit, isolate: config.sandbox, wall, ...view }),
  );
}

async function openEnclosure(run: RunContext, env: Env) {
  const broker = await startBroker();
  const gh = configureGh(run, broker);
  const readable = [...locateCli(run).readable, ...toolProgramPaths()];
  const doors = () => [{ at: broker.at, accept: broker.moveBehindWall() }, gh.moveBehindWall()];
  return { broker, gh, sandbox: await openSandboxFor(run, env, readable, doors) };
}

/** Opens it once for a run. `env` is the job's, with what features have put on the PATH. */
export function enclose(run: RunContext, resources: Resources, env = run.job.env): Promise<Enclosure> {
  if (resources.enclosure) return resources.enclosure;
  resources.enclosure = startEarly(openEnclosure(run, env));
  resources.sandbox = startEarly(resources.enclosure.then(({ sandbox }) => sandbox));
  return resources.enclosure;
}
