import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  ANY_COMMAND,
  after,
  changedOn,
  draftOpened,
  ownComments,
  resultOf,
  shell,
  subjectsOn,
} from "../support/delivered.js";
import { FIXED, fix, plan, STEPS } from "../support/jobs.js";
import { bash, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

import { ending } from "../support/threads.js";

const advice = ({ system }) => bash(/`(git merge .*?)`/.exec(system)[1]);
const HANG = { hang: true };

/** Five turns: one todo is done and committed, and the second is begun and not committed. */
const halfway = [plan(STEPS, 0), ...fix, plan(STEPS, 1), write("negative.test.js", "// begun\n")];

async function hangingHalfway(s, options = {}) {
  const action = await s.start({ event: s.mention("@infer fix this"), script: [...halfway, HANG], ...options });
  await Promise.all([action.model.waitForRequest(6), draftOpened(s)]);
  return action;
}

function expectDraftWithRest(s, run, cause) {
  const [pull, ...others] = s.github.pulls;
  expect([pull.draftHistory, others]).toEqual([[true], []]);
  expect(subjectsOn(s, "fix/issue-1")).toEqual(STEPS.slice(0, 2));
  expect(changedOn(s, "fix/issue-1")).toEqual(["negative.test.js", "src/add.js"]);
  expect(pull.body).toContain(`What remains:\n\n- [ ] ${STEPS[1]}\n- [ ] ${STEPS[2]}`);
  expect(ownComments(s)).toHaveLength(1);
  expect(resultOf(s)).toContain(cause);
  expect(resultOf(s)).toContain("is a draft");
  expect(s.github.branches()).toEqual(["fix/issue-1", "main"]);
  expect(run.survivors()).toEqual([]);
}

test("at the turn limit the work is a draft, and a follow-up finishes it in the same pull request", async () => {
  const s = await scene();
  const run = await s.run({ event: s.mention("@infer fix this"), inputs: { "max-turns": 5 }, script: halfway });
  expectDraftWithRest(s, run, "raise `max-turns`");
  expect(run.exitCode).toBe(0);
  expect(run.outputs).toMatchObject({ status: "stopped-early", "exit-code": "2", "timed-out": "false" });

  const [pull] = s.github.pulls;
  const question = [plan(["Read the draft"], 1), say("Two steps.")];
  await s.run({ event: s.mention("@infer what is left?", pull), script: question });
  expect([pull.draft, pull.body]).toEqual([true, expect.stringContaining("What remains")]);

  s.github.edit(pull, { body: `${pull.body}\n\nA maintainer's remark.`, editor: "maintainer" });
  const next = await s.run({
    event: s.mention("@infer carry on", { number: 1 }),
    inputs: { "verify-command": "node test.js && test -f negative.test.js" },
    script: [write("CHANGELOG.md", "- `add` adds.\n"), say("The changelog has it now.")],
  });
  expect(next.model.requests[0].all).toContain(STEPS[2]);
  expect(s.github.pulls).toMatchObject([{ draft: false }]);
  expect(changedOn(s, "fix/issue-1")).toEqual(["CHANGELOG.md", "negative.test.js", "src/add.js"]);
  expect(pull.body).toMatch(/Resolves #1[\s\S]*A maintainer's remark[\s\S]*Follow-up[\s\S]*The changelog has it now/);
  expect(pull.body).not.toContain("What remains");
});

test("a follow-up that finds a draft finished has it checked, and makes it ready if that passes", async () => {
  const s = await scene();
  await s.run({ event: s.mention("@infer fix this"), script: [...fix, ending("Half.", { status: "unfinished" })] });
  const [pull] = s.github.pulls;
  const finish = (check) =>
    s.run({
      event: s.mention("@infer finish this", pull),
      inputs: { "verify-command": check, "verify-attempts": 1 },
      script: [ending("Nothing is left to do.", { ready: true })],
    });
  expect([(await finish("false")).outputs.status, pull.draft]).toEqual(["stopped-early", true]);
  const run = await finish("node test.js");
  expect(run.model.requests[0].system).toContain('"ready": true');
  expect([run.outputs.status, pull.draft, s.github.pushes.length]).toEqual(["success", false, 1]);
  for (const text of [pull.body, resultOf(s)]) expect(text).toContain(`passed on ${pull.headSha.slice(0, 7)}`);
});

test("work without a plan that is wrapped up near a limit is unfinished, and a follow-up gets it from the side branch", async () => {
  const s = await scene();
  const pull = s.github.openPull();
  const script = [...fix, bash("ls"), bash("pwd"), say("The sum is done, the tests remain.")];
  const run = await s.run({ event: s.mention("@infer fix this", pull), inputs: { "max-turns": 5 }, script });
  expect(run.model.requests.at(-1).all).toContain("wrap up");
  expect(run.outputs).toMatchObject({ status: "stopped-early", branch: `infer/pr-1-${run.runId}` });

  await s.run({ event: s.mention("@infer carry on", pull), script: [advice, say("Finished.")] });
  expect(s.github.file("feature", "src/add.js")).toContain(FIXED);
});

test("an agent that crashes fails the run, and its work is a draft", async () => {
  const s = await scene();
  const action = await hangingHalfway(s);
  process.kill(action.survivors().findLast(({ command }) => command.includes(" headless ")).pid, "SIGKILL");
  const run = await action.finished;
  expectDraftWithRest(s, run, "killed by signal 9");
  expect([run.exitCode, run.outputs.status]).toEqual([137, "failed"]);
});

test("a spend cap leaves a draft", async () => {
  const s = await scene();
  const costly = { ...halfway.at(-1), usage: { input: 40_000, output: 10 } };
  const script = [...halfway.slice(0, -1), costly];
  const run = await s.run({ event: s.mention("@infer fix this"), inputs: { "max-total-tokens": 40_000 }, script });
  expectDraftWithRest(s, run, "max-total-tokens");
  expect([run.exitCode, run.outputs.status]).toEqual([0, "stopped-early"]);
});

test("max-minutes ends a run that hangs, and the wip branch goes once the work is delivered", async () => {
  const s = await scene();
  const action = await hangingHalfway(s, { inputs: { "max-minutes": 0.2 } });
  const wip = `infer/wip-${action.runId}`;
  const run = await action.finished;
  const saves = s.github.pushes.filter(({ ref }) => ref === `refs/heads/${wip}`);
  expect(s.github.file(saves.at(-1).before, "negative.test.js")).toBe("// begun\n");
  expectDraftWithRest(s, run, "raise `max-minutes`");
  expect(run.exitCode).toBe(0);
  expect(run.outputs).toMatchObject({
    result: "Agent stopped early (hit the job time limit); work recovered",
    "timed-out": "true",
  });
});

test("a cancel in the middle of a command delivers before the runner's SIGKILL", async () => {
  const s = await scene();
  const script = [...halfway, shell("echo running > negative.test.js; sleep 600")];
  const action = await s.start({ event: s.mention("@infer fix this"), inputs: ANY_COMMAND, script });
  await action.model.waitForRequest(6);
  await expect
    .poll(() => action.survivors().some(({ command }) => command === "sleep 600"), { timeout: 30_000 })
    .toBe(true);
  const run = await action.cancel();
  expectDraftWithRest(s, run, "The job was cancelled");
  expect(s.github.file("fix/issue-1", "negative.test.js")).toBe("running\n");
  expect([run.exitCode, run.outputs["timed-out"]]).toEqual([0, "true"]);
  expect(run.log).not.toContain("The main step did not finish");
});

test("after a SIGKILL the post step delivers", async () => {
  const s = await scene();
  const run = await (await hangingHalfway(s)).kill();
  expectDraftWithRest(s, run, "killed from outside");
  expect([run.signal, run.postExitCode]).toEqual(["SIGKILL", 0]);
  expect(run.summary).toContain("Infer Result: Failed");
});

test("a runner that vanishes leaves a draft and a wip branch, from which a follow-up carries on", async () => {
  const s = await scene();
  const action = await hangingHalfway(s, { inputs: { "max-minutes": 0.4 } });
  const wip = `infer/wip-${action.runId}`;
  await expect
    .poll(() => s.github.file(wip, "negative.test.js"), { timeout: 30_000, interval: 200 })
    .toBe("// begun\n");
  await action.abort();
  expect(s.github.file("fix/issue-1", "src/add.js")).toContain(FIXED);
  expect(resultOf(s)).toContain("I'm cooking");

  await s.run({ event: s.mention("@infer carry on", { number: 1 }), script: [advice, say("Finished.")] });
  expect(changedOn(s, "fix/issue-1")).toEqual(["negative.test.js", "src/add.js"]);
  expect(s.github.pulls).toMatchObject([{ draft: false }]);
  expect(ownComments(s)).toHaveLength(1);
  expect(resultOf(s)).toContain(wip);
});

test("a command that hangs is ended, and the agent goes on", async () => {
  const s = await scene();
  const run = await s.run({
    event: s.mention("@infer fix this"),
    inputs: { ...ANY_COMMAND, "command-timeout-minutes": 0.01 },
    script: [shell("sleep 600"), ...fix, say("Fixed.")],
  });
  expect(run.model.requests[1].toolResults[0]).toContain("without output");
  expect([run.outputs.status, run.survivors()]).toEqual(["success", []]);
});

test("a checkpoint that GitHub is slow to take does not hold the agent up", async () => {
  const s = await scene();
  let release = () => {};
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  s.github.onRequest(({ kind }) => kind === "git" && held);
  const todos = ["Handle #2 and GH-3", "Add notes"];
  const script = [
    plan(todos, 0),
    ...fix,
    plan(todos, 1),
    write("NOTES.md", "Notes.\n"),
    plan(todos, 2),
    after(release, say("Done.")),
  ];
  const run = await s.run({ event: s.mention("@infer fix this"), script });
  expect(subjectsOn(s, "fix/issue-1")).toEqual(["Handle item 2 and GH-3", "Add notes"]);
  expect(s.github.pulls).toMatchObject([{ draft: false }]);
  expect(existsSync(join(run.workspace, "NOTES.md"))).toBe(true);
});

test("only the cooking comments of the action's own finished runs are removed", async () => {
  const s = await scene();
  const issue = s.github.openIssue();
  const cooking = (run, author = s.github.settings.viewer) =>
    s.github.comment(
      issue,
      `<!-- infer-action:v1 {"key":"k${run}","run":"${run}","attempt":"1","outcome":"cooking"} -->\nI'm cooking...`,
      { author },
    );
  const [over] = [cooking(11), cooking(12), cooking(13, "maintainer")];
  s.github.runs.set(12, "in_progress");
  s.github.commit("infer/wip-11", { "begun.txt": "Begun.\n" });
  const inputs = { "enable-git-operations": false };
  await s.run({ event: s.mention("@infer why?", issue), inputs, script: [say("Because.")] });
  expect(resultOf(s)).toContain("/tree/infer/wip-11");
  expect(s.github.deletedComments).toEqual([over]);
});
