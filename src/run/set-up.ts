// From an admitted request to a workplace for the agent, overlapping whatever is independent.

import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { type AgentExtras, envWith } from "../agent/session.js";
import { startBroker } from "../broker/server.js";
import { badInputs } from "../config/config.js";
import { deepFaults } from "../config/deep-checks.js";
import { Checkpoints } from "../delivery/checkpoints.js";
import { loadFeatures, takeStep } from "../features/features.js";
import type { Thread } from "../github/thread.js";
import { locateCli } from "../infer-cli/install.js";
import { ActionError, messageOf } from "../lib/errors.js";
import { log, timed } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { removeStaleComments } from "../report/comment.js";
import { minutesAllowed } from "../report/report.js";
import { agentEnvironment } from "../sandbox/environment.js";
import { openSandbox } from "../sandbox/open.js";
import { buildAllowList, grantsByName } from "../tools/allow-list.js";
import { isModelAllowed } from "../trigger/admission.js";
import type { NotRun } from "../trigger/task.js";
import { enterWorkspace, shareFetched } from "../workspace/entry.js";
import { planWork, readCheckout } from "../workspace/plan.js";
import { insideOf } from "../workspace/workspace.js";
import { worktreeOf } from "../workspace/worktree.js";
import type { Ending, Session, Setup } from "./context.js";
import { type OpenRun, TOKEN_EXPIRED } from "./create-context.js";
import { type Gathering, gatherContext } from "./fetch-context.js";
import type { Resources } from "./finish.js";
import { type Ready, work } from "./work.js";

/** What main has set going. */
export interface Opening {
  faults: string[];
  thread: Promise<Thread>;
  admission: Promise<NotRun | undefined>;
  acknowledged: Promise<void>;
}

async function chooseModel(run: OpenRun, faults: string[]): Promise<string> {
  const { config, journal, job } = run;
  const all = [...faults, ...(await deepFaults(config, job.env))];
  if (all.length > 0) throw badInputs(all);
  const model = run.resolveModel(journal.state.model);
  if (journal.state.task.model && model !== config.model && !(await isModelAllowed(model, config))) {
    const allowed = config["allowed-models"].map((glob) => code(glob)).join(", ");
    throw new ActionError(
      `${code(model)} is not among this workflow's \`allowed-models\`.`,
      `Ask again with one of: ${allowed}.`,
    );
  }
  journal.save({ model });
  return model;
}

async function setUp(run: OpenRun, live: Resources, opening: Opening): Promise<Ready> {
  const { job, config, folders, journal, hostGit: outside, signal } = run;
  const { task: request } = journal.state;
  const model = await chooseModel(run, opening.faults);
  const reading = readCheckout(outside);
  const cli = locateCli(run);
  const features = await loadFeatures(config, request);
  const open = (prepared: AgentExtras[]) => {
    const readable = [...cli.readable, ...prepared.flatMap((addition) => addition.readable ?? [])];
    const plan = { job: { ...job, env: envWith(job.env, prepared) }, folders, readable };
    live.sandbox = timed("sandbox", () =>
      openSandbox({ ...plan, isolate: config.sandbox, passPaths: config["pass-paths"] }),
    );
    return live.sandbox;
  };
  const early = features.some((feature) => feature.prepare) ? undefined : open([]);
  const loading = run.loadModels((usage) => {
    journal.state.agent.usage = usage;
    journal.save();
  });
  const [broker, notRun] = await Promise.all([startBroker(), opening.admission]);
  live.stops.push(async () => broker.close());
  if (notRun) throw new Error(notRun.reason);

  // The comment goes out first, as the price table takes a while to load.
  await setImmediate();
  const window = timed("model", async () => (await (await loading).prepare(model)).contextWindow);
  const installing = timed("cli", () => cli.install());
  const [thread, checkout, models, identity] = await Promise.all([opening.thread, reading, loading, run.identity()]);
  const plan = planWork(request, thread, checkout, config, job.runId);
  const { id, number = 0, url = "", draft = false } = plan.pull ?? {};
  journal.save({ plan, pull: id && plan.route === "own" ? { id, number, url, draft } : undefined });
  const setup: Setup = { ...run, broker, models, thread, plan, cli: installing, fetched: () => gathering.fetched };
  live.features = features;
  for (const feature of features) feature.connect?.(setup);
  const gathering: Gathering = gatherContext(setup, checkout, window);
  const [prepared] = await Promise.all([takeStep(features, "prepare", setup, live.stops), gathering.fetched]);

  signal.throwIfAborted();
  const sandbox = await (early ?? open(prepared));
  const { env, withheld } = agentEnvironment(job, config["pass-env"]);
  if (withheld.length > 0) log.info(`Kept from the agent, unless \`pass-env\` names them: ${withheld.join(", ")}`);
  const agentEnv = envWith(env, [...prepared, { path: [folders.bin] }]);
  const inside = insideOf({ ...run, sandbox, identity }, plan, agentEnv);
  const { instructions, refs } = await gathering.fetched;
  signal.throwIfAborted();
  live.worktree = timed("workspace", async () => {
    if (refs) await shareFetched(inside, refs);
    return worktreeOf(inside, await enterWorkspace(inside));
  });
  const worktree = await live.worktree;
  const checkpoints = new Checkpoints(setup, {
    draft: worktree.draft,
    onPull: () => live.progress?.update(),
    onExpired: () => run.end(TOKEN_EXPIRED),
  });
  live.checkpoints = checkpoints;

  const latitude = { writable: plan.route !== "none", fork: plan.fork, threadless: !request.subject };
  let list = await buildAllowList(config, job.env, { ...latitude, added: [] });
  const workplace: Session = {
    ...setup,
    sandbox,
    spawnOptions: inside.spawnOptions,
    shell: inside.shell,
    grantsByName: (command, word) => grantsByName(list, command, word),
    async checkpoint() {
      // A push from a hook or a check would wait for itself.
      if (!worktree.isBusy()) await worktree.checkpoint().then(() => checkpoints.push());
    },
  };
  const started = await takeStep(features, "start", workplace, live.stops);
  // Not earlier: a stale comment is the only pointer to the work that its run saved.
  live.chores = removeStaleComments(run, thread).catch((error) => log.debug(messageOf(error)));
  const additions = [...prepared, ...started];
  list = await buildAllowList(config, job.env, { ...latitude, added: additions.flatMap(({ allow }) => allow ?? []) });
  // The shell and the hooks hold this object already.
  Object.assign(inside.spawnOptions.env, envWith(inside.spawnOptions.env, started));
  const [context, contextWindow, cliPath] = await Promise.all([gathering.context, window, installing]);
  const history = gathering.history?.then((tags) => shareFetched(inside, tags));
  return {
    workplace,
    worktree,
    checkpoints,
    additions,
    list,
    instructions,
    context,
    contextWindow,
    cliPath,
    history,
    acknowledged: opening.acknowledged,
  };
}

/** Sets up and runs the agent, and returns how that ended. */
export async function start(run: OpenRun, live: Resources, opening: Opening): Promise<Ending> {
  const { signal, config, journal } = run;
  const minutes = minutesAllowed(config);
  const deadline = minutes && journal.state.startedAt + minutes * 60_000;
  if (deadline) setTimeout(() => run.end({ kind: "deadline" }), deadline - Date.now()).unref();
  const ready = signal.aborted ? undefined : await Promise.race([setUp(run, live, opening), once(signal, "abort")]);
  if (!ready || Array.isArray(ready)) return signal.reason;
  const { diff, request } = ready.context;
  const leftOut = diff && (diff.skipped.length > 0 || diff.from !== diff.mergeBase);
  if (request.kind === "automatic" && leftOut && !diff.text && diff.unshown.length === 0) {
    journal.save({ skipped: "Nothing but lock files, generated files or binaries has changed." });
    return { kind: "done" };
  }
  return timed("agent", () => work(ready, live.progress, deadline));
}
