import { chmod, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { addPath, exportVariable } from "@actions/core";
import { findFromManifest, type IToolRelease } from "@actions/tool-cache";
import satisfies from "semver/functions/satisfies.js";
import { toolFolder } from "../../lib/download.js";
import { ActionError, messageOf } from "../../lib/errors.js";
import { log } from "../../lib/log.js";
import { withoutLogins } from "../../lib/secret-shapes.js";
import type { PlannedRun } from "../../run/context.js";
import { dropCheckoutFromEnvironment } from "../../sandbox/host.js";
import { programOutput, runProgram } from "../../sandbox/process.js";
import type { Feature } from "../features.js";
import { installerHost, installerOptions } from "../installer.js";
import { cachedOr, downloadSite, noRelease, ownStep, siteUrl, unpackTool, versionFile } from "./toolchain.js";
import { asSemver, goVersion, nodeVersion, pythonVersion } from "./version-files.js";

/** A row of the download page's JSON, which lists the newest first. */
interface GoRelease {
  version: string;
  stable: boolean;
  files: { filename: string; os: string; arch: string; kind: string; sha256: string }[];
}

async function installGo(run: PlannedRun): Promise<Feature> {
  const wanted = goVersion(versionFile(run, "go.mod"));
  const url = siteUrl(run, "GO_DOWNLOAD_BASE_URL", "https://go.dev/dl");
  const site = downloadSite(run, "go");
  const index = () => site.list<GoRelease>(`${url}/?mode=json&include=all`);
  const listed = wanted === "stable" ? await index() : undefined;
  const range = listed ? listed.find(({ stable }) => stable)?.version.match(/\d+\.\d+/)?.[0] : wanted;
  if (!range) throw noRelease("go", wanted, "go.mod");

  const folder = await cachedOr("go", range, async () => {
    const release = (listed ?? (await index())).find(({ version }) => satisfies(asSemver(version), range));
    const goArch = process.arch === "x64" ? "amd64" : process.arch;
    const file = release?.files.find(
      ({ os, arch, kind }) => os === process.platform && arch === goArch && kind === "archive",
    );
    if (!release || !file) throw noRelease("go", wanted, "go.mod");
    const archive = await site.verified(`${url}/${file.filename}`, file.sha256);
    return unpackTool(run, "go", asSemver(release.version), archive);
  });
  const { GOPATH, GOROOT } = run.job.env;
  const installed = join(GOPATH?.split(delimiter)[0] || join(homedir(), "go"), "bin");
  return { path: [join(folder, "bin"), installed], env: GOROOT ? { GOROOT: folder } : {} };
}

/** A row of index.json, which lists the newest first. */
interface NodeRelease {
  version: string;
  lts: string | false;
  files: string[];
}

/** The major version that an alias stands for. */
function majorOf(alias: string, releases: NodeRelease[]): string | undefined {
  const lines = [...new Set(releases.flatMap(({ lts }) => (lts ? lts.toLowerCase() : [])))];
  const name = alias.slice("lts/".length);
  const line = name === "*" ? lines[0] : (lines[-Number(name)] ?? name);
  const newest = releases.find(({ lts }) => alias === "latest" || (lts && lts.toLowerCase() === line));
  return newest?.version.match(/\d+/)?.[0];
}

async function installNode(run: PlannedRun): Promise<Feature> {
  const wanted = nodeVersion(versionFile(run, ".nvmrc"));
  if (wanted === "system") return {};
  const url = siteUrl(run, "NODEJS_ORG_MIRROR", "https://nodejs.org/dist");
  const site = downloadSite(run, "node");
  const index = () => site.list<NodeRelease>(`${url}/index.json`);
  const listed = /^(latest|lts\/)/.test(wanted) ? await index() : undefined;
  const range = listed ? majorOf(wanted, listed) : wanted;
  if (!range) throw noRelease("node", wanted, ".nvmrc");

  const folder = await cachedOr("node", range, async () => {
    const build = process.platform === "darwin" ? `osx-${process.arch}-tar` : `${process.platform}-${process.arch}`;
    const releases = listed ?? (await index());
    const version = releases.find((row) => row.files.includes(build) && satisfies(row.version, range))?.version;
    if (!version) throw noRelease("node", wanted, ".nvmrc");
    const name = `node-${version}-${process.platform}-${process.arch}.tar.gz`;
    const digest = await site.digest(`${url}/${version}/SHASUMS256.txt`, name);
    return unpackTool(run, "node", version, await site.verified(`${url}/${version}/${name}`, digest));
  });
  return { path: [join(folder, "bin")] };
}

/** python.org has no Linux binaries. These are GitHub's builds, which its runners and setup-python use. */
const MANIFEST = "https://raw.githubusercontent.com/actions/python-versions/main/versions-manifest.json";

async function install(run: PlannedRun, range: string): Promise<string> {
  const site = downloadSite(run, "python");
  const manifest = await site.list<IToolRelease>(siteUrl(run, "PYTHON_VERSIONS_MANIFEST_URL", MANIFEST));
  const release = await findFromManifest(range, false, manifest);
  const file = release?.files[0];
  if (!release || !file) throw noRelease("python", range, ".python-version");
  const digest = await site.digest(new URL("hashes.sha256", file.download_url).href, file.filename);
  const archive = await site.verified(file.download_url, digest);

  // Each build carries a script that puts it in the tool cache and sets pip up.
  const folder = toolFolder(run.job.toolCache, "Python", release.version);
  const cwd = await mkdtemp(join(run.folders.private, "python-"));
  const env = { AGENT_TOOLSDIRECTORY: join(folder, "../../.."), LD_LIBRARY_PATH: join(cwd, "lib") };
  const place = { ...installerOptions(run, env), cwd };
  await programOutput(installerHost(run.job), ["tar", "-xzf", archive, "--no-same-owner"], place);
  await programOutput(installerHost(run.job), ["bash", "./setup.sh"], place);
  await Promise.all([archive, cwd].map((path) => rm(path, { recursive: true })));
  return folder;
}

async function installPython(run: PlannedRun): Promise<Feature> {
  const range = pythonVersion(versionFile(run, ".python-version"));
  if (range === "system") return {};
  const folder = await cachedOr("Python", range, () => install(run, range));
  // The builds look for their library only where a hosted runner keeps its tool cache.
  const libraries = [join(folder, "lib"), run.job.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter);
  return { path: [join(folder, "bin")], env: process.platform === "linux" ? { LD_LIBRARY_PATH: libraries } : {} };
}

async function downloadRustup(run: PlannedRun): Promise<string> {
  const processor = process.arch === "arm64" ? "aarch64" : "x86_64";
  const system = process.platform === "darwin" ? "apple-darwin" : "unknown-linux-gnu";
  const root = siteUrl(run, "RUSTUP_UPDATE_ROOT", "https://static.rust-lang.org/rustup");
  const url = `${root}/dist/${processor}-${system}/rustup-init`;
  const site = downloadSite(run, "rust");
  // The program acts on its own name.
  const program = join(run.folders.private, "rustup-init");
  await rename(await site.verified(url, await site.digest(`${url}.sha256`, "rustup-init")), program);
  await chmod(program, 0o755);
  return program;
}

/** Rust comes through rustup, which verifies what it downloads, and which a `rust-toolchain.toml` needs. */
async function installRust(run: PlannedRun): Promise<Feature> {
  const launcher = installerHost(run.job);
  // This process's variables no longer have a home that lies in the checkout.
  const { CARGO_HOME, RUSTUP_HOME } = process.env;
  const bin = join(CARGO_HOME || join(homedir(), ".cargo"), "bin");
  const place = installerOptions(run, { PATH: bin });
  const must = (...argv: string[]) =>
    programOutput(launcher, argv, place).catch((error) => {
      const cause = withoutLogins(messageOf(error));
      throw new ActionError(`Could not install Rust: ${cause}`, `Run it again, or ${ownStep("rust")}`);
    });

  const toolchains = await runProgram(launcher, ["rustup", "toolchain", "list"], place);
  if (toolchains.code === 127) {
    const program = await downloadRustup(run);
    await must(program, "-y", "--no-modify-path", "--default-toolchain", "none");
    await rm(program);
  }
  if (!/^stable-/m.test(toolchains.stdout)) {
    const parts = ["--profile", "minimal", "--component", "clippy,rustfmt"];
    await must("rustup", "toolchain", "install", "stable", ...parts, "--no-self-update");
  }
  log.info((await must("rustup", "default", "stable")).trim());
  // A RUSTUP_HOME in the checkout was not used, so the agent is led to the one that was.
  const isMoved = run.job.env.RUSTUP_HOME !== RUSTUP_HOME;
  return { path: [bin], env: isMoved ? { RUSTUP_HOME: join(homedir(), ".rustup") } : {} };
}

const INSTALLERS = { go: installGo, node: installNode, python: installPython, rust: installRust };

export async function installLanguages(run: PlannedRun): Promise<Feature> {
  const names = [...new Set(run.config.languages)];
  const toolchains = await Promise.all(names.map((name) => INSTALLERS[name](run)));
  const path = toolchains.flatMap((toolchain) => toolchain.path ?? []);
  const env = Object.fromEntries(toolchains.flatMap((toolchain) => Object.entries(toolchain.env ?? {})));
  // Later steps get them too, as after a setup action. One of those is the post step, which may run hooks.
  for (const folder of path.toReversed()) addPath(folder);
  for (const [name, value] of Object.entries(env)) exportVariable(name, value);
  dropCheckoutFromEnvironment();
  return { path, env };
}
