// The agent at work: its prompts and its routes on the broker, and the checkpoints and checks around it.

import { join } from "node:path";
import { runAgent } from "../agent/agent.js";
import { Conversation, nearEnding } from "../agent/conversation.js";
import { buildTask, type TaskParts } from "../agent/first-message.js";
import { describeWorkspace as describeWorkplace, systemPrompt } from "../agent/prompts.js";
import type { AgentExtras } from "../agent/session.js";
import type { Todo } from "../agent/state.js";
import { untrusted } from "../agent/thread-text.js";
import { chatRoutes } from "../broker/chat-routes.js";
import { type AgentCommand, commandRoutes, installCommands } from "../broker/commands.js";
import type { Checkpoints } from "../delivery/checkpoints.js";
import { putBack } from "../infer-cli/headless.js";
import { cliVariables, fetchDomains, remindersFor } from "../infer-cli/settings.js";
import { ToolRunner } from "../infer-cli/tool-runner.js";
import { messageOf } from "../lib/errors.js";
import { paragraphs } from "../lib/format.js";
import { log } from "../lib/log.js";
import type { Progress } from "../report/progress.js";
import type { AllowList } from "../tools/allow-list.js";
import { guardedBash } from "../tools/bash.js";
import { hasWork } from "../workspace/state.js";
import type { Worktree } from "../workspace/worktree.js";
import type { Ending, Session } from "./context.js";
import { linkTranscript } from "./leftovers.js";

export interface Ready {
  workplace: Session;
  worktree: Worktree;
  checkpoints: Checkpoints;
  additions: AgentExtras[];
  list: AllowList;
  instructions: string;
  context: TaskParts;
  contextWindow: number;
  cliPath: string;
  /** The first model call waits for this, so that nothing is spent where no result could be posted. */
  acknowledged: Promise<void>;
  /** The first tool waits for this. */
  history?: Promise<void>;
}

const WIP_EVERY_MS = 180_000;
const RESULT_CHARACTERS = 100_000;

function promptsFor({ workplace, additions, list, instructions, context }: Ready) {
  const { config, job, folders, plan, thread } = workplace;
  const facts = describeWorkplace({
    workspace: job.workspace,
    scratch: folders.scratch,
    commands: list.summary,
    verify: list.writable ? config["verify-command"] : "",
    today: new Date().toISOString().slice(0, 10),
  });
  const added = additions.flatMap(({ prompt }) => prompt || []);
  const system = systemPrompt(config, context.request, plan, {
    pull: thread.pull,
    workplace: facts,
    instructions,
    added,
  });
  const task = paragraphs(buildTask(config, context), ...additions.map(({ context }) => context && untrusted(context)));
  workplace.explain("System prompt", system);
  workplace.explain("Task", task);
  workplace.explain("Reminders", remindersFor(config));
  workplace.explain("Allowed commands", list.summary.join("\n"));
  workplace.explain("Web fetch domains", fetchDomains(config, job.env).join(", "));
  return { system, task };
}

/** Serves the commands and routes, and returns where the CLI runs. */
function equip({ workplace, additions, list }: Ready) {
  const { config, job, folders, broker, spawnOptions: place, shell, journal, plan } = workplace;
  const policy = { list, folders, verifyCommand: plan.fork ? "" : config["verify-command"] };
  const commands: Record<string, AgentCommand> = Object.assign({}, ...additions.map((addition) => addition.commands));
  const cliBin = join(folders.shared, "cli-bin");
  installCommands(folders.bin, Object.keys(commands), broker);
  installCommands(cliBin, ["bash"], broker);
  const bash = guardedBash(shell, policy, journal.state.agent);
  Object.assign(broker.routes, commandRoutes({ ...commands, bash }), ...additions.map(({ routes }) => routes));
  const added = Object.assign({}, ...additions.map(({ cliEnv }) => cliEnv));
  const variables = cliVariables({ config, jobEnv: job.env, folders, broker, list, added });
  return { cwd: place.cwd, env: { ...place.env, ...variables, PATH: `${cliBin}:${place.env.PATH}` } };
}

/** Commits each completed todo while no tool changes files, and pushes it in the background. */
function checkpointer({ workplace: { journal, plan }, worktree, checkpoints }: Ready): () => Promise<void> {
  const committed = new Set<string>();
  let committing: Promise<void> = Promise.resolve();
  return () => {
    const done = journal.state.agent.todos.filter(
      ({ status, content }) => status === "completed" && !committed.has(content),
    );
    if (done.length === 0 || plan.route === "none") return committing;
    for (const { content } of done) committed.add(content);
    committing = worktree.checkpoint(done.map(({ content }) => content).join("; ")).then(
      () => void checkpoints.push(),
      (error) => log.info(`No checkpoint this time: ${messageOf(error)}`),
    );
    return committing;
  };
}

export async function work(ready: Ready, progress: Progress | undefined, deadline?: number): Promise<Ending> {
  const { workplace, worktree, checkpoints, additions, contextWindow, cliPath, history } = ready;
  const { config, job, folders, journal, broker, models, sandbox, shell, signal, plan } = workplace;
  const { model, agent, startedAt } = journal.state;
  if (config["no-color"]) workplace.spawnOptions.env.NO_COLOR = "1";
  const { system, task } = promptsFor(ready);
  const place = equip(ready);
  const tools = new ToolRunner({
    run: agent,
    shell,
    domains: fetchDomains(config, job.env),
    resultCharacters: Math.min(RESULT_CHARACTERS, Math.floor(contextWindow * 0.6)),
    colour: !config["no-color"],
  });
  const checkpoint = checkpointer(ready);
  const conversation = new Conversation({
    models,
    model,
    contextWindow,
    compactAtPercent: config["compact-auto-at"],
    maxTurns: config["max-turns"],
    system,
    images: additions.flatMap(({ images }) => images ?? []),
    tools,
    run: agent,
    nearEnding: (turnsLeft) => nearEnding({ config, nearCap: models.nearCap(), turnsLeft, startedAt, deadline }),
    whileThinking: () => Promise.allSettled([history, checkpoint()]).then(() => {}),
  });
  const allowed = [model, ...additions.flatMap((addition) => addition.models ?? [])];
  const turn: Conversation["turn"] = (request, gone) => ready.acknowledged.then(() => conversation.turn(request, gone));
  Object.assign(broker.routes, chatRoutes({ models, allowed, turn, onListed: () => putBack(job.workspace, folders) }));

  async function gate() {
    await worktree.seal(true);
    if (!hasWork(journal.state)) return [];
    // A check may take long enough for the runner to die.
    if (config["verify-command"]) {
      void checkpoints.push();
      progress?.update("Running the checks…");
    }
    const results = await worktree.check(signal);
    if (config["verify-command"]) progress?.update("Fixing what the checks found…");
    return results.filter((check) => !check.passed);
  }
  function onTodos(todos: Todo[]) {
    agent.todos = todos;
    journal.save();
    if (tools.onlyPlanning) void checkpoint();
    progress?.update();
  }

  const every = Math.min(WIP_EVERY_MS, ((deadline ?? Number.POSITIVE_INFINITY) - startedAt) / 5);
  const saving = setInterval(() => plan.route !== "none" && checkpoints.saveWip(), every);
  const mirror = config["mirror-agent-logs"] ?? config.debug;
  const cli = { path: cliPath, model, sandbox, place, folders, mirror };
  linkTranscript(folders);
  // The provider's library loads while the CLI starts.
  setImmediate(() => models.warmUp?.(model));
  log.info(`The agent starts, on ${model}.`);
  try {
    return await runAgent(task, { config, journal, cli, conversation, tools, signal, onTodos, gate });
  } finally {
    clearInterval(saving);
  }
}
