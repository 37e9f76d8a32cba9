// What stays out of every commit, and what must not be mistaken for an earlier step's change.
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { changedOn, resultOf } from "../support/delivered.js";
import { fix, plan } from "../support/jobs.js";
import { bash, say, together } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { runCommands } from "../support/shell-run.js";

const BRANCH = "fix/issue-1";
const inputs = { "allow-commands": true };
const everPushed = ({ github }) =>
  [...new Set(github.git("log", "--all", "--not", "main", "--format=", "--name-only").split("\n"))].sort();
const create = (...paths) => paths.map((path) => `mkdir -p "$(dirname ${path})" && echo x > ${path}`).join(" && ");

const BULK = [
  create("tools/py/pyvenv.cfg", "tools/py/lib/site.py", "out/CACHEDIR.TAG", "out/debug/app", "src/__pycache__/a.pyc"),
  create(".pnpm-store/v10/index/a", `store/v3/files/0a/${"b".repeat(126)}`, "node_modules/left-pad/index.js"),
  "truncate -s 101M app.bin",
  create("tools/run.py", "test/fixtures/node_modules/made-up.js"),
].join(" && ");

test.for([
  ["leaves them", "true"],
  ["stages them", "git add -A"],
  ["commits and pushes them", "git add -A && git commit -qm Everything && git push"],
  [
    "commits them, and deletes them in the next commit",
    "git add -A && git commit -qm All && git rm -rq tools/py out app.bin && git commit -qm Less",
  ],
])("environments, caches, stores and huge files stay out when the agent %s", async ([, then]) => {
  const s = await scene();
  const run = await runCommands(s, { make: BULK, then }, { inputs });
  expect(everPushed(s)).toEqual(["test/fixtures/node_modules/made-up.js", "tools/run.py"]);
  for (const name of ["tools/py/", "out/", "src/__pycache__/", ".pnpm-store/", "store/", "node_modules/", "app.bin"])
    expect(resultOf(s)).toContain(`\`${name}\``);
  expect(run.outputs.status).toBe("success");
});

test("the wip branch lacks an earlier step's file, even if the agent has committed it", async () => {
  const s = await scene();
  const action = await s.start({
    event: s.mention("@infer add it"),
    // The work is saved every fifth of this time.
    inputs: { ...inputs, "max-minutes": 0.4 },
    before: (workspace) => writeFileSync(join(workspace, "login.json"), "An earlier step's.\n"),
    script: [bash("echo a > a && git add -A && git commit -qm All"), { hang: true }],
  });
  await expect.poll(() => s.github.pushes, { timeout: 30_000 }).not.toEqual([]);
  await action.abort();
  expect(everPushed(s)).toEqual(["a"]);
});

test("a store that the repository commits on purpose is kept up", async () => {
  const s = await scene({ files: { ".yarn/cache/a.zip": "a" } });
  await runCommands(s, { add: create(".yarn/cache/b.zip") }, { inputs });
  expect(changedOn(s, BRANCH)).toEqual([".yarn/cache/b.zip"]);
});

test("an edit of a file that git would normalise is delivered, and the others like it are left alone", async () => {
  const text = "class A {\r\n  int a;\r\n}\r\n";
  const s = await scene({ files: { "A.java": text, "B.java": text, ".gitattributes": "*.java text eol=lf\n" } });
  const before = (workspace) => ["A.java", "B.java"].map((name) => writeFileSync(join(workspace, name), text));
  const run = await runCommands(
    s,
    { edit: "sed -i s/int/long/ A.java && touch B.java" },
    { inputs: { ...inputs, "verify-command": "true" }, before },
  );
  expect([changedOn(s, BRANCH), s.github.file(BRANCH, "A.java")]).toEqual([["A.java"], "class A {\n  long a;\n}\n"]);
  expect(run.outputs.status).toBe("success");
});

test.for(["true", "git commit -qam Both"])(
  "of two edits, only the one on an earlier step's line is withheld (%s)",
  async (then) => {
    const text = Array.from({ length: 30 }, (_, index) => `line ${index + 1}\n`).join("");
    const s = await scene({ files: { "app.cfg": text } });
    const before = (workspace) => writeFileSync(join(workspace, "app.cfg"), text.replace("line 5", "the step's"));
    const run = await runCommands(s, { edit: "sed -i '5s/$/!/; 25s/$/!/' app.cfg", then }, { inputs, before });
    expect(s.github.file(BRANCH, "app.cfg")).toBe(text.replace("line 25", "line 25!"));
    expect(s.github.git("log", "--all", "--patch")).not.toContain("the step's");
    expect([run.outputs.status, resultOf(s)]).toEqual(["stopped-early", expect.stringContaining("`app.cfg`")]);
  },
);

test("500 files that an earlier step changed take no more git commands than 2", async () => {
  async function commandsFor(count) {
    const names = Array.from({ length: count }, (_, index) => `many/${index}.txt`);
    const s = await scene({ files: Object.fromEntries(names.map((name) => [name, `${name}\nmiddle\n`])) });
    const [bin, calls] = [join(s.toolCache, "counting"), join(s.root, "calls")];
    mkdirSync(bin);
    writeFileSync(join(bin, "git"), `#!/bin/sh\necho >> ${calls}\nPATH='${process.env.PATH}' exec git "$@"\n`, {
      mode: 0o755,
    });
    const before = (workspace) => names.map((name) => appendFileSync(join(workspace, name), "the step's\n"));
    const edit = "touch many/* && sed -i '1s/$/!/' many/*[02468].txt";
    await runCommands(
      s,
      { edit },
      { inputs: { ...inputs, sandbox: false }, env: { PATH: `${bin}:${process.env.PATH}` }, before },
    );
    expect([changedOn(s, BRANCH).length, s.github.file(BRANCH, "many/0.txt")]).toEqual([
      count / 2,
      "many/0.txt!\nmiddle\n",
    ]);
    return readFileSync(calls).length;
  }
  expect(await commandsFor(500)).toBeLessThan((await commandsFor(2)) + 10);
});

test("a finished todo commits no file that a command made, so the agent can still delete a build's output", async () => {
  const s = await scene({
    files: { "build.sh": "echo 1 > a.out; echo 2 > generated.js; mkdir b; touch b/CMakeCache.txt b/x\n" },
  });
  const script = [together(...fix, bash("sh build.sh"), plan(["Fix add"], 1)), bash("rm -r a.out b"), say("Fixed.")];
  await s.run({ event: s.mention("@infer fix"), script });
  expect(s.github.git("log", "--format=", "--name-only", "main..fix/issue-1")).toBe("generated.js\nsrc/add.js");
  expect(resultOf(s)).not.toContain("Not committed");
});

test("a checkpoint takes the files of a repository that the agent made, and still leaves a build's output", async () => {
  const s = await scene();
  const build = "git init -q kit && echo 1 > kit/part.txt && node -e 'fs.writeFileSync(`out`.toUpperCase(), `x`)'";
  const script = [bash(build), plan(["Add the kit"], 1), bash("rm OUT"), say("Done.")];
  await s.run({ event: s.mention("@infer add a kit"), script });
  expect(everPushed(s)).toEqual(["kit/part.txt"]);
});
