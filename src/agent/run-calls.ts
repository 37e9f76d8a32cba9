// Running the calls of one reply: in their order, except that neighbours which only read run side by side.

import { untilAborted } from "../lib/async.js";
import { clipStart, firstCharacters, oneLine } from "../lib/format.js";
import { log, timings } from "../lib/log.js";
import { redact } from "../lib/redact.js";
import type { RunContext } from "../run/context.js";
import type { ToolOutcome } from "../tools/toolbox.js";
import { shortened } from "./history.js";
import type { Agent } from "./loop.js";
import type { Session } from "./session.js";
import type { Call } from "./understand.js";

const KEPT_FAILURES = 10;
const KEPT_STEPS = 500;
const RESULT_CHARACTERS = 100_000;
/** One reply's calls share the room of this many whole results, so that together they seldom overflow the window. */
const RESULTS_PER_REPLY = 3;
const LEAST_CHARACTERS = 2000;

export interface CallResult extends ToolOutcome {
  call: Call;
  milliseconds: number;
}

export const resultCharacters = ({ contextWindow }: Session) =>
  Math.min(RESULT_CHARACTERS, Math.floor(contextWindow * 0.6));

export function sideBySide(calls: Call[]): Call[][] {
  const groups: Call[][] = [];
  for (const call of calls) {
    const last = groups.at(-1);
    if (call.tool?.readsOnly && last?.[0]?.tool?.readsOnly) last.push(call);
    else groups.push([call]);
  }
  return groups;
}

async function runCall({ session, beforeCall, cli }: Agent, call: Call): Promise<CallResult> {
  const { signal } = session.run;
  if (!call.tool) return { call, text: `Error: ${call.fault}`, failed: true, milliseconds: 0 };
  await untilAborted(beforeCall(call), signal);
  const start = Date.now();
  const outcome = await call.tool.run(call.args, signal);
  signal.throwIfAborted();
  const end = Date.now();
  // The CLI reports its own tools to telemetry.
  if (!cli.tools.includes(call.tool))
    timings.push({ name: call.name, start, end, failed: outcome.failed, isTool: true });
  return { ...outcome, call, milliseconds: end - start };
}

function countResult({ journal: { agent }, config }: RunContext, { call, failed, text }: CallResult): void {
  agent.toolCalls++;
  const { file_path, path, command } = call.args;
  const [line = ""] = redact(String(command ?? file_path ?? path ?? ""))
    .trim()
    .split("\n", 1);
  const subject = config["mirror-agent-logs"] === false ? undefined : oneLine(line, 160);
  if (subject !== undefined && agent.toolCalls <= KEPT_STEPS)
    agent.steps = [...(agent.steps ?? []), { tool: call.name, subject, failed }];
  if (failed) agent.failedToolCalls++;
  if (failed && agent.failures.length < KEPT_FAILURES) {
    const said = redact(text)
      .replace(/^Error: /, "")
      .replace(/\s+/g, " ")
      .trim();
    // Some programs name the cause first, and some last.
    const message = said.length > 300 ? firstCharacters(said, 140) + clipStart(said, 160) : said;
    // A file tool's message names its file, but a command's output may be that of a test that was meant to fail.
    agent.failures.push({ tool: call.name, command: command ? subject : undefined, message });
  }
  // Only the tool's name: its arguments and result belong to the transcript, which the log may not show.
  const [mark, colour] = failed ? ["✗", 31] : ["✓", 32];
  log.info(`${config["no-color"] ? mark : `\x1b[${colour}m${mark}\x1b[0m`} ${oneLine(call.name, 40)}`);
}

export async function runCalls(agent: Agent, calls: Call[]): Promise<CallResult[]> {
  const { session, transcript } = agent;
  const each = resultCharacters(session);
  let room = each * RESULTS_PER_REPLY;
  const results: CallResult[] = [];
  for (const group of sideBySide(calls)) {
    for (const result of await Promise.all(group.map((call) => runCall(agent, call)))) {
      transcript.addResult(result);
      countResult(session.run, result);
      const text = shortened(result.text, Math.min(each, Math.max(room, LEAST_CHARACTERS)));
      room -= text.length;
      results.push({ ...result, text });
    }
  }
  return results;
}
