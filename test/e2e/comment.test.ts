import { expect, test } from "vitest";
import { readJob } from "../../src/config/job.js";
import { ciAdvice } from "../../src/report/waiting-ci.js";
import { resultOf } from "../support/delivered.js";
import { FIX } from "../support/main-job.js";
import { bash, read, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { endWith } from "../support/threads.js";

/** What a reader sees before opening anything. */
const unfolded = (body) => body.replace(/<!--.*?-->|<\/summary>[\s\S]*<\/details>|<details><summary>/g, "").trim();

test("a short answer is a short comment, with its statistics folded away", async () => {
  const s = await scene();
  await s.run({ event: s.mention("@infer why?"), script: [say("It subtracts.")] });
  expect(unfolded(resultOf(s))).toMatch(/^It subtracts\.\s+✅ Infer Result: Success · \d+s · \$[\d.]+$/);
  expect(resultOf(s)).toMatch(/<\/summary>\n\n\*\*Model:\*\* .*\*\*Exit Code:\*\* `0`[\s\S]*\*\*Tokens:\*\*/);
});

test("a line thread gets no large heading, at any time", async () => {
  const s = await scene();
  const pull = s.github.openPull({ files: { "a.txt": "a\n" } });
  const asked = s.github.reviewComment(pull, { body: "@infer fix", path: "a.txt", line: 1 });
  const script = [endWith("# Which?\nThis:\n\n```sh\n# a comment\n```", { status: "question" })];
  await s.run({ event: s.github.events.reviewComment(asked), script });
  const { body, history } = s.github.threadOf(asked).comments.at(-1);
  expect(history.join("\n").match(/^#.*/gm)).toEqual(["# a comment"]);
  expect(body).toContain("**❓ Infer has a question**\n\n**Which?**");
});

test.for([
  ["done", false],
  ["unfinished", true],
])(
  "advice on a blocked command is in the summary, and with the status %s in the comment: %s",
  async ([status, inComment]) => {
    const s = await scene();
    const script = [bash("make lint"), endWith("So.", { status })];
    const run = await s.run({ event: s.mention("@infer lint"), inputs: { "allow-commands": false }, script });
    expect(run.summary.match(/command blocked/g)).toHaveLength(1);
    expect(resultOf(s).includes("command blocked")).toBe(inComment);
  },
);

test.for([
  ['It is a bug.\n\n```json\n{"kind": "bug"}\n```', "It is a bug."],
  ['{"kind": "bug"}', "- **kind:** bug"],
])("structured output is not shown raw: %j", async ([reply, shown]) => {
  const s = await scene();
  const inputs = { "output-schema": '{"type": "object"}', "show-footer": false };
  const run = await s.run({ event: s.mention("@infer triage"), inputs, script: [say(reply)] });
  expect(run.outputs["structured-output"]).toBe('{"kind":"bug"}');
  expect(unfolded(resultOf(s))).toBe(shown);
});

test.for([
  ["on: [pull_request]", "github-actions[bot]", "press **Close pull request**"],
  ["on: push", "github-actions[bot]", "push a commit"],
  ["on:\n  push:\n    branches: [main]", "github-actions[bot]", undefined],
  ["on: [pull_request]", "infer-bot[bot]", undefined],
])("CI %j after a push by %s", async ([workflow, viewer, advice]) => {
  const s = await scene({ files: { ".github/workflows/ci.yml": `${workflow}\n` } });
  s.github.settings.viewer = viewer;
  const run = await s.run({ event: s.mention("@infer fix"), script: FIX });
  expect(/\*\*CI .*/.exec(resultOf(s))?.[0]).toEqual(advice && expect.stringContaining(advice));
  expect([run.summary, resultOf(s)].map((text) => text.includes("Set `verify-command`"))).toEqual([true, false]);
});

test("on github.com, CI waits for approval", () => {
  expect(ciAdvice(new Set(["push", "pull_request"]), readJob({}))).toContain("press **Approve workflows to run**");
});

test.for(["", false])("the summary's steps, with mirror-agent-logs %j", async (mirror) => {
  const s = await scene();
  const script = [read("src/add.js"), bash("cat test.js\necho second"), read("missing.js"), say("Read.")];
  const { summary } = await s.run({ event: s.mention("@infer look"), inputs: { "mirror-agent-logs": mirror }, script });
  const steps = ["- ✓ Read `src/add.js`", "- ✓ Bash `cat test.js`", "- ✗ Read `missing.js`"];
  expect(summary.match(/^- [✓✗].*/gm)).toEqual(mirror === false ? null : steps);
  expect(summary).not.toMatch(/second|a - b|require/);
});
