// What a Python project without a lock file needs for its tests and linters. It may say so in half a dozen places.

import { workflowsAmong } from "../github/workflows.js";
import { withUnixLineEnds } from "../lib/markdown-parser.js";
import { shellQuote } from "../sandbox/shell.js";
import { POETRY_INSTALL } from "./install-commands.js";
import type { FolderFiles } from "./unlocked-installs.js";

/** The usual names of the extras, groups, tox environments and requirements files with a project's test and lint tools. */
const FOR_DEVELOPERS = [
  "test",
  "tests",
  "testing",
  "dev",
  "develop",
  "lint",
  "style",
  "flake8",
  "ruff",
  "mypy",
  "type",
  "types",
  "typing",
  "typecheck",
];
const NAMED = `(${FOR_DEVELOPERS.join("|")})`;
const REQUIREMENTS = new RegExp(`^(requirements([-_./](${NAMED}|base))?|${NAMED}[-_./]requirements)\\.txt$`);
/** CI often installs these by name, and no file of the project lists them. */
const INSTALLED_BY_CI =
  /(?<=\s)(?:coverage|flake8|pycodestyle|pyflakes|pylint|ruff|black|isort|mypy|pytest-cov)(?=\s|$)/g;

async function toolsOfCi({ names, read }: FolderFiles): Promise<string[]> {
  const workflows = await Promise.all(workflowsAmong(names).map(read));
  const installs = workflows.join("\n").match(/\bpip3? install .*/g) ?? [];
  return installs.join("\n").match(INSTALLED_BY_CI) ?? [];
}

/** pre-commit needs the network, but these of its hooks are programs on PyPI, under the same version. */
const LINTERS = ["ruff", "black", "flake8", "isort", "mypy"];
const HOOKED_LINTER = new RegExp(String.raw`/(?:mirrors-)?(${LINTERS.join("|")})(?:-pre-commit[\w-]*)?(?:\.git)?$`);

/**
 * The environment lies over the runner's Python, so all that earlier steps installed stays, at its version. Not while
 * pip builds a package, which needs its own setuptools. It gets no `pip` or `pytest` command where it finds those below,
 * and the runner's own would not see the environment.
 */
const PYTHON_ENVIRONMENT = String.raw`if [ ! -d "$tools/venv" ]; then
  python3 -m venv --without-pip "$tools/venv"
  python3 -c 'import site
for folder in [site.getusersitepackages(), *site.getsitepackages()]:
    print("import os, site; %r in os.getenv(%r, str()) or site.addsitedir(%r)" % ("pip-build-env", "PYTHONPATH", folder))
' > "$(echo "$tools"/venv/lib/python*/site-packages)/runner.pth"
  for name in pip pip3 pytest; do
    printf '#!/bin/sh\nexec python -m %s "$@"\n' "$(echo $name | tr -d 3)" > "$tools/venv/bin/$name"; chmod +x "$tools/venv/bin/$name"
  done
fi
export PATH="$tools/venv/bin:$PATH" WHEELS="$tools/wheels" PIP_DISABLE_PIP_VERSION_CHECK=1; mkdir -p "$WHEELS"
python -c 'import pip' 2> /dev/null || python -m ensurepip`;

/**
 * Each build installs its backend anew, so the agent needs the wheels: those that the project names, those that the
 * backend then asks for, and for `pip wheel` the project's dependencies. With -S the backend sees only its own packages.
 */
const KEEP_WHEELS = `import os, subprocess, sys, tempfile
try: import tomllib
except ImportError: from pip._vendor import tomli as tomllib
def python(*args): subprocess.run([sys.executable, *args])
def pip(*args): python("-m", "pip", "--quiet", *args)
wheels, scratch = sys.argv[1], tempfile.mkdtemp()
system = tomllib.load(open("pyproject.toml", "rb")).get("build-system", {}) if os.path.exists("pyproject.toml") else {}
requires = system.get("requires", []) + ([] if "build-backend" in system else ["setuptools", "wheel"])
if requires:
    pip("wheel", "-w", wheels, *requires)
    pip("install", "--no-index", "-f", wheels, "--target", scratch, *requires)
module, _, member = system.get("build-backend", "setuptools.build_meta:__legacy__").partition(":")
for kind in "sdist", "wheel", "editable":
    python("-S", "-c", f"""import sys; sys.path[:1] = {[*system.get("backend-path", []), scratch]}; import {module}
print(*getattr({module}{member and "." + member}, "get_requires_for_build_{kind}", list)(), sep=chr(10), file=open({scratch + "/asked"!r}, "a"))""")
pip("wheel", "-w", wheels, "-r", scratch + "/asked")
pip("download", "-d", wheels, ".")`;

/** The tests run without it, so its failure is none of set-up's, and must not crowd out the cause of one. */
const optional = (command: string) => `timeout 60 ${command} 2>&1 | grep ^ERROR | tail -n 1 || true`;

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

interface HookRepository {
  repo: string;
  rev?: string;
  hooks: { additional_dependencies?: string[] }[];
}

/** The linters that pre-commit pins and `lock` lacks, with their plugins and stubs. */
async function hookedLinters(text: string, lock: string): Promise<string[]> {
  if (!text) return [];
  // `pre-commit autoupdate --freeze` moves the version into a comment.
  const unfrozen = text.replace(/(?<=rev: ).*# frozen: /g, "");
  const repos: HookRepository[] = (await import("yaml")).parse(unfrozen, {
    schema: "failsafe",
    logLevel: "error",
  }).repos;
  return repos.flatMap(({ repo, rev, hooks }) => {
    const [, name] = HOOKED_LINTER.exec(repo) ?? [];
    const [version] = /(?<=^v?)\d+\.[\d.]+$/.exec(rev ?? "") ?? [];
    const added = hooks.flatMap((hook) => hook.additional_dependencies ?? []);
    return name && version && !lock.includes(`\nname = "${name}"`) ? [`${name}==${version}`, ...added.map(String)] : [];
  });
}

/** A file that pre-commit itself could not read names no linter. */
const lintersOfHooks = async (read: FolderFiles["read"], lock = "") =>
  hookedLinters(await read(".pre-commit-config.yaml"), lock).catch(() => []);

/** Those linters for a project with a lock file. They stay out of its environment, which must be as it is locked. */
export async function linterInstall(read: FolderFiles["read"], lock: string): Promise<string | undefined> {
  const linters = await lintersOfHooks(read, lock);
  if (linters.length === 0) return undefined;
  const pip = `"$tools/hooked/bin/pip" install --quiet --disable-pip-version-check ${linters.map(shellQuote).join(" ")}`;
  return `mkdir -p "$tools/linters"; [ -d "$tools/hooked" ] || { python3 -m venv "$tools/hooked" && ${optional(pip)}; } || true
for name in ${LINTERS.join(" ")}; do [ ! -x "$tools/hooked/bin/$name" ] || ln -sf "../hooked/bin/$name" "$tools/linters"; done`;
}

/** The `pip install` commands for a folder, each of which may fail by itself. */
async function pipInstalls({ names, read }: FolderFiles, isPackage: boolean): Promise<string[]> {
  const [pyproject, toxIni] = await Promise.all([read("pyproject.toml"), read("tox.ini")]);
  const pip = (...args: string[]) => `python -m pip install --quiet ${args.map(shellQuote).join(" ")}`;
  const namedIn = (table: string) =>
    FOR_DEVELOPERS.filter((name) => new RegExp(`^${name} *=`, "m").test(sectionOf(pyproject, table)));

  // Only setup.py knows its extras. pip goes on after one that does not exist, and a second `--quiet` drops its warning.
  const hasSetup = names.some((name) => /^setup\.(py|cfg)$/.test(name));
  const extras = new Set([
    ...(hasSetup ? FOR_DEVELOPERS : namedIn("project.optional-dependencies")),
    ...toxList(toxIni, "extras"),
  ]);
  const project =
    extras.size > 0 ? `${pip("--quiet", "-e", `.[${[...extras]}]`)} || { ${pip("-e", ".")}; false; }` : pip("-e", ".");
  const groups = namedIn("dependency-groups").map((name) => `--group=${name}`);

  const own = [
    // One at a time, as a file with hashes cannot be installed together with anything else.
    ...names.filter((name) => REQUIREMENTS.test(name)).map((name) => pip("-r", name)),
    ...(isPackage ? [project] : []),
    ...(groups.length > 0 ? [`${pip("pip>=25.1")} && ${pip(...groups)}`] : []),
  ];
  if (own.length === 0) return [];

  const ofTox = toxList(toxIni, "deps").filter((name) => !/^(pre-commit|prek)\b/.test(name));
  const tools = new Set([
    "pytest",
    ...ofTox,
    ...(await toolsOfCi({ names, read })),
    ...(sectionOf(toxIni, "flake8") ? ["flake8"] : []),
  ]);
  const linters = await lintersOfHooks(read);
  return [
    // First, so that the project's own versions of what it needs win.
    ...(isPackage ? [optional(pip("build"))] : []),
    ...own,
    pip(...tools),
    ...(linters.length > 0 ? [pip(...linters)] : []),
    ...(isPackage ? [optional('python -c "$KEEP_WHEELS" "$WHEELS"')] : []),
  ];
}

export const RUN_DIRECTLY = "Run Python's tools directly, not through tox or pre-commit.";

export async function pythonCommands(files: FolderFiles) {
  const pyproject = await files.read("pyproject.toml");
  if (sectionOf(pyproject, "tool.poetry.dependencies")) return { manager: "poetry", ...POETRY_INSTALL };
  const isPackage = files.names.includes("setup.py") || /^\[(project|build-system)\]/m.test(pyproject);
  const installs = await pipInstalls(files, isPackage);
  if (installs.length === 0) return undefined;
  return {
    manager: "pip",
    before: `${PYTHON_ENVIRONMENT}\nexport KEEP_WHEELS=${shellQuote(KEEP_WHEELS)}`,
    advice: `${RUN_DIRECTLY}${isPackage ? " Set-up also fetches what `python -m build` needs." : ""}`,
    install: `${installs.map((install) => `${install} || failed=1\n`).join("")}[ -z "$failed" ]`,
    environment: 'echo "$tools/venv"',
  };
}
