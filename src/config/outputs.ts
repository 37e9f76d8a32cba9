import { appendFileSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { prepareKeyValueMessage } from "../../node_modules/@actions/core/lib/file-command.js";
import { redact } from "../lib/redact.js";
import type { Job } from "./job.js";

export const OUTPUTS = {
  status: "`success`, `stopped-early`, `failed`, `skipped` or `refused`.",
  result: "One line that says how the run ended.",
  response: "The agent's answer.",
  "structured-output": "The JSON that matches `output-schema`.",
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

export type OutputName = keyof typeof OUTPUTS;

// Not the package's entry, for the reason given in log.ts.

function append(file: string | undefined, text: string): void {
  if (file) appendFileSync(file, `${text}\n`);
}

export function setOutputs(job: Job, outputs: Partial<Record<OutputName, string>>): void {
  const entries = Object.entries(outputs).map(([name, value]) => prepareKeyValueMessage(name, redact(value)));
  append(job.env.GITHUB_OUTPUT, entries.join("\n"));
}

/** The post step gets it as `STATE_<name>`, even after a kill. */
export function saveState(job: Job, name: string, value: string): void {
  append(job.env.GITHUB_STATE, prepareKeyValueMessage(name, value));
}

export function writeSummary(job: Job, markdown: string): void {
  append(job.env.GITHUB_STEP_SUMMARY, redact(markdown));
}

/** When the first other step after `since` began, or Infinity. The runner makes a new state file for each step. */
export function nextStepStart({ env: { GITHUB_STATE: own = "" } }: Job, since: number): number {
  const others = readdirSync(dirname(own)).filter((name) => name.startsWith("save_state_") && name !== basename(own));
  return Math.min(
    ...others.map((name) => statSync(join(dirname(own), name)).birthtimeMs).filter((born) => born > since),
  );
}
