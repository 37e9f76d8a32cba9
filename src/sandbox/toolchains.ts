import { basename, dirname, isAbsolute, join } from "node:path";
import type { Env } from "../config/job.js";
import { entriesIn, entryAt } from "./paths.js";

const under = (folder: string, names: string) => names.split(" ").map((name) => join(folder, name));

/** Named one by one: `.cache`, `.config` and `.local` also hold other programs' logins. */
const IN_HOME = [
  ".npm .nvm .volta .fnm .yarn .bun .deno .pnpm-store .node-gyp .pyenv .virtualenvs go sdk .cargo .rustup",
  ".m2 .gradle .ivy2 .sdkman .jdks .rbenv .rvm .gem .asdf .nuget/packages .dotnet/tools .conda/envs .conda/pkgs",
  ".local/bin .local/lib .local/pipx",
].join(" ");
const IN_CACHE = [
  "node node-gyp yarn pnpm deno typescript ms-playwright Cypress puppeteer pip pipenv pypoetry uv pre-commit",
  "go-build golangci-lint sccache ccache coursier composer bazelisk mise",
].join(" ");
const IN_DATA = "pnpm fnm uv/python uv/tools pipx pypoetry virtualenvs mise gem";

export const anyVariableOf = (...patterns: string[]) => new RegExp(`^(${patterns.join("|")})$`, "i");

/** Variables that name a toolchain's folder or cache. */
export const TOOLCHAIN_FOLDER = anyVariableOf(
  "RUNNER_TOOL_CACHE|AGENT_TOOLSDIRECTORY|NVM_DIR|(VOLTA|PNPM|COREPACK)_HOME|BUN_INSTALL|DENO_DIR|NODE_PATH",
  "NPM_CONFIG_(CACHE|PREFIX|STORE_DIR)|YARN_(CACHE|GLOBAL)_FOLDER|PLAYWRIGHT_BROWSERS_PATH|CYPRESS_CACHE_FOLDER",
  "PYENV_ROOT|VIRTUAL_ENV|CONDA(_PREFIX)?|(PIP|UV|POETRY)_CACHE_DIR|UV_(PYTHON_INSTALL|TOOL)_DIR|(PIPX|POETRY)_HOME",
  "GO(ROOT|PATH|CACHE|MODCACHE|BIN)|(CARGO|RUSTUP)_HOME|CARGO_TARGET_DIR|S?CCACHE_DIR",
  "(JAVA|GRAALVM|MAVEN|M2|GRADLE|GRADLE_USER|GEM)_HOME|SDKMAN_DIR|DOTNET_ROOT|NUGET_PACKAGES",
);

/** Variables that name trusted certificates. */
export const CERTIFICATES =
  /^(NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL|AWS)_CA_BUNDLE|(GIT_SSL|CARGO_HTTP)_CAINFO|PIP_CERT|NPM_CONFIG_CAFILE)$/i;

export function pathsNamedBy(env: Env, names: RegExp): string[] {
  return Object.entries(env).flatMap(([name, value]) => (names.test(name) ? value.split(":").filter(isAbsolute) : []));
}

export function toolchainFolders(env: Env, home: string): string[] {
  return [
    ...under(home, IN_HOME),
    ...under(env.XDG_CACHE_HOME || join(home, ".cache"), IN_CACHE),
    ...under(env.XDG_DATA_HOME || join(home, ".local/share"), IN_DATA),
    ...pathsNamedBy(env, TOOLCHAIN_FOLDER),
  ];
}

/** Without `version`, the shims of pyenv and rbenv find no interpreter. */
const BESIDE_PROGRAMS = "lib lib64 libexec versions version pyvenv.cfg";

/** What must come back for the programs in a PATH entry to run, when it lies in one of the `hidden` folders. */
export function neededByPathEntry(entry: string, hidden: string[], realPath: (path: string) => string | undefined) {
  // A hidden folder, a dot folder right inside one and a program's settings folder keep logins next to programs.
  const mixed = (folder: string) =>
    hidden.includes(folder) ||
    (hidden.includes(dirname(folder)) && basename(folder).startsWith(".")) ||
    /\/\.(local\/share|config\/[^/]+)$/.test(folder);
  const installation = (folder: string): string[] => {
    if (mixed(folder)) return [];
    if (!/^(s?bin|\.bin|shims)$/.test(basename(folder))) return [folder];
    const parent = dirname(folder);
    return mixed(parent) ? [folder, ...under(parent, BESIDE_PROGRAMS)] : [parent];
  };
  const programs = entriesIn(entry).flatMap(({ name }) => {
    const path = join(entry, name);
    if (!mixed(entry) && !entryAt(path)?.isSymbolicLink()) return [];
    const real = realPath(path);
    const file = real === undefined ? undefined : entryAt(real);
    return real && file?.isFile() && file.mode & 0o111 ? [path, ...installation(dirname(real))] : [];
  });
  return [...installation(entry), ...programs];
}
