import { expect, test } from "vitest";
import { changedOn, ownComments } from "../support/delivered.js";
import { read, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { ending, heldStep, lines, taskOf } from "../support/threads.js";

const WAITS = "so this job waits";
const looksOf = (github) => github.requestsTo(/^GET .*\/issues\/1\/comments$/);

/** Two more looks have begun, so the first of them has been acted on. */
async function looked(github) {
  const count = looksOf(github).length;
  await github.waitFor(() => looksOf(github).length >= count + 2);
}

test("a writer's mention reaches the running agent, and no one else's does", async () => {
  const s = await scene();
  const { github } = s;
  const issue = github.openIssue();
  const [first, last] = [heldStep(say("Wrote a.")), heldStep(say("Wrote both."))];
  const script = [write("a.txt", "a\n"), first.step, write("b.txt", "b\n"), last.step];
  const running = await s.start({ event: s.mention("@infer write a.txt", issue), script });
  await first.reached;

  for (const author of ["outsider", "other[bot]"]) github.comment(issue, "@infer UNHEARD", { author });
  github.comment(issue, "@infer stop", { author: "outsider" });
  github.comment(issue, "@infer /model openai/o3 UNHEARD");
  github.comment(issue, "UNHEARD, as `@infer` is code");
  github.edit(github.comment(issue, "Hello"), { body: "@infer UNHEARD", editor: "outsider" });
  const event = s.mention("@infer and b.txt too", issue);
  await looked(github);
  expect(looksOf(github).at(-1).status).toBe(304);
  const second = await s.start({ event });
  await second.waitForLog(WAITS);
  first.release();
  expect(await second.finished).toMatchObject({ exitCode: 0, outputs: { status: "skipped" }, model: { requests: [] } });

  last.release();
  const run = await running.finished;
  expect(run.model.requests[2].messages.at(-1).text).toMatch(/from maintainer\n\n@infer and b.txt too/);
  expect(run.model.requests[3].all.split("and b.txt too")).toHaveLength(2);
  expect(run.model.requests[3].all).not.toContain("UNHEARD");
  expect(changedOn(s, "fix/issue-1")).toEqual(["a.txt", "b.txt"]);
  expect(ownComments(s).map(({ body }) => body)).toEqual([
    expect.stringMatching(/Wrote both.*also took \[a request\]/s),
    expect.stringContaining("took this request"),
  ]);
  // A job that starts only now, as in a concurrency group, has nothing to do either.
  expect((await s.run({ event })).model.requests).toEqual([]);
}, 120_000);

test("stop ends the run in the middle of a model call, and delivers what there is", async () => {
  const s = await scene();
  const issue = s.github.openIssue();
  const held = heldStep(say("Never sent."));
  const running = await s.start({ event: s.mention("@infer go", issue), script: [write("a.txt", "a\n"), held.step] });
  await held.reached;
  const stop = await s.run({ event: s.mention("@infer stop", issue) });
  expect(stop).toMatchObject({ outputs: { status: "skipped" }, model: { requests: [] } });
  expect(await running.finished).toMatchObject({
    exitCode: 0,
    outputs: { status: "stopped-early", "timed-out": "false" },
  });
  held.release();
  expect(s.github.pulls).toMatchObject([{ draft: true }]);
  expect(changedOn(s, "fix/issue-1")).toEqual(["a.txt"]);
  expect(ownComments(s)).toMatchObject([{ body: expect.stringContaining("`maintainer` stopped the agent") }]);
});

async function threeComments() {
  const s = await scene({ files: { "a.js": lines(9) } });
  const pull = s.github.openPull({ files: { "a.js": lines(9, { 4: "bad4", 5: "bad5", 6: "bad6" }) } });
  const roots = [4, 5, 6].map((line) =>
    s.github.reviewComment(pull, { path: "a.js", line, body: `@infer fix bad${line}` }),
  );
  /** Fixes whatever the conversation has asked for so far. */
  const fixWhatIsAsked = ({ all }) => {
    const fixes = [...all.matchAll(/## The request, from maintainer.*?@infer fix bad(\d)/gs)].map(([, n]) => n);
    const sed = [...new Set(fixes)].map((n) => `-e s/bad${n}/good${n}/`).join(" ");
    return { calls: [{ name: "Bash", args: { command: `sed -i ${sed} a.js` } }] };
  };
  const start = (script) =>
    Promise.all(
      roots.map((root) =>
        s.start({ event: s.github.events.reviewComment(root), script, inputs: { "bash-allow-append": "sed .*" } }),
      ),
    );
  const expectLanded = () => {
    expect(s.github.file("feature", "a.js")).toBe(lines(9, { 4: "good4", 5: "good5", 6: "good6" }));
    expect(s.github.branches().sort()).toEqual(["feature", "main"]);
  };
  return { s, roots, fixWhatIsAsked, start, expectLanded };
}

test("three comments on neighbouring lines all land, in one run", async () => {
  const { s, roots, fixWhatIsAsked, start, expectLanded } = await threeComments();
  const held = heldStep(read("a.js"));
  const replies = roots.map(({ id }) => ({ thread: id, body: "Made good.", resolve: true }));
  const jobs = await start([held.step, fixWhatIsAsked, ending("All good.", { replies })]);
  await held.reached;
  await expect.poll(() => jobs.filter((job) => job.log().includes(WAITS)).length, { timeout: 60_000 }).toBe(2);
  // Each job checks its own sender, and then the running one checks the other two.
  await s.github.waitFor(() => s.github.requestsTo("/permission").length === 5);
  await looked(s.github);
  held.release();
  const runs = await Promise.all(jobs.map(({ finished }) => finished));
  expect(runs.map(({ model }) => model.requests.length).sort()).toEqual([0, 0, 3]);
  expectLanded();
  expect(s.github.threads.map(({ isResolved }) => isResolved)).toEqual([true, true, true]);
  expect(s.github.threads.filter(({ comments }) => comments.at(-1).body.includes("Made good."))).toHaveLength(2);
}, 120_000);

test("three comments all land, one job after another, when no run can take the others", async () => {
  const { s, roots, fixWhatIsAsked, start, expectLanded } = await threeComments();
  for (const root of roots) s.github.edit(root, { body: `${root.body}, please` });
  const runs = await Promise.all((await start([fixWhatIsAsked, say("Good.")])).map(({ finished }) => finished));
  expect(runs.map(({ outputs }) => outputs.status)).toEqual(["success", "success", "success"]);
  expect(runs.filter((run) => taskOf(run).includes("+good"))).toHaveLength(2);
  expectLanded();
}, 120_000);
