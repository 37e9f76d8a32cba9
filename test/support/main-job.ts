import { expect } from "vitest";
import { FIXED, fix } from "./jobs.js";
import { say } from "./model/steps.js";

/** The model's part in fixing the sample project's bug. */
export const FIX = [...fix, say("add() now adds.")];

/** What GitHub holds after that fix, as plain data. */
export const outcomeOn = (github) => ({
  pulls: github.pulls.map(({ head, draft }) => ({ head, draft, source: github.file(head, "src/add.js") })),
  comment: github.issueComments.at(-1)?.body,
});

export function expectFixed(outcome) {
  expect(outcome).toMatchObject({
    pulls: [{ head: "fix/issue-1", draft: false, source: expect.stringContaining(FIXED) }],
    comment: expect.stringContaining("Infer Result: Success"),
  });
}
