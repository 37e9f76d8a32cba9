// The agent at work: its prompts and its routes on the broker, and the checkpoints and checks around it.

import { join } from "node:path";
import { runAgent } from "../agent/agent.js";
import { Conversation, nearEnding } from "../agent/conversation.js";
import { buildTask } from "../agent/first-message.js";
import { describeWorkspace, systemPrompt } from "../agent/prompts.js";
import { noteBlocked } from "../agent/state.js";
import { untrusted } from "../agent/thread-text.js";
import { serveCommands } from "../broker/commands.js";
import { explainingWall } from "../broker/network/blocked.js";
import { deadlineOf } from "../github/token.js";
import { chatRoutes } from "../infer-cli/gateway.js";
import { putBack } from "../infer-cli/headless.js";
import { prepareCliHome } from "../infer-cli/home.js";
import { type CliOptions, optionRoutes } from "../infer-cli/options.js";
import { cliVariables, fetchDomains, remindersFor } from "../infer-cli/settings.js";
import { ToolRunner } from "../infer-cli/tool-runner.js";
import { messageOf } from "../lib/errors.js";
import { paragraphs } from "../lib/format.js";
import { log } from "../lib/log.js";
import type { Progress } from "../report/progress.js";
import { guardedBash } from "../tools/bash.js";
import { hasWork } from "../workspace/state.js";
import type { Ending } from "./context.js";
import { linkTranscript } from "./leftovers.js";
import type { Prepared } from "./set-up.js";

const WIP_EVERY_MS = 180_000;
const RESULT_CHARACTERS = 100_000;

function promptsFor({ session: { run, thread }, extras, allowList, instructions, taskParts }: Prepared) {
  const { config, job, folders, plan, task, explain } = run;
  const workspace = describeWorkspace({
    workspace: job.workspace,
    scratch: folders.scratch,
    commands: allowList.summary,
    verify: allowList.writable ? config["verify-command"] : "",
    today: new Date().toISOString().slice(0, 10),
  });
  const added = extras.flatMap(({ prompt }) => prompt || []);
  const system = systemPrompt(config, task, plan, { pull: thread.pull, workspace, instructions, added });
  const contexts = extras.map(({ context }) => context && untrusted(context));
  const firstMessage = paragraphs(buildTask(config, taskParts), ...contexts);
  explain("System prompt", system);
  explain("Task", firstMessage);
  explain("Reminders", remindersFor(config));
  explain("Allowed commands", allowList.summary.join("\n"));
  explain("Web fetch domains", fetchDomains(config, job.env).join(", "));
  return { system, firstMessage };
}

/** Serves the commands and routes, and returns where the CLI runs. */
function equip({ session, extras, allowList }: Prepared, options: CliOptions) {
  const { run, workspace, broker } = session;
  const { config, job, folders, journal, plan } = run;
  const policy = { list: allowList, folders, verifyCommand: plan.fork ? "" : config["verify-command"] };
  const cliBin = join(folders.shared, "cli-bin");
  serveCommands(folders.bin, Object.assign({}, ...extras.map(({ commands }) => commands)), broker);
  const onBlocked = (command: string, entry?: string) => noteBlocked(journal.agent, command, entry);
  serveCommands(cliBin, { bash: guardedBash(explainingWall(workspace.shell, run), policy, onBlocked) }, broker);
  Object.assign(broker.routes, optionRoutes(session, options));
  prepareCliHome(folders);
  const variables = cliVariables({ config, jobEnv: job.env, folders, broker, list: allowList, options });
  const { cwd, env } = workspace.spawnOptions;
  return { cwd, env: { ...env, ...variables, PATH: `${cliBin}:${env.PATH}` } };
}

/** Commits each completed todo while no tool changes files, and pushes it in the background. */
function checkpointer({ session, worktree, checkpoints }: Prepared): () => Promise<void> {
  const { journal, plan } = session.run;
  const committed = new Set<string>();
  let committing: Promise<void> = Promise.resolve();
  return () => {
    const done = journal.agent.todos.filter(({ status, content }) => status === "completed" && !committed.has(content));
    if (done.length === 0 || plan.route === "none") return committing;
    for (const { content } of done) committed.add(content);
    committing = worktree.checkpoint(done.map(({ content }) => content).join("; ")).then(
      () => void checkpoints.push(),
      (error) => log.info(`No checkpoint this time: ${messageOf(error)}`),
    );
    return committing;
  };
}

export async function work(prepared: Prepared, progress: Progress): Promise<Ending> {
  const { session, worktree, checkpoints, extras, history } = prepared;
  const { run, broker, models, contextWindow, cliPath } = session;
  const { config, job, folders, journal, signal, plan } = run;
  const { sandbox, shell } = session.workspace;
  const { agent, startedAt } = journal;
  const { model } = journal.run;
  const deadline = deadlineOf(run);
  const { system, firstMessage } = promptsFor(prepared);
  const options: CliOptions = Object.assign({}, ...extras.map(({ cli }) => cli));
  const spawnOptions = equip(prepared, options);
  const tools = new ToolRunner({
    run: agent,
    shell,
    domains: fetchDomains(config, job.env),
    resultCharacters: Math.min(RESULT_CHARACTERS, Math.floor(contextWindow * 0.6)),
    colour: !config["no-color"],
  });
  const checkpoint = checkpointer(prepared);
  const conversation = new Conversation({
    models,
    model,
    contextWindow,
    compactAtPercent: config["compact-auto-at"],
    maxTurns: config["max-turns"],
    system,
    images: extras.flatMap(({ images }) => images ?? []),
    tools,
    run: agent,
    nearEnding: (turnsLeft) => nearEnding({ config, nearCap: models.nearCap(), turnsLeft, startedAt, deadline }),
    whileThinking: () => Promise.allSettled([history, checkpoint()]).then(() => {}),
  });
  const allowed = options.visionModel ? [model, options.visionModel] : [model];
  const turn = conversation.turn.bind(conversation);
  Object.assign(broker.routes, chatRoutes({ models, allowed, turn, onListed: () => putBack(job.workspace, folders) }));

  async function gate() {
    await worktree.commitRemainingWork("main");
    if (!hasWork(journal)) return [];
    // A check may take long enough for the runner to die.
    if (config["verify-command"]) {
      void checkpoints.push();
      progress.update("Running the checks…");
    }
    const results = await worktree.check();
    if (config["verify-command"]) progress.update("Fixing what the checks found…");
    return results.filter((check) => !check.passed);
  }
  function onTodos() {
    if (tools.onlyPlanning) void checkpoint();
    progress.update();
  }

  const every = Math.min(WIP_EVERY_MS, ((deadline ?? Number.POSITIVE_INFINITY) - startedAt) / 5);
  const saving = setInterval(() => plan.route !== "none" && checkpoints.saveWip(), every);
  const mirror = config["mirror-agent-logs"] ?? config.debug;
  const cli = { path: cliPath, model, sandbox, spawnOptions, folders, mirror };
  linkTranscript(folders);
  // The provider's library loads while the CLI starts.
  setImmediate(() => models.warmUp?.(model));
  log.info(`The agent starts, on ${model}.`);
  try {
    return await runAgent(firstMessage, {
      config,
      journal,
      cli,
      conversation,
      tools,
      signal,
      onTodos,
      gate,
      resume: worktree.reopen,
    });
  } finally {
    clearInterval(saving);
  }
}
