import { expect, test } from "vitest";
import { commandOnlyReads, readsDependencies } from "../../src/tools/only-reads.js";

test.for([
  "git diff origin/main...HEAD -- src | head -100",
  "cd src && grep -rn 'a > $b' *.js 2>/dev/null; ls -la\ncat add.js",
  'rg -n "add\\(" src 2>&1 || true',
  "find . -name '*.js' | wc -l",
  "sed -n '10,20p' src/add.js",
  "git --no-pager log --oneline -5",
  "gh pr view 1 --json title,body",
])("%j only reads", (command) => expect(commandOnlyReads(command)).toBe(true));

test.for([
  "npm test",
  "cat a; npm test",
  "cat a\nnpm test",
  "cat a & npm test",
  "cat a > b",
  "cat a 2>b",
  "cat a 2>/dev/null.js",
  "cat $(npm test)",
  'cat "`npm test`"',
  "cat <(npm test)",
  'echo "\\\\"; npm test; "\\\\"',
  "catalog",
  "'cat x/../run.sh'",
  "PATH=. cat a",
  "git log --out'put'=package.json",
  "git log {--output=a,}",
  "git -c core.pager=x log",
  "git grep -nO./run.sh a",
  "git checkout main",
  "find *",
  "find . -exec rm a ';'",
  "rg --pre=./run.sh a",
  "sed -n '1w a' b",
  "sed -n 1p a -i",
  "cat 'a",
])("%j waits", (command) => expect(commandOnlyReads(command)).toBe(false));

test.for([
  [{ command: "ls -d node_modules/sum" }, true],
  [{ file_path: "/checkout/.venv/lib/python3.12/site-packages/sum.py" }, true],
  [{ command: "grep -rn sum --exclude-dir=node_modules ." }, false],
  [{ command: "find . -name a.js -not -path '*/node_modules/*'" }, false],
])("whether %j looks into the dependencies: %s", ([args, expected]) => {
  expect(readsDependencies({ args })).toBe(expected);
});
