// Most libraries commit no lock file, and Maven and Gradle have none. Their tests need the dependencies all the same.

import { parseJson } from "../lib/format.js";
import { withUnixLineEnds } from "../lib/markdown-parser.js";
import { shellQuote } from "../sandbox/shell.js";
import {
  holdsAny,
  type InstallCommands,
  type LockingManager,
  POETRY_INSTALL,
  WRITABLE_GEMS,
  withPnpm,
} from "./install-commands.js";

/** The files of one folder that name dependencies, by their paths from there. */
export interface FolderFiles {
  names: string[];
  /** Empty if there is no such file. */
  read(name: string): Promise<string>;
}

export interface UnlockedEcosystem extends Pick<LockingManager, "isInstalledIn"> {
  /** The first that a folder has names its project. */
  manifests: string[];
  /** Nothing if there is nothing to install. */
  commands(files: FolderFiles): Promise<(InstallCommands & { manager: string }) | undefined>;
}

/** The usual names of the extras, groups, tox environments and requirements files with a project's test and lint tools. */
const FOR_DEVELOPERS = "test tests testing dev develop lint style flake8 ruff mypy type types typing typecheck".split(
  " ",
);
const NAMED = `(${FOR_DEVELOPERS.join("|")})`;
const REQUIREMENTS = new RegExp(`^(requirements([-_./](${NAMED}|base))?|${NAMED}[-_/]requirements)\\.txt$`);
/** pre-commit needs the network, but these of its hooks are programs on PyPI, under the same version. */
const HOOKED_LINTER =
  /\/(?:mirrors-)?(ruff|black|flake8|isort|mypy)(?:-pre-commit[\w-]*)?(?:\.git)?\s+rev: ["']?(?:\w+ +# frozen: )?v?(\d+\.[\d.]+)/g;

/**
 * The environment lies over the runner's Python, so all that earlier steps installed stays, at its version. pip writes
 * no `pytest` command where it finds pytest there, and the runner's own would not see the environment.
 */
const PYTHON_ENVIRONMENT = String.raw`if [ ! -d "$tools/venv" ]; then
  python3 -m venv --without-pip "$tools/venv"
  python3 -c 'import site
for folder in [site.getusersitepackages(), *site.getsitepackages()]: print(f"import site; site.addsitedir({folder!r})")
' > "$(echo "$tools"/venv/lib/python*/site-packages)/runner.pth"
  printf '#!/bin/sh\nexec python -m pytest "$@"\n' > "$tools/venv/bin/pytest"; chmod +x "$tools/venv/bin/pytest"
fi
export PATH="$tools/venv/bin:$PATH" PIP_DISABLE_PIP_VERSION_CHECK=1
python -c 'import pip' 2> /dev/null || python -m ensurepip`;

/** The lines of a table in TOML or INI. */
const sectionOf = (text: string, name: string) =>
  withUnixLineEnds(text)
    .split(/^(?=\[)/m)
    .find((section) => section.startsWith(`[${name}]`)) ?? "";

/** The entries of one of tox's lists that hold for every Python, in the environments for tests and linters. */
function toxList(toxIni: string, key: string): string[] {
  const list = new RegExp(String.raw`^${key} *=(.*(?:\n[ \t].*)*)`, "m");
  return ["testenv", ...FOR_DEVELOPERS.map((name) => `testenv:${name}`)]
    .flatMap((name) => list.exec(sectionOf(toxIni, name))?.[1]?.split("\n") ?? [])
    .flatMap((line) => /^\s*(\w[\w .,*<>=!~[\]-]*?)\s*(#.*)?$/.exec(line)?.[1] ?? []);
}

async function pythonCommands({ names, read }: FolderFiles) {
  const [pyproject, toxIni] = await Promise.all([read("pyproject.toml"), read("tox.ini")]);
  if (sectionOf(pyproject, "tool.poetry.dependencies")) return { manager: "poetry", ...POETRY_INSTALL };

  const pip = (...args: string[]) => `python -m pip install --quiet ${args.map(shellQuote).join(" ")}`;
  const isPackage = names.includes("setup.py") || /^\[(project|build-system)\]/m.test(pyproject);
  // pip only warns of an extra that does not exist, but fails on such a group.
  const extras = [...new Set([...FOR_DEVELOPERS, ...toxList(toxIni, "extras")])];
  const groups = FOR_DEVELOPERS.filter((name) =>
    new RegExp(`^${name} *=`, "m").test(sectionOf(pyproject, "dependency-groups")),
  );
  const installs = [
    // One at a time, as a file with hashes cannot be installed together with anything else.
    ...names.filter((name) => REQUIREMENTS.test(name)).map((name) => pip("-r", name)),
    ...(isPackage ? [`${pip("-e", `.[${extras}]`)} || { ${pip("-e", ".")}; false; }`] : []),
    ...(groups.length > 0 ? [`${pip("pip>=25.1")} && ${pip(...groups.map((name) => `--group=${name}`))}`] : []),
  ];
  if (installs.length === 0) return undefined;
  installs.push(pip("pytest", ...new Set(toxList(toxIni, "deps"))));
  const hooked = [...(await read(".pre-commit-config.yaml")).matchAll(HOOKED_LINTER)];
  if (hooked.length > 0) installs.push(pip(...hooked.map(([, name, version]) => `${name}==${version}`)));
  return {
    manager: "pip",
    before: PYTHON_ENVIRONMENT,
    install: `${installs.map((install) => `${install} || failed=1\n`).join("")}[ -z "$failed" ]`,
    environment: 'echo "$tools/venv"',
  };
}

async function nodeCommands({ names, read }: FolderFiles) {
  const text = await read("package.json");
  const { dependencies, devDependencies, workspaces, packageManager } = Object(parseJson(text.trim()));
  const [, pnpm] = /^pnpm@(\d[\w.-]*)/.exec(packageManager) ?? [];
  if (pnpm || names.includes("pnpm-workspace.yaml"))
    return { manager: "pnpm", install: "pnpm install --no-lockfile", before: withPnpm(pnpm ?? "latest") };
  const needsAny = workspaces || Object.keys({ ...dependencies, ...devDependencies }).length > 0;
  return needsAny ? { manager: "npm", install: "npm install --no-package-lock" } : undefined;
}

/** Maven and Gradle fetch what a build needs only as it runs. A large one is cut short, and keeps what it has fetched. */
const build = (wrapper: string, program: string, args: string) =>
  `program=${program}; [ ! -x ${wrapper} ] || program=./${wrapper}\nbuild() { timeout 300 $program ${args} "$@"; }\n`;

/** Surefire fetches the runner for JUnit or TestNG only once a class matches, so all do, and none of their methods. */
const NO_TESTS = "'-Dtest=*Test*#none' -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -DskipITs";
/** `verify` fetches the most, but may fail for want of coverage or of a signing key. 124 is the time limit. */
const MAVEN = `${build("mvnw", "mvn", `--batch-mode --quiet --fail-at-end -Dgpg.skip ${NO_TESTS}`)}build verify || { [ $? != 124 ] && build test; }`;
const GRADLE = `${build("gradlew", "gradle", "--no-daemon --quiet --continue -Dorg.gradle.configuration-cache=false")}build --init-script "$INIT" inferResolve testClasses`;
const RESOLVE_FOR_TESTS = `allprojects { tasks.register("inferResolve") { doLast {
  project.configurations.findAll { it.canBeResolved && it.name =~ /(?i)test.*classpath|jacoco/ }*.resolve()
} } }`;

const always = (manager: string, install: string, before?: string) => async () => ({ manager, install, before });

export const UNLOCKED_ECOSYSTEMS: UnlockedEcosystem[] = [
  { manifests: ["package.json"], commands: nodeCommands, isInstalledIn: holdsAny("node_modules") },
  { manifests: ["pyproject.toml", "setup.py", "requirements.txt"], commands: pythonCommands },
  { manifests: ["Cargo.toml"], commands: always("cargo", "cargo fetch") },
  { manifests: ["Gemfile"], commands: always("bundler", "bundle install", WRITABLE_GEMS) },
  {
    manifests: ["composer.json"],
    commands: always("composer", "composer install --no-interaction"),
    isInstalledIn: holdsAny("vendor/composer/installed.json"),
  },
  {
    manifests: ["pom.xml"],
    commands: always("maven", MAVEN),
  },
  {
    manifests: ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"],
    commands: always(
      "gradle",
      GRADLE,
      `export INIT="$tools/resolve.gradle"; echo ${shellQuote(RESOLVE_FOR_TESTS)} > "$INIT"`,
    ),
  },
];
