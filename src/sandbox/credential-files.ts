import { readdirSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import type { Env } from "../config/job.js";
import { isSecretName } from "../lib/secret-shapes.js";
import { pathsNamedBy } from "./toolchains.js";

/** Variables that lead to a login, though their names do not say so. */
export const LOGIN_PLACE =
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
