// The transcript holds every reply, call and result, whoever ran it, as JSON lines in the CLI's format.

import { appendFileSync } from "node:fs";
import type { CallResult } from "../agent/run-calls.js";
import { unlessDiskFull } from "../lib/errors.js";
import { clip } from "../lib/format.js";
import { log } from "../lib/log.js";
import { redact } from "../lib/redact.js";
import type { ChatReply } from "../models/chat.js";

const MIRRORED_CHARACTERS = 20_000;

/** After an escape such as `\n`, a token would look like the rest of a word. JSON holds no NUL, so one can part them. */
const redactJson = (line: string) => redact(redact(line).replace(/\\[nrt]/g, "$&\0")).replaceAll("\0", "");

/** Written to its file as it comes, so none of it stays in memory. */
export class Transcript {
  constructor(
    private readonly file: string,
    private readonly mirror: boolean,
  ) {}

  addLine(line: string): void {
    // Workflows upload this file.
    const redacted = redactJson(line);
    unlessDiskFull(() => appendFileSync(this.file, `${redacted}\n`, { mode: 0o600 }));
    if (this.mirror) log.info(clip(redacted, MIRRORED_CHARACTERS));
  }

  private addEvent(event: object): void {
    this.addLine(JSON.stringify({ ...event, timestamp: new Date().toISOString() }));
  }

  addReply({ text: content, toolCalls, inputTokens, outputTokens }: ChatReply): void {
    const total_tokens = inputTokens + outputTokens;
    const token_usage = { prompt_tokens: inputTokens, completion_tokens: outputTokens, total_tokens };
    this.addEvent({ role: "assistant", content, token_usage, ...(toolCalls.length > 0 && { tool_calls: toolCalls }) });
  }

  addResult({ call, text, failed, milliseconds }: CallResult): void {
    const { id: tool_call_id, name: tool_name } = call;
    const outcome = { tool_name, success: !failed };
    const details = {
      ...outcome,
      tool_call_id,
      arguments: call.args,
      duration: milliseconds * 1e6,
      data: { output: text },
    };
    const tool_execution = { ...outcome, error: failed ? text : "", rejected: false, duration: `${milliseconds}ms` };
    this.addEvent({
      role: "tool",
      tool_call_id,
      content: failed ? text : JSON.stringify(details),
      failed,
      tool_execution,
    });
  }
}
