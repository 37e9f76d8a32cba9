import { edit, read, say, todos, write } from "./model/steps.js";

export const FIXED = "a + b";

/** Fixes the sample project's bug. */
export const fix = [read("src/add.js"), edit("src/add.js", "a - b", FIXED)];

/** A plan whose first `done` todos are completed, and whose next one is in progress. */
export const plan = (names: string[], done: number) =>
  todos(
    ...names.map(
      (name, index) => [name, index < done ? "completed" : index === done ? "in_progress" : "pending"] as never,
    ),
  );

export const STEPS = ["Correct the operator in add()", "Test negative numbers", "Note the fix in the changelog"];

/** Plan, one read, three writes that are each followed by a todo update, and an answer. */
export const threeTodoFix = [
  plan(STEPS, 0),
  read("src/add.js"),
  write("src/add.js", "function add(a, b) {\n  return a + b;\n}\n\nmodule.exports = { add };\n"),
  plan(STEPS, 1),
  write("negative.test.js", 'require("node:assert").equal(require("./src/add.js").add(-2, -3), -5);\n'),
  plan(STEPS, 2),
  write("CHANGELOG.md", "- `add` adds.\n"),
  plan(STEPS, 3),
  say("`add` subtracted its arguments. It now adds them, and a test covers negative numbers."),
];
