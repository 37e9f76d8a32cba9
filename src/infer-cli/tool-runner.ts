import type { AgentState } from "../agent/state.js";
import { ActionError } from "../lib/errors.js";
import { clipMiddle, oneLine } from "../lib/format.js";
import { log } from "../lib/log.js";
import { redact } from "../lib/redact.js";
import { argumentsOf, type ChatMessage, type ToolCall, textOf } from "../models/chat.js";
import type { Shell } from "../sandbox/shell.js";
import { adapted, callRefusal, inOrder, withArguments } from "./tool-calls.js";
import {
  hasCutLines,
  isRefusedWrite,
  readWholeLines,
  resultText,
  type ToolResult,
  writeInstead,
} from "./tool-results.js";

/** The transcript's line and the next request travel apart. After this long, the CLI's own rendering has to do. */
const LINE_WAIT_MS = 3000;
const KEPT_FAILURES = 10;
/** One reply's calls share the room of this many whole results, so that together they cannot overflow the window. */
const RESULTS_PER_REPLY = 3;
const LEAST_CHARACTERS = 2000;

interface Pending {
  call: ToolCall;
  /** Our own answer, when the call was not let through. */
  refusal?: string;
  result: Promise<ToolResult | undefined>;
  settle(result?: ToolResult | Promise<ToolResult>): void;
}

interface ToolSetting {
  run: AgentState;
  shell: Shell;
  domains: string[];
  resultCharacters: number;
  colour: boolean;
}

/** Hands the model's calls to the CLI a batch at a time, and collects what the model should be told of each. */
export class ToolRunner {
  private batches: ToolCall[][] = [];
  private room = 0;
  private readonly pending = new Map<string, Pending>();

  constructor(private readonly setting: ToolSetting) {}

  queue(calls: ToolCall[]): void {
    this.batches = inOrder(calls);
    this.room = this.setting.resultCharacters * RESULTS_PER_REPLY;
  }

  /** Nothing but a todo update is under way, so the files stand still. */
  get onlyPlanning(): boolean {
    return [...this.batches.flat(), ...[...this.pending.values()].map(({ call }) => call)].every(
      (call) => call.function.name === "TodoWrite",
    );
  }

  /** The calls to send to the CLI now. Empty when there are none left. */
  nextBatch(): Promise<ToolCall[]> {
    const calls = (this.batches.shift() ?? []).map((call) => {
      const refusal = callRefusal(call, this.setting.domains);
      let settle: Pending["settle"] = () => {};
      const result = new Promise<ToolResult | undefined>((resolve) => {
        settle = resolve;
      });
      this.pending.set(call.id, { call, refusal, result, settle });
      // Without arguments the call fails in the CLI, which keeps its turns in step with ours.
      return refusal ? withArguments(call, {}) : adapted(call, this.setting.shell);
    });
    return Promise.all(calls);
  }

  onResult(id: string, result: ToolResult): void {
    const pending = this.pending.get(id);
    if (!pending) return;
    const count = (final: ToolResult) => this.count(pending, final);
    const ours = isRefusedWrite(result);
    pending.settle(ours ? writeInstead(pending.call, result, this.setting.shell).then(count) : count(result));
  }

  private count(pending: Pending, result: ToolResult): ToolResult {
    const { run, colour } = this.setting;
    run.toolCalls++;
    if (result.failed) run.failedToolCalls++;
    if (result.failed && run.failures.length < KEPT_FAILURES) {
      run.failures.push({ tool: result.tool, message: oneLine(redact(pending.refusal ?? result.content), 300) });
    }
    // Only the tool's name: its arguments and result belong to the transcript, which the log may not show.
    const [mark, tint] = result.failed ? ["✗", 31] : ["✓", 32];
    log.info(`${colour ? `\x1b[${tint}m${mark}\x1b[0m` : mark} ${oneLine(result.tool, 40)}`);
    return result;
  }

  private async textFor({ call, refusal, result }: Pending, rendered: string): Promise<string> {
    const found = await result;
    if (refusal || !found) return refusal ?? rendered;
    if (found.rejected && found.tool !== "Bash") {
      throw new ActionError(
        `The CLI blocked its ${found.tool} tool, as it wants an approval.`,
        "Use the default `version`, and remove any `INFER_TOOLS_*_REQUIRE_APPROVAL` setting that is true.",
      );
    }
    let text = resultText(found);
    if (found.tool === "Read" && hasCutLines(text, found.failed))
      text = await readWholeLines(this.setting.shell, argumentsOf(call));
    const reminder = found.failed ? /<system-reminder>[^<]*<\/system-reminder>\s*$/.exec(rendered)?.[0] : undefined;
    const kept = clipMiddle(text, Math.min(this.setting.resultCharacters, Math.max(this.room, LEAST_CHARACTERS)));
    this.room -= kept.length;
    return kept + (reminder ? `\n${reminder}` : "");
  }

  /** The results of the last batch, in the order of the calls. `sent` is the CLI's own account of the conversation. */
  async collect(sent: ChatMessage[]): Promise<ChatMessage[]> {
    const waiting = [...this.pending.values()];
    const timer = setTimeout(() => {
      for (const { settle } of waiting) settle();
    }, LINE_WAIT_MS);
    try {
      return await Promise.all(
        waiting.map(async (pending): Promise<ChatMessage> => {
          const rendered = sent.findLast((message) => message.tool_call_id === pending.call.id);
          const content = await this.textFor(pending, rendered ? textOf(rendered) : "The call gave no result.");
          return { role: "tool", tool_call_id: pending.call.id, content };
        }),
      );
    } finally {
      clearTimeout(timer);
      this.pending.clear();
    }
  }
}
