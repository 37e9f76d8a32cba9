// The checks that decide "ready": `verify-command` and the repository's hooks.
import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ANY_COMMAND, changedOn, gitIn, resultOf, shell, subjectsOn } from "../support/delivered.js";
import { FIXED, fix, plan } from "../support/jobs.js";
import { bash, edit, read, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const BRANCH = "fix/issue-1";
const VERIFY = { "verify-command": "node test.js" };
const wrongFix = [read("src/add.js"), edit("src/add.js", "a - b", "a * b"), say("It multiplies now.")];
const notes = (text) => [write("NOTES.md", `${text}\n`), say("Noted.")];
const hook = (script) => ({ content: `#!/bin/sh\n${script}\n`, mode: "100755" });
const NO_TYPOS = hook('! git diff --cached | grep "^+.*teh"');

test("a hook and a check may open their streams by name", async () => {
  const script = "cat /dev/stdin && echo a > /dev/stdout && echo b > /dev/stderr";
  const s = await scene({ files: { ".githooks/pre-commit": hook(script) } });
  const run = await s.run({ event: s.mention("@infer fix"), inputs: { "verify-command": script }, script: notes("a") });
  expect([run.outputs.status, s.github.pulls[0].draft]).toEqual(["success", false]);
});

test("a failing check goes back to the same conversation, and ready waits for the pass", async () => {
  const s = await scene();
  const script = [
    ...wrongFix,
    bash("node test.js || true"),
    edit("src/add.js", "a * b", FIXED),
    bash("node test.js"),
    say("It adds now."),
  ];
  // The CLI, which starts again after a check, would take a file of this name for its own.
  const earlierStep = (workspace) => writeFileSync(join(workspace, "config.yaml"), "logging: debug\n");
  const run = await s.run({ event: s.mention("@infer fix"), inputs: VERIFY, script, before: earlierStep });
  expect.soft(resultOf(s)).not.toContain("config.yaml");
  expect.soft(run.model.requests.at(-1).all).not.toContain("A command made");
  const [before, resumed] = run.model.requests.slice(2, 4).map(({ messages }) => messages);
  expect(resumed.slice(0, before.length)).toEqual(before);
  expect(resumed.at(-1).text).toMatch(/`node test.js` failed[\s\S]*AssertionError/);
  expect(run.outputs).toMatchObject({ status: "success", response: "It adds now.", "failed-tool-calls-count": "0" });
  expect(s.github.pulls[0].draftHistory).toEqual([true, false]);
  expect(resultOf(s)).toContain(`✅ \`node test.js\` passed on ${s.github.sha(BRANCH).slice(0, 7)}`);
});

test("after verify-attempts it stays a draft, and the comment says that the check failed before too", async () => {
  const s = await scene();
  const script = [...wrongFix, say("I see no fault."), say("Never asked.")];
  const run = await s.run({ event: s.mention("@infer fix"), inputs: { ...VERIFY, "verify-attempts": 2 }, script });
  expect(run.model.requests).toHaveLength(4);
  expect([s.github.pulls[0].draftHistory, run.outputs.status, run.exitCode]).toEqual([[true], "stopped-early", 0]);
  for (const text of [resultOf(s), s.github.pulls[0].body]) {
    expect(text).toMatch(
      /❌ `node test.js` failed on \w+\. It fails on \w+ too, but the cause may differ\.[\s\S]*AssertionError/,
    );
  }
  expect(gitIn(run.workspace)("status", "--porcelain")).toBe("");
});

test("a check that fails as it did before the change is shown once", async () => {
  const s = await scene();
  const inputs = { "verify-command": 'echo "old fault after $((RANDOM))ms"; false', "verify-attempts": 1 };
  await s.run({ event: s.mention("@infer fix"), inputs, script: [...wrongFix] });
  for (const text of [resultOf(s), s.github.pulls[0].body]) {
    expect(text).toContain("It failed the same way before this change");
    expect(text.match(/old fault after \d/g)).toHaveLength(1);
  }
});

test("a ready pull request is a draft again before a follow-up's unchecked work arrives", async () => {
  const s = await scene();
  await s.run({ event: s.mention("@infer fix"), inputs: VERIFY, script: [...fix, say("Fixed.")] });
  const [pull] = s.github.pulls;
  expect(pull.draft).toBe(false);
  const draftAtPush = [];
  s.github.onRequest(({ kind, isWrite }) => kind === "git" && isWrite && draftAtPush.push(pull.draft));
  const script = [read("src/add.js"), edit("src/add.js", FIXED, "a * b"), say("Changed."), read("test.js")];
  await s.run({ event: s.mention("@infer change it", pull), inputs: { ...VERIFY, "max-turns": 4 }, script });
  expect([draftAtPush, pull.draft]).toEqual([[true], true]);
  expect(resultOf(s)).toMatch(/limit of 4 turns[\s\S]*❌ `node test.js` failed/);
});

test("what a check rewrites is committed and checked again, and what it leaves behind is not", async () => {
  const s = await scene();
  const inputs = { "verify-command": "sed -i s/teh/the/ NOTES.md\necho 100% > coverage.txt" };
  await s.run({ event: s.mention("@infer note it"), inputs, script: notes("teh sum") });
  expect([changedOn(s, BRANCH), s.github.file(BRANCH, "NOTES.md")]).toEqual([["NOTES.md"], "the sum\n"]);
  expect(resultOf(s)).toContain(`passed on ${s.github.sha(BRANCH).slice(0, 7)}`);
});

test.for([
  ["never stops rewriting", "echo more >> NOTES.md", "changes tracked files each time"],
  ["fails in a pipe on its first line", "test ! -f NOTES.md | cat\ntrue", "❌"],
])("a check that %s does not pass", async ([, command, said]) => {
  const s = await scene();
  await s.run({
    event: s.mention("@infer note it"),
    inputs: { "verify-command": command, "verify-attempts": 1 },
    script: notes("Sums."),
  });
  expect(s.github.pulls[0].draftHistory).toEqual([true]);
  expect(resultOf(s)).toContain(said);
  expect(resultOf(s)).not.toContain("too, but");
});

test.for(["check", "hook"])("a cancel ends a running %s, and the work is a draft", async (what) => {
  const slow = "echo half > README.md; touch running; sleep 600";
  const s = await scene({ files: what === "hook" ? { ".githooks/pre-commit": hook("touch running; sleep 600") } : {} });
  const inputs = what === "check" ? { "verify-command": slow } : {};
  const action = await s.start({ event: s.mention("@infer fix"), inputs, script: [...fix, say("Fixed.")] });
  await expect.poll(() => action.survivors().map(({ command }) => command), { timeout: 60_000 }).toContain("sleep 600");
  const run = await action.cancel();
  expect([run.exitCode, run.outputs["timed-out"], run.survivors()]).toEqual([0, "true", []]);
  expect([changedOn(s, BRANCH), s.github.pulls[0].draftHistory]).toEqual([["src/add.js"], [true]]);
  expect(resultOf(s)).toContain("No check ran");
});

test("a failing hook loses no commit, and the agent gets to fix it", async () => {
  const s = await scene({ files: { "tools/hooks/pre-commit": NO_TYPOS } });
  const script = [
    write("NOTES.md", "teh sum\n"),
    plan(["Add notes"], 1),
    say("Noted."),
    read("NOTES.md"),
    ...notes("the sum"),
  ];
  const run = await s.run({ event: s.mention("@infer note it"), inputs: { "hooks-path": "tools/hooks" }, script });
  expect(run.model.requests[3].messages.at(-1).text).toMatch(/pre-commit hook failed[\s\S]*teh sum/);
  expect([s.github.file(`${BRANCH}^`, "NOTES.md"), s.github.file(BRANCH, "NOTES.md")]).toEqual([
    "teh sum\n",
    "the sum\n",
  ]);
  expect(s.github.pulls[0].draftHistory).toEqual([true, false]);
});

test("a hook that the agent cannot mend is not run again, and its log reaches only the next run", async () => {
  const counting = hook('echo >> /tmp/runs; echo "No IPv6, try $(wc -l < /tmp/runs)"; exit 1');
  const s = await scene({ files: { ".githooks/pre-commit": counting } });
  const ask = (name) =>
    s.run({
      event: s.mention("@infer note it", s.github.issues[0]),
      script: [write(name, "x\n"), say("Noted."), say("Not mine.")],
    });
  const { model } = await ask("one.md");
  const [told] = /No IPv6, try \d+/.exec(model.requests[2].messages.at(-1).text);
  expect(resultOf(s)).toContain(told);
  expect(resultOf(s)).toContain("mend the hook or set `enable-git-hooks: false`");
  await ask("two.md");
  const [task] = (await ask("three.md")).model.requests[0].messages;
  // With the change and without it, from the second run alone.
  expect(task.text.match(/No IPv6/g)).toHaveLength(2);
});

test("a hook that fails in the same way without the change costs no turn, and the comment says so", async () => {
  const s = await scene({ files: { ".githooks/pre-commit": hook("echo lint: not found; exit 127") } });
  const run = await s.run({ event: s.mention("@infer note it"), script: [write("one.md", "x\n"), say("Noted.")] });
  expect(run.model.requests).toHaveLength(2);
  expect(resultOf(s)).toMatch(/❌ The pre-commit hook failed on \w+\. It failed the same way before this change/);
  expect([s.github.pulls[0].draft, s.github.file("fix/issue-1", "one.md")]).toEqual([true, "x\n"]);
});

test("neither --no-verify, an edit of the hook nor a follow-up gets round it, but enable-git-hooks does", async () => {
  const s = await scene({ files: { ".githooks/pre-commit": NO_TYPOS } });
  const inputs = { ...ANY_COMMAND, "verify-attempts": 1 };
  const sneak = shell(
    "echo teh sum > NOTES.md; echo '#!/bin/sh' > .githooks/pre-commit; git add .; git commit -qnm Notes",
  );
  await s.run({ event: s.mention("@infer note it"), inputs, script: [sneak, say("Noted.")] });
  expect(resultOf(s)).toContain("❌ The pre-commit hook failed");
  const goOn = (name, more) =>
    s.run({
      event: s.mention("@infer go on", { number: 1 }),
      inputs: { ...inputs, ...more },
      script: [write(name, "More.\n"), say("Done.")],
    });
  await goOn("one.md", {});
  expect(s.github.pulls[0].draftHistory).toEqual([true]);
  await goOn("two.md", { "enable-git-hooks": false });
  expect(s.github.pulls[0].draftHistory).toEqual([true, false]);
});

test("what a hook rewrites is in the commit, and a subject gets the prefix that a hook wants", async () => {
  const s = await scene({
    files: {
      ".githooks/pre-commit": hook("sed -i s/teh/the/ NOTES.md"),
      ".githooks/commit-msg": hook('grep -q "^fix: " "$1"'),
    },
  });
  const script = [write("NOTES.md", "teh sum\n"), plan(["Add notes"], 1), say("Noted.")];
  await s.run({ event: s.mention("@infer note it"), script });
  expect([subjectsOn(s, BRANCH), s.github.file(BRANCH, "NOTES.md")]).toEqual([["fix: add notes"], "the sum\n"]);
  expect(resultOf(s)).toContain("✅ The git hooks passed");
});

test.for(["", "--no-commit"])("a hook leaves alone what a merge %s brings from the base", async (option) => {
  const formatter = hook("git diff --cached --name-only | xargs -r sed -i s/teh/the/");
  const s = await scene({ files: { ".githooks/pre-commit": formatter } });
  const pull = s.github.openPull();
  s.github.commit("main", { "BASE.md": "teh base\n" });
  const script = [write("OWN.md", "teh branch\n"), bash(`git merge ${option} origin/main`), say("Merged.")];
  const run = await s.run({ event: s.mention("@infer merge main", pull), script });
  expect(run.outputs.status).toBe("success");
  expect(["BASE.md", "OWN.md"].map((path) => s.github.file("feature", path))).toEqual(["teh base\n", "the branch\n"]);
});

test("a generated hook that refuses every subject keeps a draft, and costs no model turn", async () => {
  const s = await scene();
  const before = (workspace) => {
    mkdirSync(join(workspace, ".githooks"));
    writeFileSync(join(workspace, ".githooks/commit-msg"), hook("echo Name a ticket; exit 1").content);
    chmodSync(join(workspace, ".githooks/commit-msg"), 0o755);
  };
  const run = await s.run({ event: s.mention("@infer note it"), before, script: notes("Sums.") });
  expect([run.model.requests.length, changedOn(s, BRANCH), s.github.pulls[0].draft]).toEqual([2, ["NOTES.md"], true]);
  expect(resultOf(s)).toMatch(/Reword the commits[\s\S]*Name a ticket/);
});

test("a check that pushes is refused, and does not wait for itself", async () => {
  const s = await scene();
  const inputs = { "verify-command": "node test.js && git push origin HEAD", "command-timeout-minutes": 0.5 };
  const run = await s.run({ event: s.mention("@infer fix this"), inputs, script: [...fix, say("Fixed.")] });
  expect(run.outputs).toMatchObject({ status: "stopped-early", branch: BRANCH });
  expect(s.github.issueComments.at(-1).body).toContain("a hook or a check cannot push");
});
