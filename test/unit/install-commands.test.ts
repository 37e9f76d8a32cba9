import fc from "fast-check";
import { expect, test } from "vitest";
import { DEPENDENCY_FILE, findProjects } from "../../src/workspace/projects.js";

const projectsOf = (files) => findProjects(Object.keys(files), async (path) => files[path]);
const empty = (...paths) => Object.fromEntries(paths.map((path) => [path, ""]));
const locksIn = async (...paths) => (await projectsOf(empty(...paths))).map(({ name }) => name);
const BERRY = "# generated\r\n\r\n__metadata:\r\n  version: 6\r\n";

test.for([
  ["package.json", "package-lock.json", "npm ci"],
  ["package.json", "npm-shrinkwrap.json", "npm ci"],
  ["package.json", "pnpm-lock.yaml", "pnpm install --frozen-lockfile"],
  ["package.json", "yarn.lock", "yarn install --frozen-lockfile"],
  ["package.json", "bun.lock", "bun install --frozen-lockfile"],
  ["package.json", "bun.lockb", "bun install --frozen-lockfile"],
  ["pyproject.toml", "uv.lock", "uv sync --frozen"],
  ["pyproject.toml", "poetry.lock", "poetry install"],
  ["go.mod", "go.sum", "go mod download"],
  ["Cargo.toml", "Cargo.lock", "cargo fetch --locked"],
  ["Gemfile", "Gemfile.lock", "BUNDLE_FROZEN=true bundle install"],
  ["composer.json", "composer.lock", "composer install"],
])("%s with %s is a project, and a lock file alone is none", async ([manifest, lock, command]) => {
  expect(await projectsOf(empty(manifest, lock))).toMatchObject([
    { name: lock, folder: ".", install: expect.stringContaining(command) },
  ]);
  expect(await locksIn(`a/b/${manifest}`, `other/${lock}`)).toEqual([]);
});

test("Go's versions are in its manifest, and Cargo's in its lock file", async () => {
  const projects = await projectsOf(empty("api/go.mod", "api/go.sum", "Cargo.toml", "Cargo.lock"));
  expect(projects.map(({ pinnedBy }) => pinnedBy)).toEqual(["Cargo.lock", "api/go.mod"]);
});

test("languages share a folder, subfolders follow the root, and a workspace's members are left to it", async () => {
  const paths = ["apps/web/package.json", "apps/web/yarn.lock", "api/go.mod", "api/go.sum", "packages/a/package.json"];
  expect(await locksIn(...paths, "package.json", "pnpm-lock.yaml", "pyproject.toml", "uv.lock")).toEqual([
    "pnpm-lock.yaml",
    "uv.lock",
    "api/go.sum",
    "apps/web/yarn.lock",
  ]);
});

test.for(["examples/a", "test/fixtures/a", "src/__fixtures__", "vendor/x", "node_modules/x", ".github/x", "a/b/c/d"])(
  "a lock file in %s is not installed",
  async (folder) => expect(await locksIn(`${folder}/package.json`, `${folder}/package-lock.json`)).toEqual([]),
);

test("of two lock files for one package.json, `packageManager` decides", async () => {
  const locks = empty("package-lock.json", "yarn.lock");
  const manager = async (text) => (await projectsOf({ ...locks, "package.json": text })).map(({ manager }) => manager);
  expect(await manager("{}")).toEqual(["yarn"]);
  expect(await manager('\ufeff{\r\n"packageManager" : "npm@10.1.0"}')).toEqual(["npm"]);
  expect(await manager('{"packageManager":"pnpm@9.1.0"}')).toEqual(["yarn"]);
});

test.for([
  ["pnpm-lock.yaml", "lockfileVersion: 5.4\n", "{}", " pnpm@7;"],
  ["pnpm-lock.yaml", "lockfileVersion: '6.0'\n", "{}", " pnpm@8;"],
  ["pnpm-lock.yaml", "lockfileVersion: '9.0'\n", '{"packageManager":"pnpm@9.1.0+sha512.abc"}', " pnpm@9.1.0;"],
  ["pnpm-lock.yaml", "lockfileVersion: '9.0'\n", '{"packageManager":"yarn@4.1.0"}', " pnpm@10;"],
  ["yarn.lock", "# yarn lockfile v1\n", "{}", " yarn@1;"],
  ["yarn.lock", BERRY, "{}", " @yarnpkg/cli-dist@3"],
  ["yarn.lock", BERRY, '{"packageManager":"yarn@3.6.4"}', " @yarnpkg/cli-dist@3.6.4"],
])("a missing program is fetched in a version that reads %s (%j, %s)", async ([lock, text, manifest, spec]) => {
  const [project] = await projectsOf({ [lock]: text, "package.json": manifest });
  expect(project.before).toContain(spec);
  expect(project.install).toContain(text === BERRY ? "--immutable" : "--frozen-lockfile");
});

test("nothing of package.json but a version reaches a command", async () => {
  const property = fc.asyncProperty(fc.string(), async (rest) => {
    const [{ before }] = await projectsOf({ "bun.lock": "", "package.json": `{"packageManager":"bun@1${rest}"}` });
    expect(before).toMatch(/ bun@1[\w.-]*; \}$/);
  });
  await fc.assert(property, { seed: 14 });
});

const NEEDS = '{"devDependencies":{"a":"1"}}';

test.for([
  [{ "package.json": `\ufeff${NEEDS}` }, "npm install --no-package-lock"],
  [{ "package.json": '{"packageManager":"pnpm@9.1.0"}' }, "pnpm install --no-lockfile"],
  [{ "pyproject.toml": "[tool.poetry.dependencies]\r\n" }, "poetry install"],
  [{ "setup.py": "" }, "'-e' '.[test,"],
  [{ "requirements.txt": "", "requirements/dev.txt": "" }, "'-r' 'requirements/dev.txt'"],
  [{ "pyproject.toml": "[dependency-groups]\r\ntests = []\r\ndocs = []\r\n" }, "--quiet '--group=tests' ||"],
  [{ "Cargo.toml": "" }, "cargo fetch"],
  [{ Gemfile: "" }, "bundle install"],
  [{ "pom.xml": "", "core/pom.xml": "", "build.gradle": "" }, "mvnw"],
  [{ "settings.gradle.kts": "", "app/build.gradle.kts": "" }, "gradlew"],
])("without a lock file, %j is one project", async ([files, command]) => {
  expect(await projectsOf(files)).toMatchObject([{ locked: false, install: expect.stringContaining(command) }]);
});

test.for([
  { "package.json": '{"scripts":{"test":"node test.js"}}' },
  { "package.json": "not JSON" },
  { "pyproject.toml": "[tool.ruff]\n" },
  { "docs/requirements.txt": "", "tools/old/package.json": NEEDS },
])("%j needs no install", async (files) => expect(await projectsOf(files)).toEqual([]));

test("tox's dependencies count unless they are for some environments only", async () => {
  const ini =
    "[testenv]\r\ndeps =\r\n  mock >= 4  # why\r\n  py38: old\r\n  {env:X}\r\nextras = cli\r\n[testenv:docs]\r\ndeps = sphinx";
  const [{ install }] = await projectsOf({ "setup.py": "", "tox.ini": ini });
  expect(install).toContain("--quiet 'pytest' 'mock >= 4' ||");
  expect(install).toContain(",cli]'");
});

test("the linters of tox's environments and of pre-commit are installed, the latter at their versions", async () => {
  const hooks = `repos:
- repo: https://github.com/astral-sh/ruff-pre-commit
  rev: v0.6.1
  hooks: [{id: ruff, additional_dependencies: [plugin>=1]}]
- repo: https://github.com/psf/black-pre-commit-mirror
  rev: 0123abc  # frozen: 24.8.0
  hooks: [{id: black}]
- repo: https://github.com/pre-commit/pre-commit-hooks
  rev: v4.6.0
  hooks: []`;
  const files = { "setup.py": "", "tox.ini": "[testenv:mypy]\ndeps = mypy", ".pre-commit-config.yaml": hooks };
  const [{ install }] = await projectsOf(files);
  expect(install).toMatch(/'pytest' 'mypy' .*\n.*--quiet 'ruff==0.6.1' 'plugin>=1' 'black==24.8.0' \|\|/);
});

test("the linters that CI installs by name are installed, and so is dev.requirements.txt", async () => {
  const workflow = "run: |\n  pip install -U flake8 twine coverage\r\n  black --check .\n";
  const [{ install }] = await projectsOf({
    "setup.py": "",
    "dev.requirements.txt": "",
    ".github/workflows/ci.yml": workflow,
  });
  expect(install).toMatch(/'-r' 'dev.requirements.txt'.*'pytest' 'flake8' 'coverage' \|\|/s);
});

test("no pre-commit file stops the install", async () => {
  const texts = fc.oneof(
    fc.string(),
    fc.jsonValue().map((repos) => JSON.stringify({ repos })),
    fc.constant("repos: *lost"),
  );
  const property = fc.asyncProperty(texts, async (text) => {
    expect(await projectsOf({ "setup.py": "", ".pre-commit-config.yaml": text })).toHaveLength(1);
  });
  await fc.assert(property, { seed: 20 });
});

test.for([
  { "package.json": '{"workspaces":["./packages/*/", "!packages/apart"]}', "package-lock.json": "" },
  { "package.json": '{"workspaces":{"packages":["packages/a"]}}', "yarn.lock": "" },
  {
    "package.json": "{}",
    "pnpm-lock.yaml": "",
    "pnpm-workspace.yaml": "packages:\r\n  - 'packages/**'\r\n  - \"!**/apart\"\r\n",
  },
])("a member's leftover lock file is passed over in %j", async (root) => {
  const members = ["a", "apart"].flatMap((name) => [
    `packages/${name}/package.json`,
    `packages/${name}/package-lock.json`,
  ]);
  expect((await projectsOf({ ...root, ...empty(...members) })).map(({ folder }) => folder)).toEqual([
    ".",
    "packages/apart",
  ]);
});

test.for(["rack.gemspec", "requirements/dev.txt", "test-requirements.txt", "libs.versions.toml"])(
  "a change of %s may change the dependencies",
  (name) => expect(name).toMatch(new RegExp(`^(${DEPENDENCY_FILE.source})$`)),
);
