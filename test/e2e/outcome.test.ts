import { expect, test } from "vitest";
import { has } from "../support/capabilities.js";
import { resultOf, subjectsOn } from "../support/delivered.js";
import { fix, plan } from "../support/jobs.js";
import { bash, say, together, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { endWith } from "../support/threads.js";

const TITLE = "fix(sum): add the arguments";
const DONE = {
  status: "done",
  title: TITLE,
  description: "## What\n<!-- Say what. -->\nIt adds.\n\nCloses #1",
  closes: true,
};
const shown = (body) =>
  body
    .replace(/<!--.*?-->/g, "")
    .replace(/\n{2,}/g, "\n")
    .trim();

/** A first run has opened the action's pull request. */
async function opened(inputs = {}) {
  const s = await scene();
  const run = await s.run({ event: s.mention("@infer fix this"), inputs, script: [...fix, endWith("Fixed.", DONE)] });
  const [pull] = s.github.pulls;
  const followUp = (text, ...script) => s.run({ event: s.mention(`@infer ${text}`, pull), script });
  return { s, run, pull, followUp };
}

test("the block names the commit and the pull request, and a follow-up replaces its words", async () => {
  const { s, run, pull, followUp } = await opened({ "verify-command": "node test.js" });
  expect(run.model.requests).toHaveLength(3);
  expect(run.model.requests[0].system).toContain("json:outcome");
  expect(s.github.git("log", "--format=%B", "main..fix/issue-1")).toMatch(
    /^fix\(sum\): add the arguments\n\nCo-authored-by: maintainer <\d+\+maintainer@users\.noreply\.\S+>\s*$/,
  );
  expect(pull).toMatchObject({ title: TITLE, draft: false });
  expect(shown(pull.body)).toMatch(/^Resolves #1\n## What\nIt adds\.\n## Status\n✅ .*$/);
  expect(resultOf(s) + run.summary).not.toContain(TITLE);
  expect(run.outputs.response).toBe("Fixed.");

  pull.body = `${pull.body}\n\nA note of mine.`.replaceAll("\n", "\r\n");
  const next = {
    status: "done",
    title: "fix(sum): add, and say so",
    description: "It adds, as the docs say.",
    commit: "docs: describe add",
  };
  await followUp("document it", write("docs.md", "It adds.\n"), endWith("Documented.", next));
  expect(subjectsOn(s, "fix/issue-1")).toEqual([TITLE, next.commit]);
  expect(pull.title).toBe(next.title);
  expect(shown(pull.body.replaceAll("\r", ""))).toMatch(
    /^Resolves #1\nA note of mine\.\nIt adds, as the docs say\.\n<sub>.*$/,
  );
});

test("a description that closes the issue in a section of its own is the only link, for as long as it does", async () => {
  const s = await scene();
  const description = "## Issue\n\nFixes #1, and fixes #9\n\n## What\n\nIt adds.";
  await s.run({ event: s.mention("@infer fix this"), script: [...fix, endWith("Fixed.", { ...DONE, description })] });
  const [pull] = s.github.pulls;
  expect(shown(pull.body)).toMatch(/^## Issue\nFixes #1, and fixes\u2060 #9\n/);
  const script = [write("more.txt", "more\n"), endWith("Added.", { status: "done", description: "More." })];
  await s.run({ event: s.mention("@infer add more", pull), script });
  expect(shown(pull.body)).toMatch(/^Resolves #1\nMore\.\n<sub>/);
});

test("a follow-up whose block has no description leaves the old one", async () => {
  const { pull, followUp } = await opened();
  const before = shown(pull.body);
  await followUp("add more", write("more.txt", "more\n"), endWith("Added.", { status: "done", description: "" }));
  expect([pull.title, shown(pull.body)]).toEqual([TITLE, before]);
});

test("a person's edits stay until they ask for new words", async () => {
  const { s, pull, followUp } = await opened();
  Object.assign(pull, { title: "My title", body: pull.body.replace("It adds.", "My words.") });
  const next = { status: "done", title: "fix: more", description: "More." };
  await followUp("add more", write("more.txt", "more\n"), endWith("Added.", next));
  expect(pull).toMatchObject({ title: "My title", body: expect.stringContaining("My words.") });
  expect(pull.body).not.toContain("More.");
  expect(resultOf(s)).toContain("description was edited");

  await followUp("write it anew", endWith("Done.", { ...next, reword: ["description"] }));
  expect(pull.title).toBe("My title");
  expect(shown(pull.body)).toMatch(/^Resolves #1\nMore\.\n<sub>/);
});

test("'retitle this' needs no change of code, and a question changes nothing", async () => {
  const { s, pull, followUp } = await opened();
  const { body } = pull;
  await followUp(
    "why does it add?",
    endWith("It is a sum.", { status: "done", title: "Answer", description: "An answer." }),
  );
  expect(pull).toMatchObject({ title: TITLE, body });
  await followUp("retitle this", endWith("Retitled.", { status: "done", title: "fix: make add add" }));
  expect(pull).toMatchObject({ title: "fix: make add add", draft: false });
  expect(shown(pull.body)).toBe(shown(body));
  expect(resultOf(s)).toContain("#2 has a new title.");
});

test.skipIf(!has("gh"))("`gh pr edit` passes and retitles the action's pull request", async () => {
  const { pull, followUp } = await opened();
  const run = await followUp("call it Sums", bash("gh pr edit 2 --title Sums --body 'All about sums.'"), say("Done."));
  expect(run.outputs["failed-tool-calls-count"]).toBe("0");
  expect(pull.title).toBe("Sums");
  expect(shown(pull.body)).toMatch(/^Resolves #1\nAll about sums\.\n<sub>/);
});

test("a person's pull request keeps its words, unless they ask", async () => {
  const s = await scene();
  const pull = s.github.openPull({ title: "Mine", body: "Stuff. Fixes #7" });
  const outcome = { status: "done", title: TITLE, description: "It adds." };
  await s.run({ event: s.mention("@infer fix add", pull), script: [...fix, endWith("Fixed.", outcome)] });
  expect(pull).toMatchObject({ title: "Mine", body: "Stuff. Fixes #7" });
  expect(subjectsOn(s, pull.head).at(-1)).toBe(TITLE);
  await s.run({
    event: s.mention("@infer describe this", pull),
    script: [endWith("Done.", { ...outcome, reword: "description" })],
  });
  expect(pull).toMatchObject({ title: "Mine", body: "It adds.\n\nFixes #7" });
});

test.for([{ closes: false }, { description: "Part of #1\n\nThe first half." }])(
  "%j leaves the issue open",
  async (outcome) => {
    const s = await scene();
    await s.run({
      event: s.mention("@infer fix"),
      script: [plan(["Fix add"], 0), ...fix, plan(["Fix add"], 1), endWith("Half.", outcome)],
    });
    const [pull] = s.github.pulls;
    expect(pull.body.match(/\w+ #1/g)).toEqual(["of #1"]);
    expect(pull.title).toBe("Part of #1: add() gives the wrong sum");
  },
);

test("with broken JSON the answer is whole, and a conventional title stays as it is", async () => {
  const s = await scene();
  const issue = s.github.openIssue({ title: "fix: sum subtracts" });
  const run = await s.run({
    event: s.mention("@infer fix", issue),
    script: [...fix, say("Fixed.\n```json:outcome\n{{:: oops\n```\nBye.")],
  });
  expect(run.outputs).toMatchObject({ status: "success", response: "Fixed.\n\nBye." });
  expect(s.github.pulls[0].title).toBe("fix: sum subtracts");
  expect(subjectsOn(s, "fix/issue-1")).toEqual(["fix: sum subtracts"]);
  expect(resultOf(s) + s.github.pulls[0].body).not.toContain("oops");
});

test.for([
  ["done", 0, "node test.js", "success", false],
  ["done", 0, "false", "stopped-early", true],
  ["unfinished", 1, "node test.js", "stopped-early", true],
  ["question", 0, "node test.js", "needs-input", true],
])(
  "the status %s decides over the todos (%i completed, check: %s)",
  async ([said, completed, check, status, draft]) => {
    const s = await scene();
    const run = await s.run({
      event: s.mention("@infer fix"),
      inputs: { "verify-command": check, "verify-attempts": 1 },
      script: [...fix, plan(["Fix add"], completed), endWith("So.", { status: said })],
    });
    expect(run.model.requests).toHaveLength(4);
    expect([run.outputs.status, s.github.pulls[0].draft, run.exitCode]).toEqual([status, draft, 0]);
    expect(resultOf(s)).toContain(said === "done" || completed ? "[x] Fix add" : "[ ] Fix add");
  },
);

test("a question says who can answer and how, and the next run sees it", async () => {
  const s = await scene();
  const issue = s.github.openIssue();
  const run = await s.run({
    event: s.mention("@infer fix", issue),
    script: [endWith("Round up or down?", { status: "question" })],
  });
  expect(run.model.requests[0].system).toContain("ask rather than guess");
  expect(run.outputs).toMatchObject({ status: "needs-input", "stopped-early": "false" });
  expect(resultOf(s)).toMatch(/## ❓ Infer has a question\n\nRound up or down\?\n\n.*write access.*`@infer`/);
  expect(resultOf(s)).not.toContain("Success");
  const next = await s.run({ event: s.mention("@infer down", issue), script: [say("Fine.")] });
  expect(next.model.requests[0].all).toContain("Round up or down?");
});

test("a todo's commit holds exactly the work before it, when one reply also makes the next edit", async () => {
  const s = await scene();
  const steps = ["Add a", "Add b"];
  const script = [
    together(plan(steps, 0), write("a.txt", "a\n"), plan(steps, 1), write("b.txt", "b\n")),
    plan(steps, 2),
    say("Added."),
  ];
  await s.run({ event: s.mention("@infer add both"), script });
  const log = s.github.git("log", "--reverse", "--format=%s", "--name-only", "main..fix/issue-1");
  expect(log.split(/\n+/)).toEqual(["Add a", "a.txt", "Add b", "b.txt"]);
});
