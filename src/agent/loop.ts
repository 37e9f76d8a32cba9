// The agent at work: ask the model, run its calls in order, append the results, repeat.

import { isAgentDone, openTodos } from "../delivery/state.js";
import { deadlineOf } from "../github/token.js";
import type { CliDoor } from "../infer-cli/door.js";
import type { Transcript } from "../infer-cli/transcript.js";
import { problemOf } from "../lib/errors.js";
import { duration, plural } from "../lib/format.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { CapReached } from "../models/chat.js";
import type { Ending } from "../run/context.js";
import type { Tool } from "../tools/toolbox.js";
import type { CheckResult } from "../workspace/state.js";
import { Answer } from "./answer.js";
import { HandIn } from "./hand-in.js";
import type { History } from "./history.js";
import { CORRECTIONS, WRAP_UP } from "./prompts.js";
import { runCalls } from "./run-calls.js";
import type { Session } from "./session.js";
import { type Call, understandReply } from "./understand.js";

const WRAP_UP_TURNS = 5;
const WRAP_UP_MS = 120_000;
/** A model that cannot be corrected in this many replies in a row would only spend the rest of its turns. */
const MOST_CORRECTIONS = 4;

/** What the loop works with, and where the rest of the run hooks into it. */
export interface Agent {
  session: Session;
  /** A long review has a conversation for each part of its diff. Any other run has one. */
  conversations: number;
  openConversation(index: number, soFar: string): Promise<History>;
  tools: Tool[];
  cli: CliDoor;
  transcript: Transcript;
  /** Awaited before each tool call. */
  beforeCall(call: Call): Promise<unknown>;
  /** The instructions of the folders that these calls were the first to work in. */
  instructionsFor(calls: Call[]): Promise<string>;
  /** What the action has to tell the model with the next results. Each note is given once. */
  takeNotes(calls: Call[]): Promise<string[]>;
  /** What people have asked since the last time. Unlike a note, each must get a turn. */
  takeRequests(): string[];
  /** Commits the work and runs its checks. Returns those that failed. */
  check(): Promise<CheckResult[]>;
}

function uncorrectable(mistake: string, times: number): Ending {
  const what = mistake === "empty" ? "gave an empty reply" : "failed to write a tool call";
  const remedy = "Ask again, or set `model` to another model.";
  return { kind: "failed", problem: { cause: `The model ${what} ${times} times in a row.`, remedy } };
}

/** The limit that is so close that the agent should wrap up. A small limit keeps a smaller share for that. */
function nearEnding({ run, models }: Session, turnsLeft: number): Ending | undefined {
  const { config, journal } = run;
  if (models.nearCap()) {
    const caps = (["max-cost-usd", "max-total-tokens"] as const).filter((name) => config[name] !== undefined);
    const cause = "The run came close to its spend cap, so the agent wrapped up.";
    const remedy = `Ask again to carry on, or raise ${caps.map((name) => code(name)).join(" or ")}.`;
    return { kind: "cap", problem: { cause, remedy } };
  }
  if (turnsLeft <= Math.min(WRAP_UP_TURNS, config["max-turns"] / 5)) return { kind: "turn-limit" };
  const deadline = deadlineOf(run);
  const isLate = deadline && deadline - Date.now() < Math.min(WRAP_UP_MS, (deadline - journal.startedAt) / 8);
  return isLate ? { kind: "deadline" } : undefined;
}

/** `turns` is shared by all of a run's conversations. */
async function converse(agent: Agent, history: History, answer: Answer, turns: { taken: number }): Promise<Ending> {
  const { session, tools, cli, transcript } = agent;
  const { config, journal } = session.run;
  const handIn = new HandIn(agent, answer);
  let wrappingUp: Ending | undefined;
  let corrections = 0;
  history.tell(cli.takeReminders());
  /** A run that is about to end leaves a request to the job that it started. */
  function tellRequests(turn: number): boolean {
    const requests = wrappingUp || turn >= config["max-turns"] ? [] : agent.takeRequests();
    history.tell(requests);
    if (requests.length > 0) answer.startAgain();
    return requests.length > 0;
  }

  while (turns.taken < config["max-turns"]) {
    const turn = turns.taken++;
    if (turn > 0 && !wrappingUp) {
      wrappingUp = nearEnding(session, config["max-turns"] - turn);
      if (wrappingUp) history.tell([WRAP_UP]);
    }
    tellRequests(turn);
    const reply = await history.ask(tools);
    transcript.addReply(reply);
    const { text, calls, mistake } = understandReply(reply, tools, answer.text !== "");
    answer.add(text, calls);

    await cli.startTurn(reply);
    const results = await runCalls(agent, calls);
    history.addResults(results);
    await cli.endTurn(results, calls.length === 0 && !mistake);
    history.tellForGood([await agent.instructionsFor(calls)].filter(Boolean));
    const { status } = journal.agent.outcome;
    // A model that has said how it ended is not sent back to its open todos, or to the rest of a cut-off block.
    const hasEnded = status && (openTodos(journal.agent).length > 0 || reply.finishReason === "length");
    const reminders = cli.takeReminders().filter(() => !hasEnded);
    // The CLI waits for a reply to its reminder, and the checks would kill it.
    if (hasEnded && calls.length === 0) await cli.close();
    history.tell([...reminders, ...(await agent.takeNotes(calls)), ...(mistake ? [CORRECTIONS[mistake]] : [])]);

    corrections = mistake ? corrections + 1 : 0;
    if (mistake && corrections > MOST_CORRECTIONS) return uncorrectable(mistake, corrections);
    if (calls.length > 0 || mistake || tellRequests(turn + 1)) continue;
    // The model has wrapped up as it was told, so a reminder of open todos must not start it again.
    if (wrappingUp && !isAgentDone(journal.agent) && status !== "question") return wrappingUp;
    if (reminders.length > 0) continue;

    const verdict = await handIn.judge(wrappingUp);
    if (typeof verdict !== "string") return verdict;
    history.pin(verdict);
  }
  return { kind: "turn-limit" };
}

// The agent's conversations from first to last, and how they ended.

const HEARTBEAT_MS = 30_000;

async function converseInParts(agent: Agent, answer: Answer): Promise<Ending> {
  const { session, conversations } = agent;
  const turns = { taken: 0 };
  for (let index = 0; ; index++) {
    const history = await agent.openConversation(index, answer.soFar);
    const limit = index > 0 && nearEnding(session, session.run.config["max-turns"] - turns.taken);
    const ending = limit || (await converse(agent, history, answer, turns));
    if (ending.kind !== "done" || index + 1 >= conversations) return ending;
    answer.closePart();
  }
}

/** Runs the agent until it is done and its work has passed, or something stops it. */
export async function runAgent(agent: Agent): Promise<Ending> {
  const { run } = agent.session;
  const { journal, signal } = run;
  const startedAt = Date.now();
  journal.save("agent", { startedAt });
  const heartbeat = setInterval(() => {
    log.info(`Still working: ${duration(Date.now() - startedAt)}, ${plural(journal.agent.toolCalls, "tool call")}.`);
  }, HEARTBEAT_MS);
  const answer = new Answer(run);
  try {
    return await converseInParts(agent, answer);
  } catch (error) {
    return signal.aborted
      ? signal.reason
      : { kind: error instanceof CapReached ? "cap" : "failed", problem: problemOf(error) };
  } finally {
    clearInterval(heartbeat);
    // Findings that are paid for count, however the run ended.
    await answer.readBlocks();
    journal.save("agent", { durationMs: Date.now() - startedAt });
  }
}
