// The agent's conversations from first to last, and how they ended.

import { problemOf } from "../lib/errors.js";
import { duration, plural } from "../lib/format.js";
import { log } from "../lib/log.js";
import { CapReached } from "../models/chat.js";
import type { Ending } from "../run/context.js";
import { Answer } from "./answer.js";
import { type Agent, converse, nearEnding } from "./loop.js";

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
