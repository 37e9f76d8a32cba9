import { expect, test } from "vitest";
import { readPushRefusal } from "../../src/delivery/push.js";

test.for([
  [
    "Unable to determine if workflow can be created or updated due to timeout; `workflows` scope may be required.",
    "failed",
  ],
  ["Internal Server Error", "failed"],
  [
    "cannot lock ref 'refs/heads/fix/issue-1': 'refs/heads/fix' exists; cannot create 'refs/heads/fix/issue-1'",
    "declined",
  ],
  ["cannot lock ref 'refs/heads/fix/issue-1': is at 1a2b but expected 3c4d", "moved"],
  ["push declined due to repository rule violations", "declined"],
])("the rejection %s counts as %s", ([reason, kind]) => {
  const stdout = `To origin\n!\t1a2b:refs/heads/fix/issue-1\t[remote rejected] (${reason})\nDone\n`;
  expect(readPushRefusal(stdout, "error: failed to push some refs")).toEqual({
    kind,
    reason: `[remote rejected] (${reason})`,
  });
});
