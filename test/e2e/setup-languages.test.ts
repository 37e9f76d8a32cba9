import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { has, which } from "../support/capabilities.js";
import { programSaying, scratchFolder, tarball, writeTree } from "../support/download-site.js";
import { scene } from "../support/scene.js";
import { runCommands } from "../support/shell-run.js";
import { preinstallGo, rustPages, toolchainSites } from "../support/toolchain-sites.js";

const VERSIONS = { node: "node --version", go: "go version", python: "python --version" };
const inputs = { languages: "go\r\nTypeScript, node python,", "bash-allow-append": ".*" };

test("without version files, the current releases are installed, for the agent and for later steps", async () => {
  const [stage, sites] = await Promise.all([scene(), toolchainSites()]);
  const env = { ...sites.env, PYTHONPATH: `${stage.workspace}/src:/opt/site`, BASH_ENV: `${stage.workspace}/rc` };
  const { saw, githubPath } = await runCommands(stage, VERSIONS, { inputs, env });
  const python = join(stage.toolCache, "Python/3.14.1", process.arch);
  expect(saw.node).toContain("node-v24.3.0");
  expect(saw.go).toContain("go1.25.2");
  expect(saw.python).toContain(`Python 3.14.1 with ${process.platform === "linux" ? `${python}/lib` : ""}`);
  expect(githubPath).toContain(`${python}/bin\n`);
  expect(sites.paths().filter((path) => /node-.*gz$/.test(path))).toHaveLength(1);
  // An installer runs outside the sandbox, so nothing leads it to the checkout's code.
  const installersEnv = readFileSync(join(python, "setup-env"), "utf8");
  expect(installersEnv).toMatch(/^PYTHONPATH=\/opt\/site$/m);
  for (const text of ["canary", stage.workspace]) expect(installersEnv).not.toContain(text);
});

test("version files decide, and a version in the tool cache needs no request", async () => {
  const files = {
    ".nvmrc": "\uFEFFv22.8\r\n",
    "go.mod": "module widgets\n\ngo 1.24.1\n",
    ".python-version": "# ours\n3.12\n",
  };
  const [stage, sites] = await Promise.all([scene({ files }), toolchainSites()]);
  for (const version of ["1.24.0", "1.24.5", "1.25.0"]) preinstallGo(stage.toolCache, version);
  for (const requests of [6, 0]) {
    const { saw } = await runCommands(stage, VERSIONS, { inputs, env: sites.env });
    expect(saw.node).toContain("node-v22.8.0");
    expect(saw.go).toContain("go1.24.5");
    expect(saw.python).toContain("Python 3.12.7");
    expect(sites.requests.splice(0)).toHaveLength(requests);
  }
});

test("an alias in .nvmrc counts, unless the checkout is a fork's", async () => {
  const [stage, sites] = await Promise.all([scene({ files: { ".nvmrc": "lts/-1" } }), toolchainSites()]);
  const options = { inputs: { ...inputs, languages: "node" }, env: sites.env };
  expect((await runCommands(stage, { node: VERSIONS.node }, options)).saw.node).toContain("node-v22.9.0");

  const pull = stage.github.openPull({ fork: true, files: { ".nvmrc": "25" } });
  const event = stage.mention("@infer what is this?", pull);
  const { githubPath } = await stage.run({ ...options, event, checkout: { ref: `refs/pull/${pull.number}/head` } });
  expect(githubPath).toContain("/node/24.3.0/");
});

test.each([
  ["a version that does not exist", "go 1.99", /No official go build .* ~1\.99\.0.*`go\.mod`/s],
  ["an archive that fails its digest", "go 1.20", /does not match its published SHA-256/],
])("%s ends the run before any spend", async (_, goMod, message) => {
  const [stage, sites] = await Promise.all([scene({ files: { "go.mod": goMod } }), toolchainSites()]);
  const archive = Object.keys(sites.pages).find((path) => path.startsWith("/go/go1.20."));
  sites.pages[archive] = tarball({ "go/bin/go": programSaying("changed") });
  const result = await stage.run({
    event: stage.mention("@infer fix it"),
    inputs: { languages: "go" },
    env: { GO_DOWNLOAD_BASE_URL: sites.env.GO_DOWNLOAD_BASE_URL.replace("://", "://ci:mirror-password@") },
  });
  expect(result).toMatchObject({ exitCode: 1, outputs: { status: "failed" } });
  const { body } = stage.github.issueComments.at(-1);
  expect(body).toMatch(message);
  expect(body + result.log).not.toContain("mirror-password");
  expect(result.model.requests).toEqual([]);
  expect(existsSync(join(stage.toolCache, "go"))).toBe(false);
});

test.skipIf(!has("rustup"))("rust comes through rustup, which is installed where it is missing", async () => {
  const [stage, sites] = await Promise.all([scene(), toolchainSites()]);
  Object.assign(sites.pages, rustPages(sites.url, realpathSync(which("rustup"))));
  // Hides the machine's own rustup.
  const bin = writeTree(scratchFolder(), { rustup: "#!/bin/sh\nexit 127\n" });
  // The checkout's `rustup` must not be run.
  const homes = { CARGO_HOME: `${stage.workspace}/.cargo`, RUSTUP_HOME: `${stage.workspace}/.rustup` };
  const options = {
    before: (workspace) => writeTree(workspace, { ".cargo/bin/rustup": "#!/bin/sh\nexit 1\n" }),
    inputs: { ...inputs, languages: "rust" },
    env: { ...sites.env, PATH: `${bin}:${process.env.PATH}`, ...homes },
  };
  for (const cold of [true, false]) {
    const { saw } = await runCommands(stage, { rust: "cargo --version && rustfmt --version" }, options);
    expect(saw.rust).toContain("cargo 1.99.0\nrustfmt 1.99.0");
    expect(sites.requests.splice(0).length > 0).toBe(cold);
  }
});
