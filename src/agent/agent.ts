import type { Config } from "../config/config.js";
import { openTodos } from "../delivery/state.js";
import { type Cli, type CliExit, runCli } from "../infer-cli/headless.js";
import type { ToolRunner } from "../infer-cli/tool-runner.js";
import { duration, oneLine, plural } from "../lib/format.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import type { Ending } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { type CheckResult, hasWork } from "../workspace/state.js";
import { readStructured } from "./answer.js";
import type { Conversation } from "./conversation.js";
import { checksFailed, repairRequest } from "./prompts.js";
import type { Todo } from "./state.js";

const HEARTBEAT_MS = 30_000;

interface AgentSetting {
  config: Config;
  journal: Journal;
  cli: Cli;
  conversation: Conversation;
  tools: ToolRunner;
  signal: AbortSignal;
  onTodos(): void;
  /** The agent is about to change files again. */
  resume(): void;
  /** Commits the work and runs its checks. Returns those that failed. */
  gate(): Promise<CheckResult[]>;
}

const failed = (cause: string, remedy: string, exitCode?: number): Ending => ({
  kind: "failed",
  problem: { cause, remedy },
  exitCode,
});

/** The CLI exits with 0 after a signal or an empty reply too, so its exit code alone proves nothing. */
function endingOf({ code: exitCode, complaint }: CliExit, { conversation, journal }: AgentSetting): Ending {
  if (conversation.stop) return conversation.stop;

  if (exitCode !== 0 || !conversation.concluded) {
    const how =
      exitCode > 128
        ? `was killed by signal ${exitCode - 128}`
        : `ended before the model had finished, with exit code ${exitCode}`;
    const remedy =
      exitCode === 137
        ? "The runner may be short of memory. Ask again, or use a larger runner."
        : "Ask again. If it happens again, set `debug: true` and read the job log.";
    return failed(
      `The agent ${how}${complaint ? `: ${code(oneLine(complaint, 600), 600)}` : "."}`,
      remedy,
      exitCode || 1,
    );
  }
  if (!journal.agent.answer)
    return failed("The model gave an empty reply.", "Ask again, or set `model` to another model.");
  return { kind: "done" };
}

/** Reads the findings and the structured output into the run, and returns what is wrong with them. */
async function readAnswer({ config, journal, conversation }: AgentSetting): Promise<string | undefined> {
  const { agent, task } = journal;
  const schema = config["output-schema"];
  if (task.intent !== "review" && !schema) return undefined;

  const faults = [];
  if (task.intent === "review") {
    const { fault, ...read } = (await import("../review/read-findings.js")).readFindings(
      agent.answer,
      config["review-inline"],
    );
    Object.assign(agent, read);
    faults.push(fault);
  }
  if (schema) {
    const { json, fault } = await readStructured(agent.answer, conversation.lastSaid, schema);
    agent.structured = json;
    faults.push(fault);
  }
  return faults.filter(Boolean).join("\n") || undefined;
}

async function converse(task: string, setting: AgentSetting): Promise<Ending> {
  const { config, journal, conversation, tools, signal, onTodos } = setting;
  const saveTodos = (todos: Todo[]) => {
    journal.save("agent", { todos });
    onTodos();
  };
  const listener = { onTodos: saveTodos, onResult: tools.onResult.bind(tools) };
  let message = task;
  let repaired = false;
  for (let attempt = 1; ; ) {
    setting.resume();
    const exit = signal.aborted ? undefined : await runCli(setting.cli, message, listener, signal);
    if (!exit || signal.aborted) return signal.reason;
    const ending = endingOf(exit, setting);
    const fault = await readAnswer(setting);
    if (ending.kind !== "done") return ending;

    if (fault && !repaired) {
      repaired = true;
      message = repairRequest(fault);
      continue;
    }
    if (fault && config["output-schema"] && !journal.agent.structured) {
      return failed(
        `The answer does not fit \`output-schema\`, even after a repair turn. ${code(fault, 600)}`,
        "Simplify `output-schema`, or set `model` to a stronger model.",
      );
    }
    if (openTodos(journal.agent).length > 0) return ending;
    const failures = await setting.gate();
    if (signal.aborted) return signal.reason;
    // Told to wrap up, and with no plan to show that it got through, it may have stopped anywhere.
    const { agent, task } = journal;
    const mayBePartial = agent.todos.length === 0 && (task.intent === "review" || hasWork(journal));
    if (conversation.nearing && mayBePartial) return conversation.nearing;
    // The subject of a commit is the action's, so the agent can do nothing about that hook.
    const fixable = failures.filter((check) => !(check.hook && check.name === "commit-msg"));
    if (fixable.length === 0 || attempt++ >= config["verify-attempts"]) return ending;
    log.info("The checks failed, so the agent gets their output.");
    conversation.forgetAnswer();
    message = checksFailed(fixable);
  }
}

/** Runs the agent until it is done and its work has passed, or something stops it. */
export async function runAgent(task: string, setting: AgentSetting): Promise<Ending> {
  const { agent } = setting.journal;
  const startedAt = Date.now();
  agent.startedAt = startedAt;
  const heartbeat = setInterval(() => {
    log.info(
      `Still working: ${duration(Date.now() - startedAt)}, ${plural(setting.conversation.turns, "turn")}, ${plural(agent.toolCalls, "tool call")}.`,
    );
  }, HEARTBEAT_MS);
  try {
    return await converse(task, setting);
  } finally {
    clearInterval(heartbeat);
    agent.durationMs = Date.now() - startedAt;
  }
}
