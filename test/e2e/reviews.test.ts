import { expect, test } from "vitest";
import { say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { lines, repliesOn, taskOf, verdict } from "../support/threads.js";

const INLINE = { "review-inline": true };
const FAULTS = { 5: "  return a - b;", 30: "  await save();" };
const SUBTRACTS = { path: "a.js", line: 5, severity: "critical", body: "This subtracts the operands." };
const UNCHECKED = { path: "a.js", line: 30, body: "A failed save is never reported." };
const EMPTY = { path: "b.js", line: 1, severity: "nit", body: "The module exports nothing." };

async function underReview(inputs = {}) {
  const s = await scene({ files: { "a.js": lines(40) } });
  const { github } = s;
  const pull = github.openPull({ files: { "a.js": lines(40, FAULTS) } });
  const pushed = () => github.events.pullRequest(pull, { action: "synchronize" });
  const review = (...script) => s.run({ event: pushed(), inputs, script });
  const comment = () => {
    expect(repliesOn(github, pull)).toHaveLength(1);
    return repliesOn(github, pull)[0].body.replace(/^<!--.*-->\n/, "");
  };
  return { s, github, pull, pushed, review, comment };
}

test("of five findings, the one outside every hunk goes in the review's body", async () => {
  const { s, github, pull, comment } = await underReview();
  const misplaced = { ...SUBTRACTS, line: 7, original: "  return a - b;", suggestion: "  return a + b;" };
  const findings = [
    UNCHECKED,
    misplaced,
    { path: "a.js", line: 30, side: "LEFT", body: "This line was needed." },
    { path: "a.js", start_line: 28, line: 31, body: "No lock is held.", original: "other", suggestion: "lock();" },
    { path: "a.js", line: 18, body: "This caller breaks." },
  ];
  const event = s.mention("@infer please review", pull);
  await s.run({ event, inputs: INLINE, script: [verdict("Not yet.", findings)] });

  expect(
    github.threads.map(({ side, startLine, line, comments }) => [side, startLine, line, comments[0].body]),
  ).toEqual([
    ["RIGHT", undefined, 5, expect.stringMatching(/Critical.*```suggestion\n {2}return a \+ b;\n```$/s)],
    ["RIGHT", undefined, 30, expect.stringContaining(UNCHECKED.body)],
    ["LEFT", undefined, 30, expect.stringContaining("was needed")],
    ["RIGHT", 28, 31, expect.not.stringContaining("suggestion")],
  ]);
  expect(github.reviews).toMatchObject([{ body: expect.stringMatching(/a.js#L18\)\n\nThis caller breaks\.$/) }]);
  expect(comment()).toMatch(/Not yet\.\n\n\*\*\[5 findings in the review\]/);
});

test("after a fix, a review reads only the news, repeats nothing and closes what is fixed", async () => {
  const { github, pull, review, comment } = await underReview(INLINE);
  await review(verdict("Two faults.", [SUBTRACTS, UNCHECKED]));
  const first = pull.headSha.slice(0, 7);
  expect(await review()).toMatchObject({ outputs: { status: "skipped" }, model: { requests: [] } });

  github.threads[1].isResolved = true;
  github.commit(pull, { "a.js": lines(40, { ...FAULTS, 5: "  return a + b;" }), "b.js": "// later\n" });
  const reworded = { ...UNCHECKED, body: "Nothing reports it when the save fails." };
  const task = taskOf(await review(verdict("Better.", [reworded, EMPTY], ["F1"])));
  expect(task).toContain(`What changed since the last review (${first})`);
  expect(task).toContain("5 -  return a - b;\n5 +  return a + b;");
  expect(task).not.toContain("await save");
  expect(task).toMatch(/F1 \(open\) a.js.*: This subtracts.*\nF2 \(dismissed.*: A failed save/);
  expect(github.threads.map(({ path, isResolved }) => `${path} ${isResolved}`)).toEqual([
    "a.js true",
    "a.js true",
    "b.js false",
  ]);
  expect(comment()).toMatch(
    /Review: 1 nit.*1 finding in the review.*1 earlier finding fixed.*Reviewed \[what changed\]/s,
  );
  expect(github.reviews.at(-1).body).toContain("Better.");

  github.commit(pull, { "c.js": "// again\n", "b.js": "// later\n" }, { force: true });
  expect(taskOf(await review(verdict("The same.", [EMPTY])))).toMatch(/## The diff.*await save/s);
  expect(github.reviews).toHaveLength(2);
  expect(comment()).toMatch(/Still open from earlier reviews\n\n- .*b.js:1.*exports nothing\.\n\nReviewed \[the whole/);
});

test("the one comment remembers its findings, through a failed review and a merge from the base", async () => {
  const { github, pull, review, comment } = await underReview();
  await review(verdict("Two faults.", [UNCHECKED, SUBTRACTS]));
  expect(comment()).toMatch(/### 2 findings.*Critical.*subtracts.*Minor.*failed save/s);

  github.commit(pull, { "a.js": lines(40, { 1: "  moved\n  line 1", 30: FAULTS[30] }) });
  expect((await review({ status: 401 })).exitCode).toBe(1);
  expect(taskOf(await review(verdict("Better.", [], ["F1"])))).toContain("What changed since the last review");
  expect(comment()).toMatch(/Still open.*a\.js:31.*failed save.*1 earlier finding fixed/s);
  const [open, fixed] = comment().split("1 earlier finding fixed");
  expect([open.includes("subtracts"), fixed.includes("subtracts")]).toEqual([false, true]);

  github.commit("main", { "a.js": lines(40, { 15: "  from the base" }) });
  const tree = github.repository.mergeTree("feature", "main");
  const merge = github.git("commit-tree", tree, "-p", "feature", "-p", "main", "-m", "Merge main");
  github.git("update-ref", "refs/heads/feature", merge);
  expect(taskOf(await review(verdict("The same.")))).not.toContain("from the base");
  expect(comment()).toContain("failed save");
  expect(github.reviews).toEqual([]);
});

test("a review that a newer push overtakes posts nothing", async () => {
  const { s, github, pull, pushed, review } = await underReview(INLINE);
  const stale = pushed();
  const overtaken = await review(() => {
    github.commit(pull, { "b.js": "// later\n" });
    return verdict("Too late.", [SUBTRACTS]);
  });
  const late = await s.run({ event: stale, inputs: INLINE });
  for (const run of [overtaken, late]) expect(run).toMatchObject({ exitCode: 0, outputs: { status: "skipped" } });
  expect(late.model.requests).toEqual([]);
  expect(github.requestsTo((request) => request.isWrite)).toEqual([]);
});

test("post finds the review of a step that was killed while posting it", async () => {
  const { s, github, pushed, comment } = await underReview();
  github.fault({ match: /^POST .*\/reviews$/, hang: true, after: true });
  const run = await s.start({ event: pushed(), inputs: INLINE, script: [verdict("One fault.", [SUBTRACTS])] });
  await github.waitFor(/^POST .*\/reviews$/);
  await run.kill();
  expect(github.reviews).toHaveLength(1);
  expect(comment()).toMatch(/Review: 1 critical.*1 finding in the review/s);
});

test("malformed findings get one repair turn, and are posted as text if that fails", async () => {
  const { github, pull, review, comment } = await underReview(INLINE);
  const repaired = await review(verdict("One fault.", [{ line: 5, body: "Where?" }]), verdict("", [SUBTRACTS]));
  expect(repaired.model.requests[1].messages.at(-1).text).toMatch(/malformed.*path/s);
  expect(github.threads).toMatchObject([{ line: 5 }]);
  expect(github.reviews[0].body).toContain("One fault.");
  expect(github.reviews[0].body).not.toContain("json:findings");

  github.commit(pull, { "b.js": "// later\n" });
  const broken = say('```json:findings\n[{"body": "Worth keeping"\n```');
  expect((await review(broken, broken)).model.requests).toHaveLength(2);
  expect(comment()).toMatch(/^## 🔍 .*Worth keeping/s);
});

test("more than 300 files are reviewed from git, and the review says what it skipped", async () => {
  const s = await scene({ files: { ".gitattributes": "gen/** linguist-generated\n" } });
  const bulk = Array.from({ length: 320 }, (_, n) => [
    [`gen/${n}.js`, `p${n}/yarn.lock`, `p${n}/vendor/x.js`][n % 3],
    `BULK ${n}\n`,
  ]);
  const files = {
    ...Object.fromEntries(bulk),
    ".gitattributes": "b.js linguist-generated -diff\n",
    "b.js": "// mine\n",
    "app/models/vendor/order.js": "// theirs\n",
    "huge.js": lines(30_000),
  };
  const pull = s.github.openPull({ files });
  const event = s.github.events.pullRequest(pull);
  const run = await s.run({
    event,
    inputs: INLINE,
    script: verdict("Small.", [EMPTY, { ...EMPTY, path: "huge.js" }]),
  });
  expect(taskOf(run)).toMatch(/### b.js\n1 \+\/\/ mine/);
  expect(run.model.requests.map(({ all }) => all).join()).toContain("1 +// theirs");
  expect(run.model.requests.at(-1).all).toMatch(/### huge\.js \(continued\).*\n30000 \+/s);
  expect(taskOf(run)).not.toContain("BULK");
  expect(s.github.threads).toMatchObject([{ path: "b.js" }, { path: "huge.js" }]);
  expect(repliesOn(s.github, pull)[0].body).toMatch(/the whole pull request.*320 files skipped.*and 120 more/s);
});

test("a dry run of a review writes nothing", async () => {
  const { github, review } = await underReview({ ...INLINE, "dry-run": true });
  expect(await review()).toMatchObject({ exitCode: 0, annotations: [], outputs: { status: "success" } });
  expect(github.requestsTo((request) => request.isWrite)).toEqual([]);
});
