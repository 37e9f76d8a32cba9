import { expect, test } from "vitest";
import { filesWrittenBy, isSourceFile } from "../../src/tools/written-files.js";
import { baseRecipes, isTestFile } from "../../src/workspace/recipes.js";

const scripts = (all, more = {}) => JSON.stringify({ scripts: all, ...more });

function recipesFor(command, before, edits) {
  const after = { ...before, ...edits };
  const change = {
    changed: Object.keys(edits),
    base: async (path) => before[path],
    commit: async (path) => after[path],
  };
  return baseRecipes(command, change);
}

test.for([
  ["just test", "justfile", {}],
  ["task check", "Taskfile.yml", {}],
  ["python -m tox -e py", "tox.ini", {}],
  [".venv/bin/pytest -q", "pytest.ini", {}],
  ["make -C lib check", "lib/rules.mk", {}],
  ["CI=1 timeout 5m ./scripts/all --fast", "scripts/all", {}],
  ["cd web && bash -e go.sh", "web/go.sh", {}],
  ["uv run python check.py", "check.py", {}],
  ["npm t", "tools/test.sh", { "package.json": scripts({ test: "npm run unit", unit: "sh tools/test.sh" }) }],
  ["make", "jest.config.js", { Makefile: "all:\n\t@npm test\n", "package.json": scripts({ test: "jest" }) }],
  ["make", "ci/run.sh", { Makefile: "all:\n\t@./ci/run.sh\n" }],
])("`%s` runs %s", async ([command, path, others]) => {
  for (const edit of ["new", undefined]) {
    expect([...(await recipesFor(command, { ...others, [path]: "old" }, { [path]: edit }))]).toEqual([[path, "old"]]);
  }
});

test.for([
  ["pytest tests/test_a.py", { "tests/test_a.py": "old" }, { "tests/test_a.py": "new" }],
  ["grep -q x src/a.js", { "src/a.js": "old" }, { "src/a.js": "new" }],
  ["npm test", { Makefile: "old" }, { Makefile: "new" }],
  ["sh test.sh", { "test.sh": "./tool.sh 1", "tool.sh": "old" }, { "tool.sh": "new" }],
  ["make test", {}, { Makefile: "new" }],
  ["npm test", { "package.json": scripts({}) }, { "package.json": scripts({ test: "jest" }) }],
  [
    "npm test",
    { "package.json": scripts({ test: "a" }) },
    { "package.json": scripts({ b: "b", test: "a" }, { version: "2" }) },
  ],
  [
    "uv run pytest",
    { "pyproject.toml": "[tool.uv]\na = 1\n" },
    { "pyproject.toml": "[tool.uv]\na = 2\n[tool.ruff]\n" },
  ],
])("`%s` is not altered by %j becoming %j", async ([command, before, edits]) => {
  expect((await recipesFor(command, before, edits)).size).toBe(0);
});

test("only the recipe is taken from the base, and not the dependencies beside it", async () => {
  const manifest = await recipesFor(
    "pnpm -r test",
    { "a/package.json": scripts({ test: "jest" }) },
    { "a/package.json": scripts({ pretest: "rm *.test.js", test: "jest" }, { dependencies: { b: "1" } }) },
  );
  expect(JSON.parse(manifest.get("a/package.json"))).toEqual({ scripts: { test: "jest" }, dependencies: { b: "1" } });

  const project = (dependency, options) =>
    `[tool.pytest.ini_options]\naddopts = "${options}"\n[project]\ndependencies = ["${dependency}"]\n`;
  const toml = await recipesFor(
    "uv run pytest",
    { "pyproject.toml": project("a", "-q") },
    { "pyproject.toml": project("b", "--co") },
  );
  expect(toml.get("pyproject.toml")).toBe(
    '[project]\ndependencies = ["b"]\n[tool.pytest.ini_options]\naddopts = "-q"\n',
  );
});

test("tests are told from other files by their paths", () => {
  const tests = ["test.js", "a/b.test.ts", "a_test.go", "test_a.py", "tests/a.rs", "a_spec.rb", "src/AddTest.java"];
  expect([...tests, "latest.js", "src/contest.py", "inspect.rb"].filter(isTestFile)).toEqual(tests);
});

test.for([
  ["cat <<EOF > lib/a.js\necho no > lib/b.js\nEOF\necho 1 >> 'my lib/c.py'", ["lib/a.js", "my lib/c.py"]],
  ["cd lib && sed -i.bak s/a/b/ a.js; cp ../b.ts .", ["lib/a.js", "lib/b.ts"]],
  ["echo x | tee lib/a.go", ["lib/a.go"]],
  [`python3 -c "open('lib/a.py', 'w').write('')"`, ["lib/a.py"]],
  ["npm ci && tsc --outFile dist/a.js && esbuild a.ts > dist/b.js && node dist/a.js > out.log", []],
  ["cat dist/a.js; sed -n 1p dist/a.js; echo A=1 > .env", []],
])("the source files that %j writes by hand", ([command, paths]) => {
  expect(filesWrittenBy({ name: "Bash", args: { command } }, "/app").filter(isSourceFile)).toEqual(
    paths.map((path) => `/app/${path}`),
  );
});

test.each([
  ["go test -cover -coverprofile=coverage ./...", "coverage", false],
  ["go test ./... -coverprofile coverage.out", "coverage.out", false],
  ["gcc -o build/repro repro.c", "build/repro", false],
  ["pytest --junitxml=report.xml >> test.txt 2>&1", "test.txt", false],
  ["cat > data/names.json <<'EOF'\n[]\nEOF", "data/names.json", true],
  ["cd docs && echo '<p>' > page.html", "docs/page.html", true],
  ["cp -p old.yml 'new name.yml'", "new name.yml", true],
  ["mv NOTES.md docs", "docs/NOTES.md", true],
])("whether %j writes %s by hand: %s", (command, file, expected) => {
  expect(filesWrittenBy({ name: "Bash", args: { command } }, "/checkout").includes(`/checkout/${file}`)).toBe(expected);
});
