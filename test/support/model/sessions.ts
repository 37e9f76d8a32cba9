// The sessions on which the bundled agent must behave as the real CLI does.
import type { Session } from "./headless.js";
import { bash, call, edit, read, say, todos, together, write } from "./steps.js";

const files = {
  "src/add.js": "function add(a, b) {\n\treturn a - b;\n}\n",
  "lib/add.js": "// add, again\nexports.ADD = 1;",
  "notes.txt": "one\r\ntwo\r\none\r\n",
  "empty.txt": "",
  ".hidden": "add\n",
};
const done = say("Done.");
const grep = (args: object) => call("Grep", { pattern: "add", "-n": true, ...args });
const multiEdit = (...pairs: string[][]) =>
  call("MultiEdit", {
    file_path: "src/add.js",
    edits: pairs.map(([before, after]) => ({ old_string: before, new_string: after })),
  });

export const SESSIONS: Record<string, Session> = {
  fix: {
    files,
    script: [
      together(say("Looking."), todos(["Fix add", "in_progress"], ["Test", "pending"]), read("src/add.js")),
      edit("src/add.js", "a - b", "a + b /* $& */"),
      edit("src/add.js", "add(", "sum("),
      bash("cat src/add.js"),
      todos(["Fix add", "completed"], ["Test", "completed"]),
      done,
    ],
  },
  reading: {
    files: { ...files, "long.txt": `${"x".repeat(2100)}\n`, "image.bin": "\0\0\0\0" },
    script: [
      ...["notes.txt", "empty.txt", "missing.txt", "src", "long.txt", "image.bin", ".git/config"].map(read),
      call("Read", { file_path: "src/add.js", offset: 2, limit: 1 }),
      call("Read", { file_path: "src/add.js", offset: 9 }),
      done,
    ],
  },
  writing: {
    files,
    script: [
      write("new/deep/file.txt", "héllo\n"),
      write("notes.txt", "a\nb\na\n"),
      write("nothing.txt", ""),
      write(".git/hooks/pre-commit", "x"),
      edit("src/add.js", "a - b", "a + b"),
      read("src/add.js"),
      edit("notes.txt", "b", "c"),
      edit("notes.txt", "a", "z"),
      edit("notes.txt", "absent", "z"),
      edit("missing.txt", "a", "z"),
      call("Edit", { file_path: "notes.txt", old_string: "a", new_string: "z", replace_all: true }),
      multiEdit(["a - b", "a * b"], ["absent", "z"]),
      multiEdit(["a - b", "a * b"], ["*", "+"]),
      call("Delete", { path: "empty.txt" }),
      call("Delete", { path: "missing.txt" }),
      call("Delete", { path: "lib" }),
      call("Delete", { path: "lib", recursive: true }),
      done,
    ],
  },
  searching: {
    files,
    script: [
      grep({ path: "src" }),
      grep({ output_mode: "content", glob: "*.js", path: "lib", "-i": true }),
      grep({ output_mode: "content", path: "src/add.js" }),
      grep({ output_mode: "count", path: "src" }),
      grep({ pattern: "absent" }),
      grep({ pattern: "return" }),
      call("Tree", {}),
      call("Tree", { path: "src" }),
      done,
    ],
  },
  commands: {
    script: [
      // One stream for each command, as the CLI joins the two in no fixed order.
      together(bash("echo err >&2"), bash("true")),
      ...[1, 2, 3].map(() => bash("echo '1 test failed'; exit 3")),
      bash("exit 1"),
      done,
    ],
  },
  "bad-calls": {
    script: [
      call("Bash", "{not json"),
      call("Bash", {}),
      call("Read", {}),
      call("Invented", {}),
      todos(["One", "in_progress"], ["Two", "in_progress"]),
      done,
    ],
  },
  "read-only": { files, readOnly: true, script: [write("new.txt", "x"), call("Delete", { path: "notes.txt" }), done] },
  "open-todos": { script: [todos(["One", "completed"], ["Two", "pending"]), done, bash("true"), done, done, done] },
  "cut-off": { script: [{ text: "Half a", finish: "length" }, done] },
  "empty-reply": { script: [say("")] },
  "turn-limit": { env: { INFER_AGENT_MAX_TURNS: "2" }, script: [bash("true"), bash("true"), done] },
  reminders: {
    env: {
      INFER_REMINDERS_CONFIG:
        "enabled: true\nreminders:\n- {name: a, text: Every second., trigger: interval, interval: 2}\n- {name: b, text: Each.}\n- {name: c, text: First., trigger: once}",
    },
    script: [bash("true"), bash("true"), bash("true"), done],
  },
  refused: { script: [bash("true")] },
  "refused-at-once": { script: [] },
};
