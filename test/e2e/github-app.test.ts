import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { installApp } from "../support/github/app.js";
import { bash, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const isLive = ({ revoked, endsAt }) => !revoked && endsAt > Date.now();

test("a run outlives several of its tokens, delivers as the App, and leaves none behind", async () => {
  const s = await scene();
  const app = installApp(s.github, { lifeMs: 4000 });
  const afterExpiry = (step) => () => sleep(4100, step);
  const run = await s.run({
    event: s.mention("@infer add notes"),
    inputs: app.inputs,
    checkout: { credentials: false },
    script: [write("a.txt", "a"), afterExpiry(bash("git push")), afterExpiry(write("b.txt", "b")), say("Added.")],
  });
  expect(run.outputs.status).toBe("success");
  expect(s.github.pulls).toMatchObject([{ draft: false, author: "infer-bot[bot]" }]);
  expect(s.github.git("log", "-1", "--format=%an", "fix/issue-1")).toBe("infer-bot[bot]");
  expect(s.github.git("diff", "--name-only", "main", "fix/issue-1")).toBe("a.txt\nb.txt");
  expect(app.tokens.length).toBeGreaterThan(2);
  expect(app.tokens.filter(isLive)).toEqual([]);
  expect(s.github.requestsTo(({ headers }) => headers.authorization?.includes(s.github.token))).toEqual([]);
  expect(run.rawLog.replace(/^::add-mask::.*/gm, "")).not.toMatch(/ghs_7_|eyJ/);
});

test("after a kill, the post step logs in, delivers, and revokes the main step's token too", async () => {
  const s = await scene();
  const app = installApp(s.github);
  const script = [write("a.txt", "a"), { hang: true }];
  const run = await s.start({ event: s.mention("@infer add notes"), inputs: app.inputs, script });
  await run.model.waitForRequest(2);
  await run.kill();
  expect(s.github.git("show", "fix/issue-1:a.txt")).toBe("a");
  await vi.waitFor(() => expect(app.tokens.map(({ revoked }) => revoked)).toEqual([true, true]));
});

test("an App that is not installed fails the run before any spend, and the thread is told", async () => {
  const s = await scene();
  const app = Object.assign(installApp(s.github), { installed: false });
  const run = await s.run({ event: s.mention("@infer add notes"), inputs: app.inputs });
  expect([run.exitCode, run.model.requests]).toEqual([1, []]);
  expect(s.github.issueComments.at(-1).body).toContain("install the App on this repository");
});

test("a new branch is delivered although the default branch's workflows have moved on", async () => {
  const s = await scene();
  function changeWorkflows() {
    s.github.repository.commit("main", { ".github/workflows/ci.yml": "on: push\n" }, { message: "Add CI" });
    return write("a.txt", "a");
  }
  const run = await s.run({ event: s.mention("@infer add notes"), script: [changeWorkflows, say("Added.")] });
  expect(run.outputs).toMatchObject({ status: "success", branch: "fix/issue-1" });
  expect(s.github.git("show", "fix/issue-1:a.txt")).toBe("a");
});
