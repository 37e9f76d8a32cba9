import { expect, test } from "vitest";
import { fix } from "../support/jobs.js";
import { say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { repliesOn, taskOf, verdict } from "../support/threads.js";

const linesOf = (n) => Array.from({ length: 40 }, (_, line) => `line ${line} of file ${n} ${"x".repeat(30)}`);
const nameOf = (n) => (n < 40 ? `docs/page-${n}.md` : `src/part-${n % 4}/file-${n}.js`);
const FILES = Object.fromEntries(Array.from({ length: 200 }, (_, n) => [nameOf(n), `${linesOf(n).join("\n")}\n`]));

const tasksOf = (run) => run.model.requests.map(({ messages }) => messages[0].text);
const filesIn = (task) => [...task.matchAll(/^### (\S+)$/gm)].map(([, path]) => path);
const lastComment = (s, pull) => repliesOn(s.github, pull).at(-1).body;

/** Finds one fault in each part. */
function reviewer({ messages: [{ text }] }) {
  const [, part] = /part (\d+) of/.exec(text) ?? [];
  const finding = { path: filesIn(text)[0], line: 1, severity: "major", body: `Fault of part ${part}.` };
  return verdict(`Verdict of part ${part}.`, [finding]);
}

test("the model sees every changed line of 200 files, source first, and they become one review", async () => {
  const s = await scene({ files: { "src/part-3/AGENTS.md": "Rule of part 3.\n" } });
  const pull = s.github.openPull({ files: FILES });
  const event = s.github.events.pullRequest(pull, { action: "opened" });
  const run = await s.run({ event, inputs: { "review-inline": true }, script: reviewer });
  const tasks = tasksOf(run);
  const shown = new Set(tasks.flatMap((task) => task.match(/(?<=^\d+ \+).*/gm)));
  expect(
    Object.values(FILES).flatMap((text) =>
      text
        .trim()
        .split("\n")
        .filter((line) => !shown.has(line)),
    ),
  ).toEqual([]);
  expect(tasks.length).toBeGreaterThan(2);
  expect(tasks.flatMap(filesIn).findIndex((path) => path.startsWith("docs/"))).toBe(160);
  for (const [index, task] of tasks.entries()) {
    expect(run.model.requests[index].messages).toHaveLength(1);
    expect(task).toMatch(/All changed files:.*page-39\.md/s);
    expect(task.includes("Rule of part 3.")).toBe(task.includes("### src/part-3/"));
  }
  expect(tasks.at(-1)).toMatch(/Verdict of part 1\..*Fault of part 2\./s);
  expect(s.github.threads).toHaveLength(tasks.length);
  expect(s.github.reviews.map(({ body }) => body.match(/Verdict of part \d+/g))).toEqual([
    [`Verdict of part ${tasks.length}`],
  ]);
  expect(lastComment(s, pull)).toMatch(
    new RegExp(`Infer Review: ${tasks.length} major\n.*the whole pull request`, "s"),
  );
  expect(lastComment(s, pull)).not.toMatch(/Verdict|✅/);
  expect(JSON.parse(run.outputs.findings)).toEqual({ critical: 0, major: tasks.length, minor: 0, nit: 0 });

  const again = await s.run({ event, script: reviewer });
  expect(again.outputs).toMatchObject({ status: "skipped", findings: run.outputs.findings });
});

test("a limit holds across the parts, and the next review reads what was left", async () => {
  const s = await scene();
  const pull = s.github.openPull({ files: FILES });
  const first = await s.run({ event: s.mention("@infer PTAL", pull), inputs: { "max-turns": 1 }, script: reviewer });
  const read = tasksOf(first).flatMap(filesIn);
  expect([first.outputs.status, first.model.requests.length]).toEqual(["stopped-early", 1]);
  expect(lastComment(s, pull)).toMatch(/Stopped early, with 1 major.*Verdict of part 1.*part of the pull request/s);
  expect(lastComment(s, pull)).toContain(`**Not read: ${200 - read.length} files.**`);

  s.github.commit(pull, { [read[0]]: "changed since\n" });
  const second = await s.run({ event: s.mention("@infer review", pull), script: verdict("Fine.") });
  const left = Object.keys(FILES).filter((path) => !read.includes(path));
  expect(tasksOf(second).flatMap(filesIn).sort()).toEqual([read[0], ...left].sort());
  expect(second.outputs.status).toBe("success");
  expect(lastComment(s, pull)).toMatch(/Infer Review: 1 major.*Still open.*had not read/s);
});

test("`review-ignore` and `review-min-severity` keep files and findings out", async () => {
  const s = await scene();
  const pull = s.github.openPull({ files: { "a.js": "1\n", "deep/b.gen": "2\n", "notes/c.js": "3\n" } });
  const findings = [
    { path: "a.js", line: 1, severity: "minor", body: "Too small." },
    { path: "notes/c.js", line: 1, severity: "major", body: "Ignored." },
  ];
  const inputs = { "review-ignore": "*.gen, notes/", "review-min-severity": "Major" };
  const run = await s.run({ event: s.mention("@infer /review", pull), inputs, script: [verdict("Fine.", findings)] });
  expect(filesIn(taskOf(run))).toEqual(["a.js"]);
  expect(run.model.requests[0].system).toContain("nothing less than major");
  expect(lastComment(s, pull)).toMatch(/✅ Infer Review: No findings.*2 files skipped/s);
});

test("a request in another language still gets its findings on their lines, and pushes nothing", async () => {
  const s = await scene();
  const pull = s.github.openPull();
  const finding = { path: "src/greet.js", line: 1, severity: "major", body: "Der Name wird nicht geprüft." };
  const event = s.mention("@infer schau dir das bitte an", pull);
  const run = await s.run({ event, inputs: { "review-inline": true }, script: [verdict("Ein Fehler.", [finding])] });
  expect(run.model.requests[0].system).toMatch(/only for a review or a look, change nothing.*json:findings/s);
  expect(s.github.threads).toMatchObject([{ path: "src/greet.js", line: 1 }]);
  expect(lastComment(s, pull)).toMatch(/Infer Review: 1 major\n\nEin Fehler\.\n/);
  expect(s.github.pushes).toEqual([]);
});

test.each([true, false])("a finding that the agent fixes on request is closed (inline: %s)", async (inline) => {
  const s = await scene();
  const pull = s.github.openPull();
  const inputs = { "review-inline": inline };
  const finding = { path: "src/greet.js", line: 1, severity: "major", body: "The sum is wrong." };
  await s.run({ event: s.mention("@infer review", pull), inputs, script: [verdict("No.", [finding])] });
  const replies = [{ thread: s.github.threads[0]?.comments[0].id, body: "Done.", resolve: true }];
  const block = inline ? `json:outcome\n${JSON.stringify({ replies })}` : 'json:fixed\n["F1"]';
  await s.run({
    event: s.mention("@infer fix that", pull),
    inputs,
    script: [...fix, say(`Fixed.\n\`\`\`${block}\n\`\`\``)],
  });
  expect(lastComment(s, pull)).toContain("1 earlier finding fixed.");
  const last = await s.run({ event: s.mention("@infer review", pull), inputs, script: [verdict("Good.")] });
  expect(taskOf(last)).not.toContain("Earlier findings");
  expect(JSON.parse(last.outputs.findings).major).toBe(0);
});
