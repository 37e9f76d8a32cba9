// From a commit's lock files to the commands that install exactly what they lock.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { entriesIn } from "../sandbox/paths.js";

export interface InstallCommands {
  install: string;
  /** Replaces `install` where that would first delete what is there, and leave nothing if it then fails. */
  update?: string;
  /** Installs what the manifest asks for when the lock file is out of date, and updates that. */
  relock?: string;
  /** Gets the program if the runner lacks it. `$tools/bin` is first on the PATH. */
  before?: string;
  /** Prints the folder of the project's Python environment. */
  environment?: string;
  /** What the model should know of this install. */
  advice?: string;
}

export interface LockingManager {
  name: string;
  manifest: string;
  locks: string[];
  /** The lock file holds only checksums, and the versions are in the manifest. */
  checksumsOnly?: boolean;
  /** `pinned` is the version that package.json's `packageManager` asks for. */
  commands(lock: () => Promise<string>, pinned?: string): InstallCommands | Promise<InstallCommands>;
  /** Absent if `install` itself finds out, quickly and offline. */
  isInstalledIn?(folder: string): boolean;
}

/** How each of them refuses a lock file that is behind its manifest. */
export const OUTDATED_LOCK =
  /OUTDATED_LOCKFILE|LOCKFILE_CONFIG_MISMATCH|are in sync|lockfile (needs to be updated|would have been modified|had changes)|changed significantly|--locked was passed|(frozen|deployment) mode/i;

// Not corepack: Node 25 has none, older ones have expired keys, and it ignores the job's npm registry.
const fromNpm = (spec: string) =>
  `npm install --global --prefix "$tools" --loglevel=error --allow-scripts=pnpm,bun ${spec}`;
const unlessFound = (program: string, get: string) => `command -v ${program} > /dev/null || { ${get}; }`;
export const withPnpm = (version: string) => unlessFound("pnpm", fromNpm(`pnpm@${version}`));
const fromPyPi = (name: string) =>
  unlessFound(
    name,
    `python3 -m venv "$tools/${name}"; "$tools/${name}/bin/pip" install --quiet --disable-pip-version-check ${name}; ln -s ../${name}/bin/${name} "$tools/bin"`,
  );
export const holdsAny =
  (...files: string[]) =>
  (folder: string) =>
    files.some((file) => existsSync(join(folder, file)));

/** Test tools are often in an extra. If one fails, the rest is installed and the failure still counts. */
const withExtras = (command: string, extras: string) => `${command} ${extras} || { ${command} --quiet; false; }`;
const UV_SYNC = "uv sync --frozen --inexact --all-packages";
export const POETRY_INSTALL: InstallCommands = {
  install: withExtras("poetry install", "--all-extras"),
  relock: "{ poetry lock --no-update 2> /dev/null || poetry lock; } && poetry install --all-extras",
  before: fromPyPi("poetry"),
  environment: "poetry env info --path",
};
export const COMPOSER = {
  commands: async () => ({ manager: "composer", install: "composer install --no-interaction" }),
  isInstalledIn: holdsAny("vendor/composer/installed.json"),
};

/** The system's gem folder is read-only in the sandbox. Ruby finds gems in the user's too, but not their programs. */
export const WRITABLE_GEMS = `if [ ! -w "$(gem env home)" ]; then
  export GEM_HOME=$(ruby -e 'print Gem.user_dir'); ln -sfn "$GEM_HOME" "$tools/gems"
fi`;

/** By the lock file's format. A newer program would refuse the file, or want to rewrite it. */
const PNPM_FOR: Record<string, string> = { "5": "7", "6": "8", "9": "10" };
const YARN_FOR: Record<string, string> = { "4": "2", "5": "3", "6": "3" };

/** Of two with one manifest, the first counts, unless `packageManager` names the other. */
export const LOCKING_MANAGERS: LockingManager[] = [
  {
    name: "pnpm",
    manifest: "package.json",
    locks: ["pnpm-lock.yaml"],
    async commands(lock, pinned) {
      const version = pinned ?? PNPM_FOR[/^lockfileVersion: \D?(\d+)/m.exec(await lock())?.[1] ?? ""] ?? "latest";
      return {
        install: "pnpm install --frozen-lockfile",
        relock: "pnpm install --no-frozen-lockfile",
        before: withPnpm(version),
      };
    },
    isInstalledIn: holdsAny("node_modules/.modules.yaml"),
  },
  {
    name: "yarn",
    manifest: "package.json",
    locks: ["yarn.lock"],
    async commands(lock, pinned) {
      const format = /^__metadata:\s+version: (\d+)/m.exec(await lock())?.[1];
      if (!format)
        return {
          install: "yarn install --frozen-lockfile",
          relock: "yarn install",
          before: unlessFound("yarn", fromNpm("yarn@1")),
        };
      const berry = fromNpm(`@yarnpkg/cli-dist@${pinned ?? YARN_FOR[format] ?? "4"}`);
      // Hosted runners have yarn 1, which hands over only to a release that the repository holds.
      return {
        install: "yarn install --immutable",
        relock: "yarn install --no-immutable",
        before: `[[ $(yarn --version 2>&1) == [2-9].* ]] || ${berry}`,
      };
    },
    isInstalledIn: holdsAny("node_modules/.yarn-integrity", ".yarn/install-state.gz"),
  },
  {
    name: "bun",
    manifest: "package.json",
    locks: ["bun.lock", "bun.lockb"],
    commands: (_, pinned = "latest") => ({
      install: "bun install --frozen-lockfile",
      relock: "bun install",
      before: unlessFound("bun", fromNpm(`bun@${pinned}`)),
    }),
    isInstalledIn: holdsAny("node_modules"),
  },
  {
    name: "npm",
    manifest: "package.json",
    locks: ["npm-shrinkwrap.json", "package-lock.json"],
    commands: () => ({ install: "npm ci", update: "npm install --no-save", relock: "npm install" }),
    isInstalledIn: holdsAny("node_modules/.package-lock.json"),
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
    commands: () => POETRY_INSTALL,
  },
  {
    name: "go",
    manifest: "go.mod",
    locks: ["go.sum"],
    checksumsOnly: true,
    commands: () => ({ install: "go mod download" }),
    isInstalledIn: holdsAny("vendor/modules.txt"),
  },
  {
    name: "cargo",
    manifest: "Cargo.toml",
    locks: ["Cargo.lock"],
    commands: () => ({
      install: "cargo fetch --locked",
      // By default Cargo would choose versions that the project's `rust-version` cannot build.
      relock: "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback cargo fetch",
    }),
  },
  {
    name: "bundler",
    manifest: "Gemfile",
    locks: ["Gemfile.lock"],
    commands: () => ({ install: "BUNDLE_FROZEN=true bundle install", relock: "bundle install", before: WRITABLE_GEMS }),
  },
  { name: "composer", manifest: "composer.json", locks: ["composer.lock"], ...COMPOSER },
];
