import { appendFileSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
// Not the package's entry, for the reason given in log.ts.
import { prepareKeyValueMessage } from "../../node_modules/@actions/core/lib/file-command.js";
import type { OutputName } from "../config/outputs.js";
import { redact } from "../text/redact.js";
import type { Job } from "./job.js";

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
