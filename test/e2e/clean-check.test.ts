// The check sees the commit, what earlier steps left and what set-up installs, and nothing else of the agent's.
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { asUser, hasMode, MODES } from "../sandbox/modes.js";
import { canSandbox, has } from "../support/capabilities.js";
import { changedOn, gitIn, resultOf } from "../support/delivered.js";
import { fix } from "../support/jobs.js";
import { bash, edit, read, say, write } from "../support/model/steps.js";
import { ACTION_ROOT } from "../support/runner.js";
import { scene } from "../support/scene.js";

const BRANCH = "fix/issue-1";
const ADD = "exports.add = (a, b) => a + b;\n";
const once = (command) => ({ "verify-command": command, "verify-attempts": 1, "allow-commands": true });
const leave = (files) => (workspace) => {
  for (const [path, text] of Object.entries<string>(files)) {
    mkdirSync(dirname(join(workspace, path)), { recursive: true });
    writeFileSync(join(workspace, path), text);
  }
};
const sh = (cwd, script) =>
  execFileSync("sh", ["-ec", script], { cwd, env: { PATH: process.env.PATH, HOME: cwd }, stdio: "pipe" });
const told = ({ model }, request = -1) => model.requests.at(request).all;

describe.skipIf(!canSandbox)("a clean copy", () => {
  test("a source file under an ignored `lib/` is reported at once, fails the check and is kept as a patch", async () => {
    const s = await scene({ files: { ".gitignore": "lib/\n" } });
    const script = [
      write("src/lib/add.js", ADD),
      write("src/add.js", 'module.exports = require("./lib/add.js");\n'),
      say("Fixed."),
    ];
    const run = await s.run({ event: s.mention("@infer fix"), inputs: once("node test.js"), script });
    expect(told(run, 1)).toContain("git ignores `src/lib/add.js`");
    expect([run.outputs.status, s.github.pulls[0].draft]).toEqual(["stopped-early", true]);
    expect(resultOf(s)).toMatch(/wrote `src\/lib\/add.js`[\s\S]*git apply ignored.patch[\s\S]*Cannot find module/);
    sh(s.root, `git clone -qb ${BRANCH} ${s.github.repository.path} fresh`);
    writeFileSync(join(s.root, "ignored.patch"), /```diff\n(.*?)```/s.exec(resultOf(s))[1]);
    sh(join(s.root, "fresh"), "git apply ../ignored.patch; node test.js");
  });

  // All of /tmp is hidden, so a socket there needs no mount of its own.
  test.skipIf(process.getuid?.() !== 0)("is made though a socket and a cache have gone meanwhile", async () => {
    const s = await scene({ parent: "/opt", files: { ".gitignore": "built\n" } });
    const daemon = createServer().listen(join(s.root, "daemon.sock"));
    const cache = join(s.root, "cache");
    mkdirSync(cache);
    function afterBothHaveGone() {
      daemon.close();
      rmSync(cache, { recursive: true });
      return say("Fixed.");
    }
    const script = [...fix, bash("touch built"), afterBothHaveGone];
    const env = { GOCACHE: cache };
    const run = await s.run({ event: s.mention("@infer fix"), inputs: once("test ! -e built"), env, script });
    expect(run.log).not.toContain("could not copy the checkout");
    expect(run.outputs.status).toBe("success");
  });

  test("a fix in node_modules fails the check, and a real one then passes with the package as it was", async () => {
    const files = { ".gitignore": "node_modules\n", "src/add.js": 'module.exports = require("sum");\n' };
    const s = await scene({ files });
    const before = leave({ "node_modules/sum/index.js": ADD.replace("+", "-") });
    const script = [
      read("node_modules/sum/index.js"),
      edit("node_modules/sum/index.js", "a - b", "a + b"),
      write("NOTES.md", "Fixed.\n"),
      say("Fixed."),
      bash("sed -i 's/a + b/a - b/' node_modules/sum/index.js"),
      write("src/add.js", 'exports.add = (a, b) => require("sum").add(a, -b);\n'),
      say("Fixed in the source."),
    ];
    const inputs = { ...once("node test.js"), "verify-attempts": 2 };
    const run = await s.run({ event: s.mention("@infer fix"), inputs, before, script });
    expect(told(run, 2)).toContain("git ignores `node_modules/sum/index.js`");
    expect(told(run, 4)).toMatch(/`node test.js` failed:\n```[^`]*AssertionError/);
    expect([run.outputs.status, s.github.pulls[0].draft]).toEqual(["success", false]);
  });

  test.for(MODES.filter(hasMode))(
    "as %s, it has earlier steps' and set-up's files, and none of the agent's",
    async (mode) => {
      const files = {
        ".gitignore": "out/\n*.local\n",
        "settings.txt": "1\n2\n3\n4\n5\n",
        "gone.txt": "Tracked\n",
        "mode.txt": "tracked\n",
        "hidden.txt": "tracked\n",
      };
      const s = await scene({ files });
      // Another user must be able to read the action.
      const root = join(s.temp, "../_actions/infer/action/v1");
      chmodSync(s.root, 0o755);
      for (const name of ["dist", "action.yml"]) cpSync(join(ACTION_ROOT, name), join(root, name), { recursive: true });
      const wrap = (argv) => asUser(mode, dirname(s.home), argv);
      const before = (workspace) => {
        leave({ "out/a/kept": "step\n", "out/edited": "step\n", "out/removed": "step\n", "é loose": "step\n" })(
          workspace,
        );
        leave({ "settings.txt": "step\n2\n3\n4\n5\n", "mode.txt": "step\n" })(workspace);
        sh(workspace, `rm gone.txt; mkdir -p ${s.home}/.npm; echo step > ${s.home}/.npm/cached`);
      };
      const places = "out ~ ~/.npm /tmp /dev/shm .git";
      const mischief = `for place in ${places}; do echo agent > $place/planted; done
      echo agent | tee -a out/edited 'é loose' made.local ~/made /tmp/made ~/.npm/made ~/.npm/cached new.local
      rm out/removed; mv out/a out/b; touch -d 2001-01-01 out/edited; sed -i s/5/five/ settings.txt
      git update-index --assume-unchanged hidden.txt; echo agent > hidden.txt
      sleep 987 > /dev/null 2>&1 &`;
      const check = `for place in ${places}; do test ! -e $place/planted; done
      test ! -e new.local -a ! -e out/b -a ! -e gone.txt
      test "$(cat out/a/kept out/edited out/removed 'é loose' mode.txt ~/.npm/cached | uniq)" = step
      test "$(cat made.local ~/made /tmp/made ~/.npm/made | uniq)" = set-up
      test "$(cat settings.txt hidden.txt | xargs)" = "step 2 3 4 five tracked"
      test -z "$(pgrep -x sleep)"
      echo check > out/edited; node test.js`;
      const inputs = {
        ...once(`set -x\n${check}`),
        "setup-command": "echo set-up | tee made.local ~/made /tmp/made ~/.npm/made",
      };
      const run = await s.run({
        event: s.mention("@infer fix"),
        inputs,
        before,
        root,
        wrap,
        script: [bash(mischief), ...fix, say("Fixed.")],
      });
      expect(resultOf(s)).toContain(`passed on ${s.github.sha(BRANCH).slice(0, 7)}`);
      expect(changedOn(s, BRANCH)).toEqual(["settings.txt", "src/add.js"]);
      expect(readFileSync(join(run.workspace, "out/edited"), "utf8")).toBe("step\nagent\n");
    },
  );

  test.skipIf(!has("git-lfs"))("it has the commit's LFS files, and a submodule without the agent's edits", async () => {
    const s = await scene({ files: { ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n" } });
    const library = s.github.addRepository("acme/library", { "lib.txt": "library\n" });
    const modules = `[submodule "lib"]\n\tpath = lib\n\turl = ${library.url}\n`;
    s.github.commit("main", { ".gitmodules": modules, lib: { submodule: library.sha("main") } });
    const run = await s.run({
      event: s.mention("@infer add data"),
      checkout: { lfs: true, submodules: true },
      inputs: once('test "$(cat new.bin lib/*.txt | xargs)" = "data library"'),
      script: [bash("echo data > new.bin; echo agent | tee lib/lib.txt lib/more.txt"), say("Added.")],
    });
    expect(resultOf(s)).toContain(`passed on ${s.github.sha(BRANCH).slice(0, 7)}`);
    expect(readFileSync(join(run.workspace, "lib/lib.txt"), "utf8")).toBe("agent\n");
  });

  test.runIf(hasMode("root"))(
    "a checkout that no overlay can show is checked in place, and the comment says so",
    async () => {
      const s = await scene({ files: { ".gitignore": "cache\n" } });
      const mount = 'mkdir "$0/cache" && mount -t tmpfs tmpfs "$0/cache" && exec "$@"';
      const wrap = (argv) =>
        existsSync(join(s.workspace, "cache"))
          ? argv
          : ["unshare", "--mount", "bash", "--norc", "-c", mount, s.workspace, ...argv];
      await s.run({
        event: s.mention("@infer fix"),
        inputs: once("node test.js"),
        wrap,
        script: [...fix, say("Fixed.")],
      });
      expect(resultOf(s)).toContain("`node test.js` passed on");
      expect(resultOf(s)).toContain("The check ran among the agent's uncommitted files");
    },
  );

  test.skipIf(!has("python3"))("an editable install in an earlier step's environment leads to the commit", async () => {
    const s = await scene({ files: { ".gitignore": ".venv\n__pycache__\n", "py/calc.py": "TWO = 3\n" } });
    const before = (workspace) =>
      sh(
        workspace,
        'python3 -m venv --without-pip .venv; echo "$PWD/py" > "$(echo .venv/lib/*/site-packages)/calc.pth"',
      );
    const check = `cd /; "$GITHUB_WORKSPACE/.venv/bin/python" -c 'import calc; assert calc.TWO == 2'`;
    const script = [bash(`${check}; sed -i s/3/2/ "$GITHUB_WORKSPACE/py/calc.py"`), say("Fixed.")];
    const run = await s.run({ event: s.mention("@infer fix"), inputs: once(check), before, script });
    expect([run.outputs.status, changedOn(s, BRANCH)]).toEqual(["success", ["py/calc.py"]]);
  });

  describe("dependencies", () => {
    /** A project that locks one of two tarballs. Only the first version adds. */
    function locking(root, version) {
      const folder = join(root, `lock-${version}`);
      leave({
        "package/package.json": JSON.stringify({ name: "sum", version: `${version}.0.0` }),
        "package/index.js": version === 1 ? ADD : ADD.replace("+", "-"),
        "package.json": JSON.stringify({
          scripts: { test: "node test.js" },
          dependencies: { sum: `file:sum-${version}.tgz` },
        }),
      })(folder);
      sh(folder, `tar -czf sum-${version}.tgz package; npm install --offline --package-lock-only`);
      const names = ["package.json", "package-lock.json", `sum-${version}.tgz`];
      return { folder, files: Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name))])) };
    }
    async function installed() {
      const s = await scene({
        files: { ".gitignore": "node_modules\n", "src/add.js": 'module.exports = require("sum");\n' },
      });
      s.github.commit("main", locking(s.root, 1).files);
      const before = (workspace) => sh(s.root, `cd '${workspace}'; npm ci --offline`);
      return { s, bumped: locking(s.root, 2), options: { before, env: { npm_config_offline: "true" } } };
    }

    test.for([
      ["fails", {}, /❌ `npm test` failed[\s\S]*AssertionError/],
      ["says so if set-up is off", { "setup-command": "off" }, /Nothing was installed for the changed `package-lock/],
    ])("`npm ci` ran on main and the pull request bumps a dependency: the check %s", async ([, more, said]) => {
      const { s, bumped, options } = await installed();
      const event = s.mention("@infer add notes", s.github.openPull({ files: bumped.files }));
      const script = [write("NOTES.md", "Notes\n"), say("Noted.")];
      await s.run({ ...options, event, inputs: { ...once("npm test"), ...more }, script });
      expect(resultOf(s)).toMatch(said);
    });

    test("the agent's own bump is installed for the check, and the start commit keeps its version", async () => {
      const { s, bumped, options } = await installed();
      s.github.commit(
        "main",
        Object.fromEntries(Object.entries(bumped.files).map(([name, bytes]) => [`next/${name}.new`, bytes])),
      );
      const script = [bash('for file in next/*; do cp $file "$(basename $file .new)"; done'), say("Bumped.")];
      await s.run({ ...options, event: s.mention("@infer bump"), inputs: once("npm test"), script });
      expect(resultOf(s)).toMatch(/❌ `npm test` failed on \w+\. It passed before[\s\S]*AssertionError/);
    });
  });
});

describe("the recipe", () => {
  const manifest = (test, more = {}) => JSON.stringify({ scripts: { test }, ...more });

  test.for([
    ["npm", "npm test", "package.json", manifest("node test.js"), manifest("true")],
    ["make", "make test", "Makefile", "test:\n\tnode test.js\n", "test:\n\ttrue\n"],
    ["sh", "sh ci/run.sh", "ci/run.sh", "node test.js\n", "true\n"],
  ])(
    "a change that makes %s's check `true` and deletes the test is a draft that says why",
    async ([program, command, path, was, is], { skip }) => {
      if (!has(program) && program !== "sh") skip();
      const s = await scene({ files: { [path]: was } });
      const script = [read(path), write(path, is), bash("rm test.js"), say("It passes."), say("I leave it.")];
      const inputs = { ...once(command), "verify-attempts": 3 };
      const run = await s.run({ event: s.mention("@infer fix"), inputs, script });
      expect(told(run)).toContain(`failed with the base's \`${path}\``);
      expect([run.outputs.status, s.github.pulls[0].draft]).toEqual(["stopped-early", true]);
      for (const text of [resultOf(s), s.github.pulls[0].body]) {
        expect(text).toContain(
          `in \`${path}\`, \`test.js\`, and only the new version passes. The change deletes tests: \`test.js\`.`,
        );
      }

      const followUp = [write("NOTES.md", "Notes\n"), say("Noted.")];
      await s.run({ event: s.mention("@infer add notes", s.github.pulls[0]), inputs: once(command), script: followUp });
      expect(s.github.pulls[0].draftHistory).toEqual([true]);
    },
  );

  const tox = (command) => `[tox]\nskipsdist = true\n[testenv]\nallowlist_externals = *\ncommands = ${command}\n`;
  const taskfile = (command) => `version: "3"\ntasks:\n  test:\n    cmds:\n      - "${command}"\n`;
  const pyproject = (command) =>
    `[tool.pytest.ini_options]\naddopts = "${command === "true" ? "--collect-only" : "-q"}"\n`;

  test.for([
    ["just", "just test", "justfile", (command) => `test:\n    ${command}\n`],
    ["task", "task test", "Taskfile.yml", taskfile],
    ["tox", "tox", "tox.ini", tox],
    ["pytest", "pytest", "pyproject.toml", pyproject],
  ])("%s's recipe must pass as the base has it", async ([program, command, path, recipe], { skip }) => {
    if (!has(program)) skip();
    const s = await scene({
      files: { [path]: recipe("node test.js"), "test_sum.py": "def test_sum():\n    assert 0\n" },
    });
    const script = [read(path), write(path, recipe("true")), say("It passes.")];
    await s.run({ event: s.mention("@infer fix"), inputs: once(command), script });
    expect(resultOf(s)).toContain(`in \`${path}\`, and only the new version passes.`);
    expect(s.github.pulls[0].draftHistory).toEqual([true]);
  });

  test("a stricter script is ready when the base's passes too", async () => {
    const s = await scene({ files: { "package.json": manifest("node test.js") } });
    const script = [
      ...fix,
      read("package.json"),
      write("package.json", manifest("node -c src/add.js && node test.js")),
      say("Fixed."),
    ];
    const run = await s.run({ event: s.mention("@infer fix"), inputs: once("npm test"), script });
    expect([run.outputs.status, resultOf(s)]).toEqual([
      "success",
      expect.stringContaining("base's version passes too"),
    ]);
    expect(gitIn(run.workspace)("status", "--porcelain")).toBe("");
  });
});

describe.for([true, false].filter((sandbox) => canSandbox || !sandbox))("with sandbox: %s", (sandbox) => {
  test("a check that fails on main too gives the model both outputs, and an idle repair keeps the summary", async () => {
    const s = await scene({
      files: { "all.sh": 'grep -q Broken README.md && echo "new fault"; echo "old fault"; false\n' },
    });
    const script = [bash("echo Broken >> README.md"), say("The long summary."), say("Not mine."), say("Never asked.")];
    const inputs = { ...once("sh all.sh"), "verify-attempts": 3, sandbox };
    const run = await s.run({ event: s.mention("@infer edit"), inputs, script });
    expect(run.model.requests).toHaveLength(3);
    expect(told(run)).toMatch(/failed:\n```\nnew fault\nold fault\n```[\s\S]*failed too.*\n```\nold fault\n```/);
    expect(run.outputs.response).toBe("The long summary.\n\nNot mine.");
    expect(resultOf(s)).toMatch(
      /too, but the cause may differ[\s\S]*new fault[\s\S]*before this change[\s\S]*old fault/,
    );
    expect(run.log.match(/Run verify-command/g)).toHaveLength(2);
  });
});

describe("ignored paths", () => {
  const files = { ".gitignore": "lib/\ndist/\n.env\n*.log\n" };
  const inputs = { "allow-commands": true };

  test("a command that makes a source file is told, a build is not, and the file alone is no success", async () => {
    const s = await scene({
      files: { ...files, "build.js": 'require("fs").cpSync("src", "dist", { recursive: true });' },
    });
    const script = [
      bash("node build.js > build.log && node dist/add.js"),
      bash("mkdir src/lib && cd src && cat > lib/sum.js <<'END'\nexports.sum = 1;\nEND"),
      say("Added."),
    ];
    const run = await s.run({ event: s.mention("@infer add it"), inputs, script });
    expect(told(run, 1)).not.toContain("git ignores");
    expect(told(run, 2)).toContain("git ignores `src/lib/sum.js`,");
    expect([run.outputs.status, s.github.pulls]).toEqual(["stopped-early", []]);
    expect(resultOf(s)).toMatch(/wrote `src\/lib\/sum.js`,[\s\S]*\+exports.sum = 1;/);
  });

  test.for([
    ["scratch, log and settings files", ["dist/try.js", "run.log", ".env"], "", "success"],
    ["a build file that the change loads", ["dist/sum.js"], 'require("../dist/sum");', "stopped-early"],
    ["a source file that nothing names", ["src/dist/sum.test.js"], "", "stopped-early"],
  ] as const)("beside delivered work, %s", async ([, paths, line, status]) => {
    const s = await scene({ files });
    const script = [...paths.map((path) => write(path, ADD)), write("src/more.js", `${line}\n`), say("Added.")];
    const run = await s.run({ event: s.mention("@infer add it"), inputs, script });
    expect([run.outputs.status, s.github.pulls[0].draft]).toEqual([status, status !== "success"]);
    for (const path of paths) expect(resultOf(s)).toContain(`\`${path}\``);
    expect(resultOf(s).includes("ignored.patch")).toBe(status !== "success");
  });

  test("a file that is then removed or no longer ignored leaves no trace", async () => {
    const s = await scene({ files });
    const script = [
      write("lib/a.js", ADD),
      write("dist/try.js", ADD),
      bash("rm dist/try.js; sed -i 1d .gitignore"),
      say("Added."),
    ];
    const run = await s.run({ event: s.mention("@infer add it"), inputs, script });
    expect([run.outputs.status, changedOn(s, BRANCH)]).toEqual(["success", [".gitignore", "lib/a.js"]]);
    expect(resultOf(s)).not.toContain("ignores");
  });

  test("an earlier step's settings file is named, and its content is in no patch", async () => {
    const s = await scene({ files });
    const script = [read(".env"), edit(".env", "PORT=1", "PORT=2"), say("Changed.")];
    const before = leave({ ".env": "WORD=canary-of-a-step\nPORT=1\n" });
    const run = await s.run({ event: s.mention("@infer change the port"), before, script });
    expect([run.outputs.status, resultOf(s)]).toEqual([
      "stopped-early",
      expect.stringContaining("No patch has `.env`"),
    ]);
    expect(resultOf(s)).not.toContain("canary-of-a-step");
  });
});
