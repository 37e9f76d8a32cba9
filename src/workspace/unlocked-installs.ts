// Most libraries commit no lock file, and Maven and Gradle have none. Their tests need the dependencies all the same.

import { parseJson } from "../lib/format.js";
import { shellQuote } from "../sandbox/shell.js";
import {
  COMPOSER,
  holdsAny,
  type InstallCommands,
  type LockingManager,
  WRITABLE_GEMS,
  withPnpm,
} from "./install-commands.js";
import { pythonCommands } from "./python-install.js";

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
const MAVEN = `${build("mvnw", "mvn", `--batch-mode --quiet --fail-at-end -Dgpg.skip ${NO_TESTS}`)}build verify > /dev/null || { [ $? != 124 ] && build test; }`;
const GRADLE = `${build("gradlew", "gradle", "--no-daemon --quiet --continue -Dorg.gradle.configuration-cache=false")}build --init-script "$INIT" inferResolve testClasses`;
const RESOLVE_FOR_TESTS = `allprojects { tasks.register("inferResolve") { doLast {
  project.configurations.findAll { it.canBeResolved && it.name =~ /(?i)test.*classpath|jacoco/ }*.resolve()
} } }`;

/** A project that has both builds seldom keeps both working, and one is enough to test with. */
const javaCommands = async ({ names }: FolderFiles) =>
  names.includes("pom.xml")
    ? { manager: "maven", install: MAVEN }
    : {
        manager: "gradle",
        install: GRADLE,
        before: `export INIT="$tools/resolve.gradle"; echo ${shellQuote(RESOLVE_FOR_TESTS)} > "$INIT"`,
      };

const always = (manager: string, install: string, before?: string) => async () => ({ manager, install, before });

export const UNLOCKED_ECOSYSTEMS: UnlockedEcosystem[] = [
  { manifests: ["package.json"], commands: nodeCommands, isInstalledIn: holdsAny("node_modules") },
  { manifests: ["pyproject.toml", "setup.py", "requirements.txt"], commands: pythonCommands },
  { manifests: ["Cargo.toml"], commands: always("cargo", "cargo fetch") },
  { manifests: ["Gemfile"], commands: always("bundler", "bundle install", WRITABLE_GEMS) },
  { manifests: ["composer.json"], ...COMPOSER },
  {
    manifests: ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"],
    commands: javaCommands,
  },
];
