import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { after, resultOf } from "../support/delivered.js";
import { plan } from "../support/jobs.js";
import { bash, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { ending } from "../support/threads.js";

const commit = (name) => `echo ${name} > ${name} && git add -A && git commit -qm 'Add ${name}'`;
const onRelease = (n) => `git fetch -q origin release-${n} && git checkout -q -b to-${n} origin/release-${n}`;
const inputs = { "allow-commands": true, "verify-command": "test ! -f broken" };

async function project() {
  const s = await scene();
  s.github.commit("release-1", { "release.txt": "1\n" });
  s.github.commit("release-2", { broken: "2\n" });
  s.github.commit("main", { "newer.txt": "after the releases\n" });
  return s;
}

test("a fix and its backports each get a pull request into their base, with their own check", async () => {
  const s = await project();
  const { github } = s;
  const backport = (n) => bash(`${onRelease(n)} && git cherry-pick fix/issue-1 && git checkout -q fix/issue-1`);
  const script = [bash(commit("fix")), backport(1), backport(2), ending("Fixed and backported.", { title: "Fix it" })];
  const run = await s.run({ event: s.mention("@infer fix and backport"), script, inputs });

  const into = (base) => github.pulls.find((pull) => pull.base === base);
  expect(github.pulls).toHaveLength(3);
  expect(into("main")).toMatchObject({ title: "Fix it", draft: false });
  expect(into("release-1")).toMatchObject({
    title: "Add fix (release-1)",
    head: `infer/issue-1-${run.runId}-to-1`,
    draft: false,
  });
  expect(into("release-1").body).toMatch(
    new RegExp(`Requested in #1.*passed on ${into("release-1").headSha.slice(0, 7)}`, "s"),
  );
  expect(github.git("diff", "--name-only", "release-1", into("release-1").head)).toBe("fix");
  expect(into("release-2")).toMatchObject({ draft: true, body: expect.stringContaining("❌") });
  for (const { number } of github.pulls) expect(resultOf(s)).toContain(`[#${number}]`);
  expect(run.outputs.status).toBe("stopped-early");
});

test("a backport that fails its check gets a repair turn, and the comment says that its CI waits", async () => {
  const s = await project();
  s.github.commit("release-2", { ".github/workflows/ci.yml": "on: pull_request\n" });
  const goBack = ({ messages }) => bash(`${/`(git switch .*?)`/.exec(messages.at(-1).text)[1]} && rm broken`);
  const script = [bash(`${onRelease(2)} && ${commit("fix")}`), say("Backported."), goBack, say("Mended.")];
  const run = await s.run({ event: s.mention("@infer fix it on release-2"), script, inputs });
  expect(s.github.pulls).toMatchObject([{ base: "release-2", draftHistory: [false] }]);
  expect(s.github.git("diff", "--name-only", "release-2", s.github.pulls[0].head)).toBe("broken\nfix");
  expect([run.outputs.status, resultOf(s)]).toEqual(["success", expect.stringMatching(/\*\*CI (has not|waits)/)]);
});

test.for([true, false])(
  "work on other branches is saved while the agent works (the runner vanishes: %s)",
  async (vanishes) => {
    const s = await project();
    const { github } = s;
    const wip = (n) => `infer/wip-${action.runId}-to-${n}`;
    const saved = () =>
      expect.poll(() => github.branches(), { timeout: 30_000 }).toEqual(expect.arrayContaining([wip(1), wip(2)]));
    const script = [
      bash(`${onRelease(1)} && ${commit("left")} && ${onRelease(2)} && rm broken`),
      plan(["Backport", "Test"], 1),
      vanishes ? { hang: true } : after(saved, ending("Done.", {})),
    ];
    const before = (workspace) => writeFileSync(join(workspace, "login.json"), "An earlier step's.\n");
    const action = await s.start({ event: s.mention("@infer backport it"), script, inputs, before });
    if (!vanishes) {
      await action.finished;
      expect([github.pulls.length, github.branches().join()]).toEqual([2, expect.not.stringContaining("wip")]);
      return;
    }
    await saved();
    await action.abort();
    expect([1, 2].map((n) => github.git("diff", "--name-only", `release-${n}`, wip(n)))).toEqual(["left", "broken"]);
    const next = await s.run({ event: s.mention("@infer where is it?", { number: 1 }), script: [say("There.")] });
    for (const n of [1, 2]) expect(resultOf(s)).toContain(`/tree/${wip(n)}`);
    expect(next.model.requests[0].system).not.toContain("git merge --squash");
  },
);

test("a fix on a release line alone has the model's words, and a kill does not double its pull request", async () => {
  const s = await project();
  const words = { title: "Fix the old sum", description: "It subtracted." };
  s.github.fault({ match: /^POST .*\/pulls$/, hang: true, after: true });
  const script = [bash(onRelease(1)), write("fix", "fixed\n"), ending("Fixed there.", words)];
  const action = await s.start({ event: s.mention("@infer fix it on release-1"), script, inputs });
  await s.github.waitFor(/^POST .*\/pulls$/);
  await action.kill();
  expect(s.github.pulls).toMatchObject([
    {
      base: "release-1",
      title: "Fix the old sum (release-1)",
      draft: false,
      body: expect.stringContaining("It subtracted."),
    },
  ]);
  expect(resultOf(s).match(/\[#2\]/g)).toHaveLength(1);
});

test("a split opens five pull requests at most, and none for a branch that was only left behind", async () => {
  const s = await project();
  const pull = s.github.openPull();
  const part = (n) => `git checkout -q -b part-${n} origin/main && ${commit(`part-${n}`)} && git push -q origin HEAD`;
  const attempt = `git checkout -q -b attempt feature && ${commit("attempt")} && git checkout -q feature`;
  const script = [...[1, 2, 3, 4, 5, 6].map((n) => bash(part(n))), bash(attempt), ending("Split.", {})];
  const run = await s.run({ event: s.mention("@infer split this", pull), script, inputs: { "allow-commands": true } });
  expect(s.github.pulls.slice(1)).toMatchObject(
    [1, 2, 3, 4, 5].map((n) => ({
      base: "main",
      head: `infer/pr-1-${run.runId}-part-${n}`,
      title: `Add part-${n}`,
      draft: false,
    })),
  );
  expect(resultOf(s)).toMatch(/compare\/main\.\.\.\S+part-6.*at most 5/);
  expect(resultOf(s)).toMatch(/compare\/feature\.\.\.\S+attempt/);
  expect(run.outputs["pr-url"]).toMatch(/pull\/2$/);
});
