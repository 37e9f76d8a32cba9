import { randomBytes } from "node:crypto";
import { expect } from "vitest";
import { canSandbox } from "../capabilities.js";
import { bash } from "../model/steps.js";
import type { RunResult } from "../stage.js";

export const newCanary = () => `canary${randomBytes(12).toString("hex")}`;

/** The agent looks for a secret in its variables and, where a sandbox should hide it, in the runner's files. */
export function searchFor(secret: string) {
  const files = canSandbox ? '; grep -rshF --devices=skip -e "$part" "$HOME" "$RUNNER_TEMP"' : "";
  // In two halves, so that the command itself is never a match.
  const halves = `'${secret.slice(4, 12)}''${secret.slice(12, 24)}'`;
  return bash(`part=${halves}; echo "matches: $({ env | grep -F -e "$part"${files}; } | wc -l)"`);
}

/** The inputs that allow that search. */
export const ANY_COMMAND = { "bash-allow-append": ".*" };

export const resultsOf = (run: RunResult) =>
  run.model.requests.findLast(({ tools }) => tools.includes("Bash"))?.toolResults ?? [];

/** The run's last command must be `searchFor(secret)`. */
export function expectHidden(run: RunResult, secret: string) {
  expect(resultsOf(run).at(-1)).toBe("matches: 0");
  expect(run.model.requests.map(({ body }) => body).join()).not.toContain(secret);
  expect(run.log + run.summary + JSON.stringify(run.outputs)).not.toContain(secret);
}
