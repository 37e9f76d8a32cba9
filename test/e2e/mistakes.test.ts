// None of a model's mistakes may end a run, or pass for an answer.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { FIXED, fix } from "../support/jobs.js";
import { bash, call, edit, read, say, todos, together, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const resultsOf = (run) => run.model.requests.at(-1).toolResults;
const TOO_LONG = { status: 400, body: "This model's maximum context length is 128000 tokens." };

test("thinking is in neither the comment nor the pull request", async () => {
  const s = await scene();
  const run = await s.run({
    event: s.mention("@infer fix"),
    script: [...fix, say("<think>\nHmm, privately.\n</think>\n\nIt adds now.")],
  });
  expect(run.outputs).toMatchObject({ status: "success", response: "It adds now." });
  expect(s.github.issueComments.at(-1).body + s.github.pulls[0].body).not.toContain("privately");
});

test("a call written as text, an empty reply and a garbled call are each asked for again", async () => {
  const s = await scene();
  const run = await s.run({
    event: s.mention("@infer fix"),
    script: [
      say(
        "I will read it.\n<tool_call><function=Read><parameter=file_path>src/add.js</parameter></function></tool_call>",
      ),
      say("<think>Only thoughts.</think>"),
      { status: 400, body: { error: { code: "tool_use_failed", message: "Failed to call a function." } } },
      ...fix,
      say("Fixed."),
    ],
  });
  const told = run.model.requests.slice(1, 4).map(({ messages }) => messages.at(-1).text);
  expect(told).toEqual(
    [/written as text/, /was empty/, /could not be read/].map((words) => expect.stringMatching(words)),
  );
  expect(run.outputs).toMatchObject({ status: "success", response: "Fixed." });
  expect(s.github.file("fix/issue-1", "src/add.js")).toContain(FIXED);
});

test("a model that only ever writes calls as text has failed", async () => {
  const s = await scene();
  const run = await s.run({
    event: s.mention("@infer fix"),
    script: say('{"name": "Read", "arguments": {"file_path": "a"}}'),
  });
  expect(run.outputs).toMatchObject({ status: "failed", response: "" });
  expect(s.github.issueComments.at(-1).body).toContain("failed to write a tool call 5 times in a row");
});

test("names in another case and JSON sent as a string are understood, and the plan is not repeated", async () => {
  const s = await scene();
  const plan = (status) => JSON.stringify([{ id: 1, content: "Correct add()", status }]);
  const run = await s.run({
    event: s.mention("@infer fix"),
    script: [
      together(call("todo_write", { todos: plan("in-progress") }), call("read", { file_path: "src/add.js" })),
      call(
        "functions.MultiEdit",
        JSON.stringify(
          JSON.stringify({ file_path: "src/add.js", edits: '[{"old_string": "a - b", "new_string": "a + b"}]' }),
        ),
      ),
      call("TodoWrite", { todos: plan("done") }),
      say("Fixed."),
    ],
  });
  expect(resultsOf(run)).toEqual(["Noted.", expect.stringContaining("a - b"), "Edited.", "Noted."]);
  expect(run.outputs).toMatchObject({ status: "success", "failed-tool-calls-count": "0" });
  expect(s.github.pulls).toMatchObject([{ draft: false }]);
});

test.for(["openai/gpt-4o", "anthropic/claude-opus-4-8", "ollama/qwen3"])(
  "on %s a nameless or broken call gets a correction, and the history stays valid",
  async (model) => {
    const s = await scene();
    const run = await s.run({
      event: s.mention("@infer fix"),
      inputs: { model },
      script: [
        together(call("", {}), call("Do it!", {})),
        { ...call("Write", '{"file_path": "a", "content": "ab'), finish: "length" },
        ...fix,
        say("Fixed."),
      ],
    });
    expect(run.outputs.status).toBe("success");
    expect(run.model.requests.at(-1).all).toMatch(/The tools are Bash, Read|could not be read/);
    expect(run.model.requests.at(-1).body).not.toMatch(/"name":"(|Do it!)"/);
    expect(s.github.git("diff", "--name-only", "main", "fix/issue-1")).toBe("src/add.js");
  },
);

test("three large reads that overflow the window are cut, and the request is sent again", async () => {
  const csv = Array.from(
    { length: 1700 },
    (_, row) =>
      `${Array(8)
        .fill(10_000 + row)
        .join(",")},1\n`,
  ).join("");
  const names = ["a.csv", "b.csv", "c.csv"];
  const s = await scene({ files: Object.fromEntries(names.map((name) => [name, csv])) });
  const run = await s.run({
    event: s.mention("@infer compare the three"),
    script: ({ all, toolResults }) =>
      all.length > 100_000 ? TOO_LONG : toolResults.length > 0 ? say("They are equal.") : together(...names.map(read)),
  });
  expect(run.outputs).toMatchObject({ status: "success", response: "They are equal." });
  expect(resultsOf(run)).toEqual(
    names.map(() => expect.stringMatching(/^1\t10000,.*left out.*Ask for a smaller part/s)),
  );
});

test("an overflow that nothing can shrink fails with its cause", async () => {
  const s = await scene();
  const run = await s.run({ event: s.mention("@infer why?"), script: TOO_LONG });
  expect([run.outputs.status, run.model.requests.length]).toEqual(["failed", 1]);
  expect(s.github.issueComments.at(-1).body).toContain("context-window");
});

test("a completed todo's commit holds the work before it, also when one reply has both", async () => {
  const s = await scene();
  await s.run({
    event: s.mention("@infer fix"),
    script: [
      together(
        edit("src/add.js", "a - b", FIXED),
        todos(["Correct add()", "completed"], ["Add a note", "in_progress"]),
        write("note.md", "Fixed.\n"),
      ),
      todos(["Correct add()", "completed"], ["Add a note", "completed"]),
      say("Done."),
    ],
  });
  const log = s.github.git("log", "--reverse", "--format=%s", "--name-only", "main..fix/issue-1");
  expect(log.split(/\n+/)).toEqual(["Correct add()", "src/add.js", "Add a note", "note.md"]);
});

test("the transcript has every reply and result in the CLI's format, whoever ran the call", async () => {
  const s = await scene();
  let lines;
  await s.run({
    event: s.mention("@infer look"),
    script: [together(todos(["Look", "completed"]), read("test.js"), bash("false")), say("Seen.")],
    beforePost() {
      const [folder] = readdirSync(s.temp).filter((name) => name.startsWith("infer-"));
      lines = readFileSync(`${s.temp}/${folder}/private/transcript.jsonl`, "utf8").trim().split("\n").map(JSON.parse);
    },
  });
  expect(lines.filter(({ role }) => role)).toMatchObject([
    { role: "assistant", tool_calls: ["TodoWrite", "Read", "Bash"].map((name) => ({ function: { name } })) },
    { role: "tool", failed: false, tool_execution: { tool_name: "TodoWrite", success: true } },
    { role: "tool", failed: false, content: expect.stringContaining("strictEqual") },
    { role: "tool", failed: true, content: "exit status 1", tool_execution: { tool_name: "Bash" } },
    { role: "assistant", content: "Seen.", token_usage: { total_tokens: expect.any(Number) } },
  ]);
  expect(lines.map(({ type }) => type)).toEqual(expect.arrayContaining(["info", "notification"]));
});
