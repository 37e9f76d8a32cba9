import { execFile, execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readConfig } from "../../src/config/config.js";
import { CLI_PIN } from "../../src/config/inputs.js";
import { readJob } from "../../src/config/job.js";
import { locateCli, releaseFileName } from "../../src/infer-cli/install.js";
import { createFolders } from "../../src/sandbox/folders.js";
import {
  CLI_FILE,
  cliRelease,
  downloadSite,
  programSaying,
  scratchFolder,
  sha256,
  writeTree,
} from "../support/download-site.js";

const PROGRAM = programSaying("the release");
const CHECKSUMS = `/${CLI_PIN}/checksums.txt`;
const BINARY = `/${CLI_PIN}/${CLI_FILE}`;

// The library's own switch for its pause between tries.
Object.assign(globalThis, { TEST_DOWNLOAD_TOOL_RETRY_MIN_SECONDS: 0, TEST_DOWNLOAD_TOOL_RETRY_MAX_SECONDS: 0 });

async function runner() {
  const root = scratchFolder();
  const site = await downloadSite(cliRelease(CLI_PIN, PROGRAM));
  const printed = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => printed.mockRestore());
  const toolCache = join(root, "cache");
  const env = { RUNNER_TOOL_CACHE: toolCache, GITHUB_WORKSPACE: root, HOME: join(root, "home"), PATH: `${root}/bin` };
  const locate = (given = "") => {
    const { config } = readConfig({ "INPUT_RELEASES-URL": `${site.url}/`, "INPUT_INFER-PATH": given });
    return locateCli({ job: readJob(env), config, folders: createFolders(root) });
  };
  return { root, site, toolCache, locate, cached: join(toolCache, "infer", CLI_PIN.slice(1), process.arch, "infer") };
}

const says = (program: string) => execFileSync(program, { encoding: "utf8" }).trim();

describe("a download", () => {
  test("starts only when asked, and serves later runs from the tool cache", async () => {
    const { site, locate, cached } = await runner();
    const cold = locate();
    expect(site.requests).toEqual([]);
    expect(says(await cold.install())).toBe("the release");

    const warm = locate();
    expect(warm.readable).toEqual([cached]);
    expect(says(await warm.install())).toBe("the release");
    expect(site.paths()).toEqual([CHECKSUMS, BINARY]);
  });

  test("follows a redirect, tries again after a server's fault, and reads checksums saved on Windows", async () => {
    const { site, locate } = await runner();
    const replies = [{ status: 502 }, { status: 302, headers: { location: `${site.url}/asset` } }];
    site.pages[BINARY] = () => replies.shift();
    site.pages["/asset"] = PROGRAM;
    site.pages[CHECKSUMS] = `\uFEFF${sha256(PROGRAM).toUpperCase()} *./${CLI_FILE}\r\n`;
    expect(says(await locate().install())).toBe("the release");
  });

  test.each([
    ["a changed binary", { [BINARY]: programSaying("changed") }, /does not match its published SHA-256/],
    ["no entry", { [CHECKSUMS]: `${sha256(PROGRAM)}  ${CLI_FILE}.exe\n` }, /has no SHA-256 digest for infer-/],
    ["a login page", { [CHECKSUMS]: "<html>Sign in</html>" }, /has no SHA-256 digest/],
    ["no checksums", { [CHECKSUMS]: undefined }, /Could not download .*checksums\.txt.*404/],
    ["no binary", { [BINARY]: undefined }, /Could not download .*infer-.*404/],
  ])("with %s leaves nothing to run", async (_, pages, message) => {
    const { root, site, locate } = await runner();
    Object.assign(site.pages, pages);
    await expect(locate().install()).rejects.toMatchObject({
      message: expect.stringMatching(message),
      remedy: expect.stringContaining("`releases-url`"),
    });
    expect(readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())).toEqual([]);
  });

  test("replaces a cache entry that a killed run left unfinished", async () => {
    const { locate, cached } = await runner();
    writeTree(join(cached, ".."), { infer: programSaying("half") });
    expect(says(await locate().install())).toBe("the release");
    expect(says(cached)).toBe("the release");
  });

  test("works for jobs that share the tool cache at once, and where it cannot be written", async () => {
    const { locate, cached, toolCache } = await runner();
    const programs = await Promise.all([1, 2, 3].map(() => locate().install()));
    expect([...programs, cached].map(says)).toEqual(Array(4).fill("the release"));

    rmSync(toolCache, { recursive: true });
    writeFileSync(toolCache, "");
    expect(says(await locate().install())).toBe("the release");
  });
});

test("infer-path takes a full path, one from the workspace or home, or a name on PATH", async () => {
  const { root, site, locate } = await runner();
  writeTree(root, { "tools/a": PROGRAM, "home/b": PROGRAM, "bin/c": PROGRAM, plain: PROGRAM });
  const paths = { [`${root}/tools/a`]: "tools/a", "./tools/a": "tools/a", "~/b": "home/b", c: "bin/c" };
  for (const [given, path] of Object.entries(paths)) {
    expect(locate(given).readable).toEqual([join(root, path)]);
    expect(await locate(given).install()).toBe(join(root, path));
  }
  chmodSync(join(root, "plain"), 0o644);
  await expect(locate("nowhere").install()).rejects.toThrow("`infer-path` names nowhere, which does not exist.");
  for (const given of ["plain", "tools"]) await expect(locate(given).install()).rejects.toThrow("not an executable");
  expect(site.requests).toEqual([]);
});

test("each supported runner has a release file, and the others are refused by name", () => {
  expect(["linux", "darwin"].flatMap((os) => ["x64", "arm64"].map((arch) => releaseFileName(os, arch)))).toEqual([
    "infer-linux-amd64",
    "infer-linux-arm64",
    "infer-darwin-amd64",
    "infer-darwin-arm64",
  ]);
  expect(() => releaseFileName("win32", "x64")).toThrow("this runner is win32 on x64");
  expect(() => releaseFileName("linux", "arm")).toThrow("this runner is linux on arm");
});

test("npm run install-cli installs a verified release, and nothing else", async () => {
  const site = await downloadSite({ ...cliRelease("v9.0.0", PROGRAM), [BINARY]: "", [CHECKSUMS]: "" });
  const into = scratchFolder();
  const script = ["run", "--silent", "install-cli", "--", "--releases-url", site.url, "--into", into];
  const install = (...args: string[]) => promisify(execFile)("npm", [...script, ...args]);
  await expect(install()).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining("no SHA-256 digest") });
  expect(existsSync(join(into, "bin/infer"))).toBe(false);
  await install("--version", "9.0.0");
  expect(says(join(into, "bin/infer"))).toBe("the release");
});
