// From a commit's lock files to the commands that install exactly what they lock.

import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { entriesIn } from "../sandbox/paths.js";

interface Commands {
  install: string;
  /** Replaces `install` where that would first delete what is there, and leave nothing if it then fails. */
  update?: string;
  /** Gets the program if the runner lacks it. `$tools/bin` is first on the PATH. */
  before?: string;
  /** Prints the folder of the project's Python environment. */
  environment?: string;
}

interface Manager {
  name: string;
  manifest: string;
  locks: string[];
  /** `pinned` is the version that package.json's `packageManager` asks for. */
  commands(lock: () => Promise<string>, pinned?: string): Commands | Promise<Commands>;
  /** Absent if `install` itself finds out, quickly and offline. */
  isInstalledIn?(folder: string): boolean;
}

export interface Project extends Commands, Pick<Manager, "isInstalledIn"> {
  /** The lock file's path. */
  name: string;
  folder: string;
  manager: string;
}

// Not corepack: Node 25 has none, older ones have expired keys, and it ignores the job's npm registry.
const fromNpm = (spec: string) =>
  `npm install --global --prefix "$tools" --loglevel=error --allow-scripts=pnpm,bun ${spec}`;
const unlessFound = (program: string, get: string) => `command -v ${program} > /dev/null || { ${get}; }`;
const fromPyPi = (name: string) =>
  unlessFound(
    name,
    `python3 -m venv "$tools/${name}"; "$tools/${name}/bin/pip" install --quiet ${name}; ln -s ../${name}/bin/${name} "$tools/bin"`,
  );
const holds =
  (...files: string[]) =>
  (folder: string) =>
    files.some((file) => existsSync(join(folder, file)));

/** Test tools are often in an extra. If one fails, the rest is installed and the failure still counts. */
const withExtras = (command: string, extras: string) => `${command} ${extras} || { ${command} --quiet; false; }`;
const UV_SYNC = "uv sync --frozen --inexact --all-packages";

/** By the lock file's format. A newer program would refuse the file, or want to rewrite it. */
const PNPM_FOR: Record<string, string> = { "5": "7", "6": "8", "9": "10" };
const YARN_FOR: Record<string, string> = { "4": "2", "5": "3", "6": "3" };

/** Of two with one manifest, the first counts, unless `packageManager` names the other. */
const MANAGERS: Manager[] = [
  {
    name: "pnpm",
    manifest: "package.json",
    locks: ["pnpm-lock.yaml"],
    async commands(lock, pinned) {
      const version = pinned ?? PNPM_FOR[/^lockfileVersion: \D?(\d+)/m.exec(await lock())?.[1] ?? ""] ?? "latest";
      return { install: "pnpm install --frozen-lockfile", before: unlessFound("pnpm", fromNpm(`pnpm@${version}`)) };
    },
    isInstalledIn: holds("node_modules/.modules.yaml"),
  },
  {
    name: "yarn",
    manifest: "package.json",
    locks: ["yarn.lock"],
    async commands(lock, pinned) {
      const format = /^__metadata:\s+version: (\d+)/m.exec(await lock())?.[1];
      if (!format) return { install: "yarn install --frozen-lockfile", before: unlessFound("yarn", fromNpm("yarn@1")) };
      const berry = fromNpm(`@yarnpkg/cli-dist@${pinned ?? YARN_FOR[format] ?? "4"}`);
      // Hosted runners have yarn 1, which hands over only to a release that the repository holds.
      return { install: "yarn install --immutable", before: `[[ $(yarn --version 2>&1) == [2-9].* ]] || ${berry}` };
    },
    isInstalledIn: holds("node_modules/.yarn-integrity", ".yarn/install-state.gz"),
  },
  {
    name: "bun",
    manifest: "package.json",
    locks: ["bun.lock", "bun.lockb"],
    commands: (_, pinned = "latest") => ({
      install: "bun install --frozen-lockfile",
      before: unlessFound("bun", fromNpm(`bun@${pinned}`)),
    }),
    isInstalledIn: holds("node_modules"),
  },
  {
    name: "npm",
    manifest: "package.json",
    locks: ["npm-shrinkwrap.json", "package-lock.json"],
    commands: () => ({ install: "npm ci", update: "npm install --no-save" }),
    isInstalledIn: holds("node_modules/.package-lock.json"),
  },
  {
    name: "uv",
    manifest: "pyproject.toml",
    locks: ["uv.lock"],
    commands: async (lock) => ({
      // Extras that exclude each other cannot all be installed.
      install: /^conflicts = /m.test(await lock()) ? UV_SYNC : withExtras(UV_SYNC, "--all-extras --all-groups"),
      before: fromPyPi("uv"),
      environment: `realpath "\${UV_PROJECT_ENVIRONMENT:-.venv}"`,
    }),
    // A set-up action may have made an empty environment.
    isInstalledIn: (folder) =>
      entriesIn(join(folder, ".venv/lib"))
        .flatMap(({ name }) => entriesIn(join(folder, ".venv/lib", name, "site-packages")))
        .some(({ name }) => /^(?!pip-|setuptools-|wheel-).*\.dist-info$/.test(name)),
  },
  {
    name: "poetry",
    manifest: "pyproject.toml",
    locks: ["poetry.lock"],
    commands: () => ({
      install: withExtras("poetry install", "--all-extras"),
      before: fromPyPi("poetry"),
      environment: "poetry env info --path",
    }),
  },
  {
    name: "go",
    manifest: "go.mod",
    locks: ["go.sum"],
    commands: () => ({ install: "go mod download" }),
    isInstalledIn: holds("vendor/modules.txt"),
  },
  {
    name: "cargo",
    manifest: "Cargo.toml",
    locks: ["Cargo.lock"],
    commands: () => ({ install: "cargo fetch --locked" }),
  },
  {
    name: "bundler",
    manifest: "Gemfile",
    locks: ["Gemfile.lock"],
    commands: () => ({
      install: "BUNDLE_FROZEN=true bundle install",
      // The system's gem folder is read-only in the sandbox.
      before: `bundle check > /dev/null || [ -w "$(gem env home)" ] || bundle config set --global path "$tools/gems"`,
    }),
  },
  {
    name: "composer",
    manifest: "composer.json",
    locks: ["composer.lock"],
    commands: () => ({ install: "composer install --no-interaction" }),
    isInstalledIn: holds("vendor/composer/installed.json"),
  },
];

/** The names of the files that say what a project depends on. */
export const DEPENDENCY_FILE = new RegExp(
  [
    ...new Set(
      MANAGERS.flatMap(({ manifest, locks }) => [manifest, ...locks].map((name) => name.replaceAll(".", "\\."))),
    ),
    String.raw`requirements[\w.-]*\.txt|setup\.(?:py|cfg)|Pipfile\.lock|pom\.xml|build\.gradle(?:\.kts)?|[\w.-]+\.csproj`,
  ].join("|"),
);

/** A lock file in such a folder belongs to something that the project's own tests do not need installed. */
const NOT_THE_PROJECT =
  /^(\..+|node_modules|vendor|third[_-]?party|_*(fixtures?|tests?)_*|testdata|(example|sample|demo|template|benchmark|doc)s?)$/i;
const DEEPEST = 3;

const foldersOf = (path: string) => path.split("/").slice(0, -1);

/** The projects among a commit's files, those nearest the root first. */
export async function findProjects(paths: string[], read: (path: string) => Promise<string>): Promise<Project[]> {
  const files = new Set(paths);
  const manifests = paths
    .filter((path) => foldersOf(path).length <= DEEPEST && !foldersOf(path).some((name) => NOT_THE_PROJECT.test(name)))
    .sort((a, b) => foldersOf(a).length - foldersOf(b).length);
  const projects: Project[] = [];
  for (const manifest of manifests) {
    const folder = posix.dirname(manifest);
    const candidates = MANAGERS.filter((manager) => manager.manifest === posix.basename(manifest))
      .flatMap((manager) => manager.locks.map((lock) => ({ manager, lockFile: posix.join(folder, lock) })))
      .filter(({ lockFile }) => files.has(lockFile));
    if (!candidates[0]) continue;
    const text = manifest.endsWith("package.json") ? await read(manifest) : "";
    const [, wanted, version] = /"packageManager"\s*:\s*"(\w+)@(\d[\w.-]*)/.exec(text) ?? [];
    const { manager, lockFile } = candidates.find(({ manager }) => manager.name === wanted) ?? candidates[0];
    const { name, isInstalledIn } = manager;
    const commands = await manager.commands(() => read(lockFile), name === wanted ? version : undefined);
    projects.push({ name: lockFile, folder, manager: name, isInstalledIn, ...commands });
  }
  return projects;
}
