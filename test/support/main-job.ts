import { expect } from "vitest";
import { edit, read, say } from "./model/steps.js";

/** The model's part in fixing the sample project's bug. */
export const FIX = [read("src/add.js"), edit("src/add.js", "a - b", "a + b"), say("add() now adds.")];

/** What GitHub holds after that fix, as plain data. */
export const outcomeOn = (github) => ({
  pulls: github.pulls.map(({ head, draft }) => ({ head, draft, source: github.file(head, "src/add.js") })),
  comment: github.issueComments.at(-1)?.body,
});

export function expectFixed(outcome) {
  expect(outcome).toMatchObject({
    pulls: [{ head: "fix/issue-1", draft: false, source: expect.stringContaining("a + b") }],
    comment: expect.stringContaining("Infer Result: Success"),
  });
}
