import { readFileSync } from "node:fs";
import { join } from "node:path";
import { downloadSite, programSaying, sha256, tarball, writeTree } from "./download-site.js";

const { platform, arch } = process;
const TRIPLE = `${arch === "x64" ? "x86_64" : "aarch64"}-${platform === "linux" ? "unknown-linux-gnu" : "apple-darwin"}`;

/** A node that names its release, and otherwise is the one that runs the tests. */
const fakeNode = (version: string) =>
  `#!/bin/sh\n[ "$1" = --version ] && echo node-${version} || exec '${process.execPath}' "$@"\n`;

function nodePages() {
  const releases = { "v25.1.0": false, "v24.3.0": "Krypton", "v24.0.0": false, "v22.9.0": "Jod", "v22.8.0": "Jod" };
  const files = ["linux-x64", "linux-arm64", "osx-x64-tar", "osx-arm64-tar"];
  const pages = { "/node/index.json": Object.entries(releases).map(([version, lts]) => ({ version, lts, files })) };
  for (const version of Object.keys(releases)) {
    const name = `node-${version}-${platform}-${arch}`;
    const archive = tarball({ [`${name}/bin/node`]: fakeNode(version) });
    pages[`/node/${version}/${name}.tar.gz`] = archive;
    pages[`/node/${version}/SHASUMS256.txt`] = `${sha256("")}  ${name}.tar.xz\n${sha256(archive)}  ${name}.tar.gz\n`;
  }
  return pages;
}

function goPages() {
  const pages = {};
  pages["/go/"] = ["go1.26rc1", "go1.25.2", "go1.24.8", "go1.24.1", "go1.20"].map((version) => {
    const build = { os: platform, arch: arch === "x64" ? "amd64" : arch, kind: "archive" };
    const filename = `${version}.${build.os}-${build.arch}.tar.gz`;
    const archive = tarball({ "go/bin/go": programSaying(version) });
    pages[`/go/${filename}`] = archive;
    const installer = { ...build, kind: "installer", filename: `${version}.pkg`, sha256: sha256("") };
    return {
      version,
      stable: !version.includes("rc"),
      files: [installer, { ...build, filename, sha256: sha256(archive) }],
    };
  });
  return pages;
}

function pythonPages(url: string) {
  const pages = {};
  pages["/python/versions-manifest.json"] = ["3.15.0-alpha.1", "3.14.1", "3.12.7"].map((version) => {
    const filename = `python-${version}-${platform}-${arch}.tar.gz`;
    const target = `"$AGENT_TOOLSDIRECTORY/Python/${version}/${arch}"`;
    const archive = tarball({
      "bin/python": programSaying(`Python ${version} with $LD_LIBRARY_PATH`),
      "setup.sh": `mkdir -p ${target} && cp -R bin ${target} && env >${target}/setup-env && touch ${target}.complete`,
    });
    pages[`/python/${version}/${filename}`] = archive;
    pages[`/python/${version}/hashes.sha256`] = `${sha256(archive).toUpperCase()} ${filename}\n`;
    const file = { filename, platform, arch, download_url: `${url}/python/${version}/${filename}` };
    const others = [{ arch: `${arch}-freethreaded` }, { platform_version: "0.1" }, { platform: "win32" }];
    const files = [...others.map((other) => ({ ...file, ...other, download_url: `${url}/wrong` })), file];
    return { version, stable: !version.includes("-"), files };
  });
  return pages;
}

/** The real rustup, and a stable channel whose parts are one small program each. */
export function rustPages(url: string, rustup: string) {
  const programs = { rustc: "rustc", cargo: "cargo", "clippy-preview": "cargo-clippy", "rustfmt-preview": "rustfmt" };
  const installer = readFileSync(rustup);
  const pages = {
    [`/rustup/dist/${TRIPLE}/rustup-init`]: installer,
    [`/rustup/dist/${TRIPLE}/rustup-init.sha256`]: `${sha256(installer)} *./rustup-init\n`,
  };
  const sections = Object.entries({ ...programs, rust: "rust" }).map(([name, program]) => {
    const archive = tarball({
      "top/rust-installer-version": "3\n",
      "top/components": `${name}\n`,
      [`top/${name}/manifest.in`]: `file:bin/${program}\n`,
      [`top/${name}/bin/${program}`]: programSaying(`${program} 1.99.0`),
    });
    pages[`/dist/${name}.tar.gz`] = archive;
    const target = `available = true\nurl = "${url}/dist/${name}.tar.gz"\nhash = "${sha256(archive)}"`;
    return `[pkg.${name}]\nversion = "1.99.0"\n[pkg.${name}.target.${TRIPLE}]\n${target}`;
  });
  const manifest = [
    'manifest-version = "2"\ndate = "2026-01-01"',
    ...sections,
    ...Object.keys(programs).map((name) => {
      const list = name.endsWith("-preview") ? "extensions" : "components";
      return `[[pkg.rust.target.${TRIPLE}.${list}]]\npkg = "${name}"\ntarget = "${TRIPLE}"`;
    }),
    '[renames.clippy]\nto = "clippy-preview"\n[renames.rustfmt]\nto = "rustfmt-preview"',
    '[profiles]\nminimal = ["rustc", "cargo"]\ndefault = ["rustc", "cargo"]\n',
  ].join("\n");
  pages["/dist/channel-rust-stable.toml"] = manifest;
  pages["/dist/channel-rust-stable.toml.sha256"] = `${sha256(manifest)}  channel-rust-stable.toml\n`;
  return pages;
}

/** The download sites of Node, Go and Python in their published formats, and the variables that point at them. */
export async function toolchainSites() {
  const site = await downloadSite();
  const { url } = site;
  Object.assign(site.pages, nodePages(), goPages(), pythonPages(url));
  const env = {
    NODEJS_ORG_MIRROR: `${url}/node/`,
    GO_DOWNLOAD_BASE_URL: `${url}/go`,
    PYTHON_VERSIONS_MANIFEST_URL: `${url}/python/versions-manifest.json`,
    RUSTUP_DIST_SERVER: url,
    RUSTUP_UPDATE_ROOT: `${url}/rustup`,
  };
  return { ...site, env };
}

/** Puts a Go in the tool cache, as a runner's image does. */
export function preinstallGo(toolCache: string, version: string) {
  writeTree(join(toolCache, "go", version), {
    [`${arch}/bin/go`]: programSaying(`go${version}`),
    [`${arch}.complete`]: "",
  });
}
