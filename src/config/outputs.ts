import { setOutput } from "@actions/core";
import { redact } from "../lib/redact.js";
import type { NotRun } from "../trigger/task.js";

export const OUTPUTS = {
  status: "`success`, `needs-input`, `stopped-early`, `failed`, `skipped` or `refused`.",
  result: "One line that says how the run ended.",
  response: "The agent's answer.",
  "structured-output": "The JSON that matches `output-schema`.",
  findings: 'A review\'s open findings, earlier ones included, such as `{"critical":0,"major":2,"minor":1,"nit":0}`.',
  "exit-code": "0, 2 at the turn limit, another number after a failure, and empty when nothing ran.",
  "pr-url": "The pull request that holds the work, if there is one.",
  branch: "The branch that holds the work, if there is one.",
  "stopped-early": "`true` when the agent stopped with its work unfinished or its checks failing.",
  "timed-out": "`true` after `max-minutes`, a job timeout or a cancel.",
  "run-duration-ms": "How long the agent ran.",
  "cost-usd": "What the model calls cost. Empty when the price is unknown.",
  "total-tokens": "Input and output tokens of every model call.",
  "total-tool-calls-count": "How many tool calls the agent made.",
  "failed-tool-calls-count": "How many of them failed.",
  "transcript-path": "The agent's whole transcript, as a file on the runner until the job ends.",
};

export type Outputs = Partial<typeof OUTPUTS>;

export function setOutputs(outputs: Outputs): void {
  for (const [name, value] of Object.entries(outputs)) setOutput(name, redact(value));
}

export function outputsWithoutRun(status: NotRun["status"] | "failed", result: string): Outputs {
  const counts = { "run-duration-ms": "0", "total-tool-calls-count": "0", "failed-tool-calls-count": "0" };
  const exitCode = status === "failed" ? "1" : "";
  return { status, result, "exit-code": exitCode, "stopped-early": "false", "timed-out": "false", ...counts };
}
