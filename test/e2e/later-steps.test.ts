import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { write } from "../support/model/steps.js";
import { commandFiles } from "../support/runner-env.js";
import { scene } from "../support/scene.js";

test("after a kill, post commits the agent's new file but not what a later step left or changed", async () => {
  const s = await scene();
  const running = await s.start({
    event: s.mention("@infer add notes"),
    script: [write("notes.md", "Notes\n"), { hang: true }],
    beforePost() {
      commandFiles(s);
      writeFileSync(join(s.workspace, "deploy-login.json"), '{"password": "made-up"}');
      writeFileSync(join(s.workspace, "package.json"), '{"password": "made-up"}');
    },
  });
  await running.model.waitForRequest(2);
  await running.kill();
  expect(s.github.git("diff", "--name-only", "main", "fix/issue-1")).toBe("notes.md");
  expect(s.github.comments(1)[1].body).toMatch(/Not committed, because another step .*`deploy-login.json`/);
  expect(s.github.comments(1)[1].body).toContain("a later step changed them: `package.json`");
});
