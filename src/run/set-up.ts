// From an admitted task to a session in which the agent can work.

import { findBearings } from "../agent/bearings.js";
import type { TaskParts } from "../agent/first-message.js";
import { Instructions } from "../agent/instructions.js";
import type { AgentExtras, Session } from "../agent/session.js";
import { noteBlocked, recordUsage } from "../agent/state.js";
import type { GhGate } from "../broker/gh/policy.js";
import { agentPush, serveOrigin } from "../broker/git-origin.js";
import { badInputs } from "../config/config.js";
import { deepFaults } from "../config/deep-checks.js";
import type { Env } from "../config/job.js";
import { Checkpoints } from "../delivery/checkpoints.js";
import { adoptOwnPull } from "../delivery/pull-request.js";
import { type Feature, prepareFeatures, startFeatures } from "../features/features.js";
import type { Thread } from "../github/thread.js";
import { CLI_SCRATCH } from "../infer-cli/home.js";
import { locateCli } from "../infer-cli/install.js";
import { startEarly } from "../lib/async.js";
import { messageOf } from "../lib/errors.js";
import { paragraphs } from "../lib/format.js";
import { log, timed } from "../lib/log.js";
import { removeStaleComments } from "../report/comment.js";
import { agentEnvironment } from "../sandbox/environment.js";
import { type AllowList, buildAllowList, grantsByName } from "../tools/allow-list.js";
import { placeCheckout, readCheckout } from "../workspace/checkout.js";
import { reserveRoom } from "../workspace/disk.js";
import { enterWorkspace, shareFetched } from "../workspace/entry.js";
import { historyFetcher, historyNeededByChecks } from "../workspace/history.js";
import { planWork } from "../workspace/plan.js";
import { describeSetup, planSetup } from "../workspace/setup-plan.js";
import { createWorkspace } from "../workspace/workspace.js";
import { createWorktree, type Worktree } from "../workspace/worktree.js";
import { addFallbacks, allowedModel } from "./choose-models.js";
import type { PlannedRun, RunContext } from "./context.js";
import { enclose } from "./enclosure.js";
import { askGitHubAbout, fetchCommitsFor, fetchTaskParts, offerEarlierWork } from "./fetch-context.js";
import type { Resources } from "./finish.js";

/** All that the agent's work needs. */
export interface Prepared {
  session: Session;
  worktree: Worktree;
  checkpoints: Checkpoints;
  extras: AgentExtras[];
  allowList: AllowList;
  instructions: Instructions;
  /** The instructions that apply from the start, and the model's bearings. */
  briefing: string;
  taskParts: TaskParts;
  fetchHistory(depth: number): Promise<boolean>;
  /** The depth to fetch before anything of the project's runs. */
  checksHistory: number;
}

async function chooseModel(run: RunContext, faults: string[]): Promise<string> {
  const { config, journal, job } = run;
  const all = [...faults, ...(await deepFaults(config, job.env))];
  if (all.length > 0) throw badInputs(all);
  const model = allowedModel(run, journal.run.model);
  journal.save("run", { model });
  return model;
}

/** The variables, with those of each addition, and with the additions' folders first on the PATH. */
function envWith(env: Env, additions: Pick<Feature, "path" | "env">[]): Env {
  const path = [...additions.flatMap((addition) => addition.path ?? []), env.PATH].filter(Boolean).join(":");
  return Object.assign({}, env, ...additions.map((addition) => addition.env), { PATH: path });
}

/** What it opens goes in `resources` at once, since the run may end at any point of this. */
export async function setUp(unplanned: RunContext, resources: Resources, faults: string[], thread: Thread) {
  const { job, config, folders, journal, task, hostGit, signal } = unplanned;
  const model = await chooseModel(unplanned, faults);
  const models = unplanned.createModels((usage) => recordUsage(journal, usage));
  resources.stops.push(async () => models.stop?.());
  const installing = startEarly(timed("cli", () => locateCli(unplanned).install()));
  const reserving = reserveRoom(unplanned).catch((error) => log.debug(messageOf(error)));
  const checkout = await placeCheckout(unplanned, thread, await readCheckout(hostGit));

  const run: PlannedRun = { ...unplanned, plan: planWork(task, thread, checkout, config, job.runId) };
  journal.save("run", { plan: run.plan });
  adoptOwnPull(run);
  const preparing = startEarly(timed("model", () => models.prepare(model)));
  const asking = startEarly(askGitHubAbout(run, thread));
  const fetched = await timed("fetch", () => fetchCommitsFor(run, thread, checkout));
  const instructions = new Instructions(hostGit, run.plan.trusted);
  const orienting = startEarly(Promise.all([instructions.forEverywhere(), findBearings(run, thread)]));
  const [features, planned, checksHistory] = await Promise.all([
    prepareFeatures(run, thread, installing),
    planSetup(run, thread, checkout),
    historyNeededByChecks(run, checkout),
    reserving,
  ]);

  signal.throwIfAborted();
  const { broker, gh, sandbox } = await enclose(run, resources, envWith(job.env, features));
  resources.stops.push(broker.stop);
  const origin = serveOrigin(run, broker);
  const { env, withheld } = agentEnvironment(job, config["pass-env"]);
  if (withheld.length > 0) log.info(`Kept from the agent, unless \`pass-env\` names them: ${withheld.join(", ")}`);

  const toolchains = [planned ?? {}, ...features];
  const setup = planned && {
    ...planned,
    env: envWith(agentEnvironment(job, []).env, toolchains),
    // An install may take its version from the tags, so it waits for the history.
    onDemand: planned.onDemand || checksHistory > 0,
  };
  const agentEnv = envWith(env, [
    { path: [folders.bin] },
    ...toolchains,
    { env: { ...planned?.offlineEnv, ...gh.env, ...origin.env } },
  ]);
  const workspace = await createWorkspace(run, sandbox, agentEnv);
  signal.throwIfAborted();
  resources.worktree = timed("workspace", async () => {
    if (fetched.refs) await shareFetched(workspace, fetched.refs);
    return createWorktree(workspace, await enterWorkspace(workspace, CLI_SCRATCH), setup);
  });
  const [worktree, limits, cliPath] = await Promise.all([resources.worktree, preparing, installing]);
  const checkpoints = new Checkpoints(run, worktree, () => resources.progress?.update());
  resources.checkpoints = checkpoints;

  const session: Session = { run, workspace, thread, broker, models, cliPath, ...limits };
  await addFallbacks(session);

  const [taskParts, earlierWork, featureExtras] = await Promise.all([
    timed("context", () => fetchTaskParts(session, asking, fetched.mergeBase)),
    offerEarlierWork(run, thread),
    startFeatures(features, session, resources.stops),
  ]);
  // Only now: a stale comment is the one pointer to the work that its run saved.
  resources.chores = removeStaleComments(run, thread).catch((error) => log.debug(messageOf(error)));

  const extras = [
    agentPush(run, checkpoints),
    earlierWork,
    { prompt: setup && describeSetup(setup) },
    ...featureExtras,
  ];
  const allowList = await buildAllowList(config, job.env, {
    writable: run.plan.route !== "none",
    fork: run.plan.fork,
    threadless: !task.subject,
    added: extras.flatMap(({ allow }) => allow ?? []),
  });
  const gate: GhGate = {
    run,
    checkpoint: () => checkpoints.commitAndPush(),
    grantsByName: (command, word) => grantsByName(allowList, command, word),
    onBlocked: (command, entry) => noteBlocked(journal.agent, command, entry),
  };
  resources.stops.push(await gh.serve(gate, agentEnv));
  const briefing = paragraphs(...(await orienting));
  const fetchHistory = historyFetcher(workspace, checkout);
  return {
    session,
    worktree,
    checkpoints,
    extras,
    allowList,
    instructions,
    briefing,
    taskParts,
    fetchHistory,
    checksHistory,
  } satisfies Prepared;
}
