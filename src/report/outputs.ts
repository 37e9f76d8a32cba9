import type { OutputName } from "../config/outputs.js";
import type { NotRun } from "../values/request.js";
import type { Report } from "./report.js";

type Outputs = Partial<Record<OutputName, string>>;

export function outputsWithoutRun(status: NotRun["status"] | "failed", result: string): Outputs {
  const counts = { "run-duration-ms": "0", "total-tool-calls-count": "0", "failed-tool-calls-count": "0" };
  const exitCode = status === "failed" ? "1" : "";
  return { status, result, "exit-code": exitCode, "stopped-early": "false", "timed-out": "false", ...counts };
}

export function outputsOf({ state, status, result, exitCode, timedOut }: Report, transcript: string): Outputs {
  const { agent, delivery } = state;
  const { cost, inputTokens, outputTokens } = agent.usage;
  return {
    status,
    result,
    response: agent.answer,
    "structured-output": agent.structured ?? "",
    "exit-code": String(exitCode),
    "pr-url": delivery?.pull?.url ?? "",
    branch: delivery?.branch ?? "",
    "stopped-early": String(status === "stopped-early"),
    "timed-out": String(timedOut),
    "run-duration-ms": String(agent.durationMs ?? 0),
    "cost-usd": cost ? String(Number((cost.input + cost.output).toFixed(6))) : "",
    "total-tokens": String(inputTokens + outputTokens),
    "total-tool-calls-count": String(agent.toolCalls),
    "failed-tool-calls-count": String(agent.failedToolCalls),
    "transcript-path": transcript,
  };
}
