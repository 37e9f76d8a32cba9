// The specification's recipes, with their inputs, their checkout and the event that their `on:` gives.
import { expect, test } from "vitest";
import { has } from "../support/capabilities.js";
import { FIXED, fix } from "../support/jobs.js";
import { bash, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { repliesOn, taskOf, verdict } from "../support/threads.js";

const REVIEW = { "trigger-phrase": "@review", "enable-git-operations": false };
const GREETING = { path: "src/greet.js", line: 1, severity: "major", body: "A missing name greets `undefined`." };

test("PR review on push", async () => {
  const s = await scene();
  const pull = s.github.openPull();
  const instructions = "- Focus on correctness, security, and performance.\n- Quote specific files and line numbers.";
  const recipe = {
    inputs: { ...REVIEW, model: "anthropic/claude-opus-4-8", "custom-instructions": instructions },
    checkout: { depth: 0 },
  };
  const script = [bash("cat src/greet.js"), verdict("One gap.", [GREETING])];
  const run = await s.run({ ...recipe, event: s.github.events.pullRequest(pull), script });

  const [first, second] = run.model.requests;
  expect(first.system).toContain(instructions);
  expect(first.tools.filter((tool) => /Write$|Edit|Delete/.test(tool))).toEqual(["TodoWrite"]);
  expect(taskOf(run)).toContain('### src/greet.js\n1 +module.exports = (name) => "Hello, " + name;');
  expect(second.toolResults[0]).toContain("Hello");
  expect(repliesOn(s.github, pull)).toHaveLength(1);
  const link = `[\`src/greet.js:1\`](${s.github.repoUrl}/blob/${pull.headSha}/src/greet.js#L1)`;
  expect(repliesOn(s.github, pull)[0].body).toContain(
    `Review: 1 major\n\nOne gap.\n\n### 1 finding\n\n**🟠 Major** · ${link}\n\n${GREETING.body}\n\nReviewed [the whole`,
  );
  expect([s.github.reviews, s.github.pushes]).toEqual([[], []]);
  expect(run).toMatchObject({ exitCode: 0, outputs: { status: "success", response: "One gap." } });

  const asked = await s.run({ ...recipe, event: s.mention("@review", pull), script: [verdict("Again.", [GREETING])] });
  expect(taskOf(asked)).toContain("## The diff");
  expect(repliesOn(s.github, pull)[1].body).toMatch(/Again\.\n\n### Still open from earlier reviews\n\n- .*greets/);
});

test("Inline PR review", async () => {
  const s = await scene();
  const pull = s.github.openPull();
  s.github.settings.canResolveThreads = false;
  const change = { original: 'module.exports = (name) => "Hello, " + name;', suggestion: "module.exports = greet;" };
  const run = await s.run({
    event: s.github.events.pullRequest(pull),
    inputs: { ...REVIEW, model: "deepseek/deepseek-v4-flash", "review-inline": true },
    checkout: { depth: 0 },
    script: [verdict("One gap.", [{ ...GREETING, ...change }])],
  });
  expect(s.github.reviews).toMatchObject([
    { state: "COMMENTED", commitId: pull.headSha, body: expect.stringContaining("One gap.") },
  ]);
  expect(s.github.threads).toMatchObject([{ path: "src/greet.js", line: 1, side: "RIGHT" }]);
  expect(s.github.threads[0].comments[0].body).toContain(
    `**🟠 Major**\n\n${GREETING.body}\n\n\`\`\`suggestion\nmodule.exports = greet;\n\`\`\``,
  );
  expect(repliesOn(s.github, pull)[0].body).toContain(`#pullrequestreview-${s.github.reviews[0].id}`);
  expect(run).toMatchObject({ exitCode: 0, annotations: [] });
});

test.skipIf(!has("gh"))("Scheduled summary, on a depth-1 checkout", async () => {
  const s = await scene();
  const tracker = s.github.openIssue({ title: "Drift tracker" });
  s.github.commit("main", { "api.js": "1\n" }, { message: "Add the API" });
  s.github.git("tag", "v1.0.0", "main");
  s.github.commit("main", { "docs.md": "1\n" }, { message: "Write the docs" });
  const task = "- Read the last 24 hours of commits on main.\n- Post a Markdown summary as a comment on issue #1.";
  const run = await s.run({
    event: s.github.events.schedule(),
    inputs: {
      model: "deepseek/deepseek-v4-flash",
      "enable-git-operations": false,
      "max-turns": 20,
      "custom-instructions": task,
    },
    script: [
      bash("git log --since='24 hours ago' --format='%s%d' main"),
      bash("gh issue comment 1 --body '## api\n- Add the API'"),
      say("Posted."),
    ],
  });
  expect(taskOf(run)).toBe(task);
  expect(run.model.requests[0].system).not.toContain(task);
  expect(run.model.requests[1].toolResults[0]).toMatch(/Write the docs.*\nAdd the API \(tag: v1.0.0\)\nStart the/);
  expect(repliesOn(s.github, tracker)).toMatchObject([{ body: expect.stringContaining("## api\n- Add the API") }]);
  expect(run.summary).toContain("Posted.");
  expect(run.outputs).toMatchObject({ status: "success", "failed-tool-calls-count": "0" });
});

test.skipIf(!has("gh"))("Agent-driven release notes", async () => {
  const s = await scene();
  s.github.release("v1.0.0");
  s.github.commit("main", { "api.js": "1\n" }, { message: "feat: add the API" });
  const release = s.github.release("v1.1.0");
  const notesFile = ({ system }) => `${/not part of the change in (\S+)\. /.exec(system)[1]}/notes.md`;
  const run = await s.run({
    event: s.github.events.pushTag("v1.1.0"),
    inputs: {
      model: "anthropic/claude-opus-4-8",
      "bash-allow-append": "gh release( .*)?",
      "custom-instructions": "- Publish the result via `gh release edit <tag> --notes-file ...`.",
    },
    checkout: { depth: 0 },
    script: [
      bash("git describe --tags && git log --format=%s v1.0.0..v1.1.0"),
      (request) => write(notesFile(request), "## Features\n\n- Add the API\n"),
      (request) => bash(`gh release edit v1.1.0 --notes-file ${notesFile(request)}`),
      say("Published."),
    ],
  });
  expect(run.model.requests[0].all).toContain("refs/tags/v1.1.0");
  expect(run.model.requests[1].toolResults[0]).toMatch(/^v1\.1\.0$.*^feat: add the API$/ms);
  expect(release.body).toContain("## Features\n\n- Add the API");
  expect([s.github.pulls, s.github.pushes]).toEqual([[], []]);
  expect(run.outputs).toMatchObject({ status: "success", "failed-tool-calls-count": "0" });
});

test("Direct prompt, with a model of its own and a tracking issue", async () => {
  const s = await scene({ defaultBranch: "develop" });
  const tracker = s.github.openIssue();
  const prompt = "/model openai/gpt-4o-mini Make add() add; $(touch pwned)";
  const run = await s.run({
    event: s.github.events.workflowDispatch({ inputs: { prompt } }),
    inputs: { "direct-prompt": prompt, "target-issue": `#${tracker.number}` },
    script: [...fix, say("It adds now.")],
  });
  const [pull] = s.github.pulls;
  expect(taskOf(run)).toBe(prompt);
  expect(run.model.requests[0].json.model).toBe("gpt-4o-mini");
  expect(pull).toMatchObject({ head: `infer/make-add-add-touch-pwned-${run.runId}`, base: "develop", draft: false });
  expect(pull.body).not.toContain("Resolves");
  expect(s.github.git("diff", "--name-only", "develop", pull.head)).toBe("src/add.js");
  expect(run.summary).toContain(run.outputs["pr-url"]);
  expect(repliesOn(s.github, tracker)).toMatchObject([{ body: expect.stringContaining(`/pull/${pull.number}`) }]);
});

test("Extending the allow-list, and the controlled-autonomy profile", async () => {
  const s = await scene();
  const run = await s.run({
    event: s.mention("@infer fix"),
    inputs: {
      "allow-commands": false,
      "bash-allow-append": "npm( .*)?,yarn( .*)?,pnpm( .*)?,node( .*)?,python3( .*)?,pytest( .*)?",
    },
    env: {
      INFER_TOOLS_SAFETY_APPROVAL_BEHAVIOUR: "block",
      INFER_TOOLS_WRITE_REQUIRE_APPROVAL: "false",
      INFER_TOOLS_BASH_ALLOW_APPEND: "git add,git commit,git push",
    },
    script: [
      ...fix,
      bash("node test.js"),
      bash("git add -A && git commit -m 'Add, not subtract' && git push"),
      bash("perl -e 1"),
      say("Fixed."),
    ],
  });
  expect(s.github.git("log", "--format=%s", "main..fix/issue-1")).toBe("Add, not subtract");
  expect(s.github.file("fix/issue-1", "src/add.js")).toContain(FIXED);
  expect(run.summary).toMatch(/1 command blocked.*`perl -e 1`/s);
  expect(run.outputs).toMatchObject({ status: "success", "failed-tool-calls-count": "1" });
});
