import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { noteBlocked } from "../../src/agent/state.js";
import { patterns } from "../../src/config/parsers.js";
import { host } from "../../src/sandbox/host.js";
import { shellAt } from "../../src/sandbox/shell.js";
import { buildAllowList, grantsByName } from "../../src/tools/allow-list.js";
import { guardedBash } from "../../src/tools/bash.js";
import { refusalIn } from "../../src/tools/command-check.js";

// These commands are only parsed. The few that run are in the last test.
const FOLDERS = { scratch: "/scratch", artifacts: "/artifacts" };
const DENIED = ["curl", "wget", "ssh", "sudo", "nc", "dd"];
const SEEDED = { seed: 4, numRuns: 300 };

function listOf(append = "", { development = false, env = {}, ...latitude } = {}) {
  const config = { "bash-allow-append": patterns(append), "allow-commands": development };
  return buildAllowList(config as never, env, {
    writable: true,
    fork: false,
    threadless: false,
    added: [],
    ...latitude,
  });
}
const check = async (command, append?, options?) => refusalIn(command, await listOf(append, options), FOLDERS);

describe("by default", () => {
  test.each([
    "ls -la src",
    "cd pkg && cat a.txt | grep -n 'x; rm y' | tail -5; echo done",
    'echo "$(git rev-parse HEAD)" `pwd`',
    "git --no-pager -C pkg log --oneline -5 2>&1",
    "GIT_PAGER=cat git diff HEAD~1 -- '*.ts'",
    "find . -name '*.ts' -not -path './node_modules/*' 2>/dev/null",
    "sed -n '10,20p' src/a.ts",
    "[ -f a ] && wc -l < a",
    'for f in src/*.js; do head -1 "$f"; done',
    "diff <(sort a) <(sort b)",
    "cat > notes.md <<'EOF'\n$(rm -rf x)\nEOF",
    "git log > /scratch/log.txt",
    "gh pr view 3 --json title",
    "git commit -m \"$(cat <<'EOF'\nFix it\nEOF\n)\"",
    "# a comment\n",
    "",
  ])("allows %j", async (command) => expect(await check(command)).toBeUndefined());

  test.each([
    ["npm test", "npm test( .*)?"],
    ["npm --prefix pkg test", "npm( .*)?"],
    ["ls && make build", "make( .*)?"],
    ["cat a | python3 -", "python3( .*)?"],
    ["echo $(rm a)", "rm( .*)?"],
    ['echo "${A:-`rm a`}"', "rm( .*)?"],
    ["echo $((1 + $(rm a)))", "rm( .*)?"],
    ["cat <<EOF\n$(rm a)\nEOF", "rm( .*)?"],
    ["cat <<< $(rm a)", "rm( .*)?"],
    ["cat < <(rm a)", "rm( .*)?"],
    ["A=$(rm a)", "rm( .*)?"],
    ["[[ -n $(rm a) ]]", "rm( .*)?"],
    ["ls() { rm a; }; ls", "rm( .*)?"],
    ["ls &\nrm a", "rm( .*)?"],
    ["./run.sh", "\\./run\\.sh( .*)?"],
    ["gh pr merge 3", "gh pr merge( .*)?"],
    ["git -c core.pager=x log", "git( .*)?"],
    ["git -C pkg diff --output=a", "git diff( .*)?"],
    ["git remote set-url origin x", "git remote( .*)?"],
    ["find . -delete", "find( .*)?"],
    ["find . $OPTION", "find( .*)?"],
    ["sed -n 'w out' a", "sed( .*)?"],
    ["sed -n 1p -i a", "sed( .*)?"],
    ["sort -o a a", "sort( .*)?"],
    ["rg --pre=x y", "rg( .*)?"],
    ["lsof", "lsof( .*)?"],
  ])("refuses %j, which %s allows", async (command, entry) => {
    expect(await check(command)).toMatchObject({ entry });
    expect(await check(command, entry)).toBeUndefined();
  });

  test.each([
    ["$PROGRAM x", /written out/],
    ["PATH=. ls", /PATH may not be set/],
    ["GIT_PAGER=./x git log", /GIT_PAGER may not be set/],
    ["echo x > ~/.bashrc", /output may go only/],
    ["echo x >> a/../../b", /output may go only/],
    ["echo x > ./.git/config", /output may go only/],
    ["{ echo x; } &> /etc/x", /output may go only/],
    ['echo x > "$FILE"', /output may go only/],
    ["echo x > /scratch/../x", /output may go only/],
    ["cat < /dev/tcp/example.invalid/1", /connection/],
    ["echo 'open", /does not parse/],
  ])("refuses %j", async (command, reason) => expect((await check(command))?.reason).toMatch(reason));
});

test("a run that only reads may write to its scratch folder alone", async () => {
  const readOnly = { writable: false };
  expect(await check("git diff > /scratch/a", "", readOnly)).toBeUndefined();
  for (const command of ["git diff > a", "git diff > /artifacts/a", "git commit -m x", "git push", "gh pr create"]) {
    expect(await check(command, "", readOnly)).toBeDefined();
  }
});

test("`allow-commands` grants the development tools, but not on a fork's code", async () => {
  const command = "npm ci && npx vitest run | tail; python3 -m pytest; go test ./...; cargo build; g++ a.cc; ./gradlew";
  expect(await check(command, "", { development: true })).toBeUndefined();
  expect(await check("npm ci", ".*", { development: true, fork: true })).toBeDefined();
  expect(await check("ls | xargs -I {} timeout 5 curl {}", "", { development: true })).toBeDefined();
});

test("entries come from the input, the CLI's variable and features", async () => {
  const options = { env: { INFER_TOOLS_BASH_ALLOW_APPEND: "git rebase,git reset" }, added: ["mcp"] };
  const command = "git rebase main && git reset && mcp list && x aa && CI=1 y";
  expect(await check(command, " x a{1,2} ,\r\nCI=1 y.*,", options)).toBeUndefined();
  expect(await check("x aaa", "x a{1,2}")).toBeDefined();
  expect(await check("npm test && rm a", "npm( .*)?")).toBeDefined();
});

test.each(["npm(", "(?=a)b", "a\\1", "*"])("%s is no Go pattern", (entry) => expect(listOf(entry)).rejects.toThrow());

describe("under `.*`", () => {
  const WAYS = [
    "% x",
    "/usr/bin/% x",
    "'%' x",
    "\\% x",
    "ls; A=1 % x",
    "echo $(% x)",
    "env -u A B=1 nice -n 5 % x",
    "timeout -s KILL 5 % x",
    "xargs -0 -I {} % {}",
    "find . -exec ls {} \\; -exec % {} \\;",
    "bash -ec 'ls | % x'",
    "env sh -c \"eval '% x'\"",
    "time % x",
  ];

  test.each(DENIED)("%s stays denied until an entry names it", async (program) => {
    for (const command of WAYS.map((way) => way.replace("%", program))) {
      const refusal = await check(command, ".*");
      expect([command, refusal?.reason]).toEqual([command, expect.stringContaining(`${program} is denied`)]);
      expect(await check(command, `.*,${refusal?.entry}`)).toBeUndefined();
      expect(await check(command, `.*,${program}( .*)?`)).toBeUndefined();
    }
  });

  test("an entry that names a program allows only what it describes", async () => {
    expect(await check("curl localhost:3000/a", ".*,curl localhost:3000/.*")).toBeUndefined();
    expect(await check("curl example.invalid", ".*,curl localhost:3000/.*")).toBeDefined();
    expect(await check("nc x", ".*,rsync( .*)?,func.*")).toBeDefined();
  });

  test.each(["grep curl a", "xargs grep ssh", "command -v curl", "bash dd", "$X > /tmp/a", "PATH=. ssh-keygen"])(
    "allows %s",
    async (command) => expect(await check(command, ".*")).toBeUndefined(),
  );
});

test.each([
  ["gh release( .*)?", "release edit", true],
  ["gh release edit .*", "release edit", true],
  ["gh\\srelease\\s.*", "release edit", true],
  ["gh (issue|pr) edit .*", "pr edit", true],
  ["^gh issue edit \\d+ --add-label .*", "issue edit", true],
  ["gh issue", "issue close", true],
  ["gh issue view( .*)?", "issue close", false],
  ["gh release( .*)?", "issue comment", false],
  [".*,gh( .*)?,gh api .*", "issue comment", false],
  ["", "pr edit", false],
])("%j names the write `gh %s`: %s", async (append, command, expected) => {
  expect(grantsByName(await listOf(append), `gh ${command}`, command.split(" ")[0])).toBe(expected);
});

describe("for any shape of command", () => {
  const nested = (leaf) =>
    fc.letrec((tie) => ({
      command: fc.oneof(
        { maxDepth: 4 },
        fc.constant(leaf),
        fc
          .tuple(
            fc.constantFrom(
              ...["true && %", "% || true", "true | %", "true\n%", "( % )", "{ %; }", "true $( % )", 'true "$( % )"'],
              ...["if true; then %; fi", "for a in 1; do %; done", "case a in a) % ;; esac", "A=$( % )"],
              ...["true ${B:-$( % )}", "true <<< $( % )", "[[ -z $( % ) ]]", "{ %; } 2>/dev/null"],
            ),
            tie("command"),
          )
          .map(([shape, inner]) => shape.replace("%", () => inner as string)),
      ),
    })).command as fc.Arbitrary<string>;

  test("the part that bash would run decides", async () => {
    const [list, broad] = await Promise.all([listOf(), listOf(".*")]);
    const holds = (shape) => {
      const using = (program) => shape.replace("LEAF", program);
      expect(refusalIn(using("pwd"), list, FOLDERS)).toBeUndefined();
      expect(refusalIn(using("make"), list, FOLDERS)).toMatchObject({ command: "make" });
      expect(refusalIn(using("wget"), broad, FOLDERS)).toMatchObject({ command: "wget" });
    };
    fc.assert(fc.property(nested("LEAF"), holds), SEEDED);
    execFileSync("bash", ["--norc", "-n"], { input: fc.sample(nested("pwd"), SEEDED).join("\n") });
  });

  test("the entry that is offered allows the command", async () => {
    const word = fc.stringMatching(/^[a-z+.,(){}|$^*/-]{1,6}$/).map((text) => `'${text}'`);
    const words = fc.tuple(fc.oneof(word, fc.constantFrom("git", "gh", "npm")), fc.array(word, { maxLength: 3 }));
    const holds = async ([program, args]) => {
      const command = [program, ...args].join(" ");
      const entry = (await check(command))?.entry;
      expect(entry && (await check(command, entry))).toBeUndefined();
    };
    await fc.assert(fc.asyncProperty(words, holds), SEEDED);
  });

  test("broken text gets a verdict, not a crash", async () => {
    const list = await listOf();
    const piece = fc.constantFrom(..."ls |&;<>(){}$`'\"\\\n#=[]!".split(""), "$(", "<<E", "if ", "git ", "sh -c ");
    const holds = (pieces) => refusalIn(pieces.join(""), list, FOLDERS)?.reason !== "";
    fc.assert(fc.property(fc.array(piece, { maxLength: 30 }), holds), { ...SEEDED, numRuns: 2000 });
  });
});

test("the shell runs what passes and the check itself, and lists each refusal once", async () => {
  const run = { blocked: [] };
  const shell = shellAt(host, { cwd: "/", env: { PATH: "/usr/bin:/bin" } }, 1);
  const onBlocked = (command, entry) => noteBlocked(run, command, entry);
  const policy = { allowList: await listOf(), folders: FOLDERS, verifyCommand: "expr 2 + 3", onBlocked };
  const bash = (command) => guardedBash(shell, policy)(["-c", command], "");
  expect(await bash("expr 2 + 3 | tr 5 6")).toEqual({ code: 0, output: "6\n" });
  for (const command of ["expr 2 + 33", "expr 2 + 3; uname", "echo ran; uname"]) {
    expect(await bash(command)).toEqual({ code: 126, output: expect.stringMatching(/^Refused `/) });
  }
  expect(run.blocked).toEqual([
    { command: "expr 2 + 33", entry: "expr( .*)?" },
    { command: "uname", entry: "uname( .*)?" },
  ]);
});
