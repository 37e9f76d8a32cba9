import { readdirSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import type { Env, Job } from "../config/job.js";
import { PROVIDERS } from "../config/providers.js";
import { log } from "../lib/log.js";
import { isKnownSecret } from "../lib/redact.js";
import { isSecretName, setsSecret } from "../lib/secret-shapes.js";
import { anyVariableOf, CERTIFICATES, pathsNamedBy, TOOLCHAIN_FOLDER } from "./toolchains.js";

/** Variables that lead to a login, though their names do not say so. */
const LOGIN_PLACE =
  /^(KUBECONFIG|KUBE_CONFIG_PATHS?|(DOCKER|CLOUDSDK|HELM_REGISTRY)_CONFIG|(AZURE|GH)_CONFIG_DIR|AWS_CONFIG_FILE|TF_CLI_CONFIG_FILE|DOCKER_CERT_PATH|GNUPGHOME|NETRC|(DOCKER|CONTAINER|BUILDKIT)_HOST|PGPASSFILE|GIT_CONFIG_GLOBAL)$/;

/** Files, folders and sockets that are nothing but a login. Most of these paths do not exist. */
export function loginPaths(env: Env, home: string, workspace: string): string[] {
  const named = Object.entries(env)
    .filter(([name]) => !name.startsWith("INPUT_") && (LOGIN_PLACE.test(name) || isSecretName(name)))
    .flatMap(([name, value]) => {
      const paths = value.replace(/^unix:\/\//, "").split(":");
      // A short password may happen to be the name of a folder in the checkout.
      const isPath = LOGIN_PLACE.test(name) || /(FILE|PATH|CREDENTIALS)$/.test(name);
      return paths.filter((path) => isAbsolute(path) || (isPath && path));
    });
  const cargo = env.CARGO_HOME || join(home, ".cargo");
  return [
    ...named,
    ...readdirSync(workspace).filter((name) => /^(gha-creds-.*\.json|\.netrc|\.git-credentials|\.pypirc)$/.test(name)),
    ...["credentials", "credentials.toml"].map((name) => join(cargo, name)),
    ...[".m2/settings-security.xml", ".gem/credentials", ".local/share/gem/credentials", ".ivy2/.credentials"].map(
      (name) => join(home, name),
    ),
    // Past builds' environments end up in these.
    join(env.GRADLE_USER_HOME || join(home, ".gradle"), "daemon"),
    join(home, ".npm/_logs"),
  ].map((path) => resolve(workspace, path));
}

/** Settings that installs need, such as a mirror's address, and that may hold a login as well. */
export function settingsFiles(env: Env, home: string, workspace: string): string[] {
  const config = env.XDG_CONFIG_HOME || join(home, ".config");
  const cargo = env.CARGO_HOME || join(home, ".cargo");
  return [
    ...[".npmrc", ".yarnrc", ".yarnrc.yml", ".pip/pip.conf", ".condarc", ".m2/settings.xml"].map((name) =>
      join(home, name),
    ),
    ...["pip/pip.conf", "uv/uv.toml", "go/env", "pnpm/rc"].map((name) => join(config, name)),
    ...["config", "config.toml"].map((name) => join(cargo, name)),
    join(env.GRADLE_USER_HOME || join(home, ".gradle"), "gradle.properties"),
    ...pathsNamedBy(env, /^(NPM_CONFIG_(USER|GLOBAL)CONFIG|(PIP|UV)_CONFIG_FILE|GOENV)$/i),
    join(workspace, ".npmrc"),
    "/etc/gitconfig",
    "/etc/pip.conf",
  ];
}

/** The runner's, the action's, the providers' and git's own. Not even `pass-env` hands these over. */
const NEVER = anyVariableOf(
  "(INPUT|STATE|ACTIONS|INFER|OTEL)_.*|GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY|ARTIFACTS.*)",
  `(${Object.keys(PROVIDERS).join("|")})_API_KEY`,
  "GIT_(CONFIG.*|DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|NAMESPACE|(SHALLOW|GRAFT)_FILE|.*OBJECT_DIRECTOR(Y|IES))",
);

/** Not secret, but they describe another process, or point at something that the sandbox hides. */
const POINTLESS = anyVariableOf(
  "_|PWD|OLDPWD|SHLVL|GITHUB_(EVENT|ACTION)_PATH|XDG_RUNTIME_DIR|DBUS_.*|SUDO_.*|SSH_(AGENT_PID|ASKPASS)",
  "GIT_(ASKPASS|SSH.*|(AUTHOR|COMMITTER)_.*)|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|MEMORY_PRESSURE_.*",
);

/** Their values may look random, as ids, hashes and store paths do. */
const KNOWN = anyVariableOf(
  "PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_[A-Z]+|CI|TMPDIR|TMP|TEMP|XDG_[A-Z]+_(HOME|DIRS)|Image(OS|Version)",
  "(LD_LIBRARY|PKG_CONFIG|PYTHON|CLASS)_?PATH|GO(PRIVATE|NOSUMDB|NOPROXY|SUMDB)|NO_PROXY",
  "GITHUB_(ACTIONS?|ACTION_(REF|REPOSITORY)|(TRIGGERING_)?ACTOR(_ID)?|(API|GRAPHQL|SERVER)_URL|(BASE|HEAD)_REF|JOB)",
  "GITHUB_(EVENT_NAME|REF(_[A-Z]+)?|REPOSITORY(_OWNER)?(_ID)?|RETENTION_DAYS|RUN_[A-Z]+|SHA|WORKFLOW(_REF|_SHA)?|WORKSPACE)",
  "RUNNER_(OS|ARCH|NAME|ENVIRONMENT|DEBUG|TEMP|WORKSPACE|TRACKING_ID)",
);

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/;
const URL_AUTHORITY = /:\/\/(\S*)@([^\s/?#,;"']*)/g;
const CAMEL_CASE = /^[a-z]*([A-Z][a-z]+)+$/;
const LONGEST_ORDINARY = 4096;

/** The password of a test database in a service container opens nothing outside this job. */
function hasRemoteLogin(value: string): boolean {
  return value.split(/(?=:\/\/)/).some((url) =>
    [...url.matchAll(URL_AUTHORITY)].some(([, login = "", server = ""]) => {
      const isPath = /^[^:/]*(:\d+)?\//.test(login);
      return !isPath && login !== "git" && !LOOPBACK.test(server);
    }),
  );
}

/** Keys switch between digits, capitals and small letters far more often than words, versions and paths do. */
function looksRandom(value: string): boolean {
  if (/[\da-f]{32}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i.test(value)) return !value.startsWith("/");
  return (value.match(/[A-Za-z\d+/_-]{16,}/g) ?? []).some((run) => {
    const words = run.match(/[A-Za-z\d]+/g) ?? [];
    const pieces = words.flatMap((word) =>
      CAMEL_CASE.test(word) ? word : (word.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g) ?? []),
    );
    return pieces.length - words.length >= Math.max(4, run.length / 5) || /[a-z]{28}|[A-Z]{28}/.test(run);
  });
}

function isOrdinary(name: string, value: string): boolean {
  if (isKnownSecret(value) || hasRemoteLogin(value)) return false;
  if (KNOWN.test(name) || TOOLCHAIN_FOLDER.test(name) || CERTIFICATES.test(name)) return true;
  if (isSecretName(name) || LOGIN_PLACE.test(name) || /^(GITHUB|RUNNER)_/.test(name)) return false;
  if (value.length > LONGEST_ORDINARY || value.includes("\n")) return false;
  const isCommit = /(SHA|COMMIT|REVISION)$/.test(name) && /^[\da-f]{40}$/.test(value);
  const settings = value.replace(/(?<=:\/\/)[^\s/]*/g, "");
  return isCommit || (!setsSecret(settings) && !/\b(Bearer|Basic) \S{8}/.test(value) && !looksRandom(value));
}

/** The variables that the agent gets, and the names of the job's that it would get through `pass-env`. */
export function agentEnvironment(job: Job, passEnv: string[]): { env: Env; withheld: string[] } {
  const passed: [string, string][] = [];
  const withheld: string[] = [];
  for (const [name, value] of Object.entries(job.env)) {
    if (NEVER.test(name)) {
      if (passEnv.includes(name))
        log.warning(`\`pass-env\` names ${name}, which the agent never gets. Use another name.`);
    } else if (passEnv.includes(name)) passed.push([name, value]);
    else if (POINTLESS.test(name)) continue;
    else if (isOrdinary(name, value)) passed.push([name, value]);
    else withheld.push(name);
  }
  return { env: Object.fromEntries(passed), withheld: withheld.sort() };
}
