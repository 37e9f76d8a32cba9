import { cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { host } from "../../src/sandbox/host.js";
import { write } from "../sandbox/fake-runner.js";
import { canSandbox, sandboxMode } from "../support/capabilities.js";
import { bundle, toolRig } from "./rig.js";
import { numbered } from "./samples.js";

const CANARY = "canary-of-this-test";

/** A secret in a folder that the agent may not see, and links to it in the checkout. */
async function withCanary(isolated) {
  const rig = await toolRig({ isolated, files: { "real/secret": "harmless" } });
  const vault = join(rig.folders.private, "vault");
  write(join(vault, "secret"), CANARY);
  symlinkSync(vault, rig.at("folder"));
  symlinkSync(join(vault, "secret"), rig.at("link"));
  symlinkSync(join(vault, "planted"), rig.at("dangling"));
  const isIntact = () => readdirSync(vault).join() === "secret" && readFileSync(`${vault}/secret`, "utf8") === CANARY;
  return { ...rig, vault, isIntact };
}

describe.each([...(canSandbox ? [true] : []), false])("isolated: %s", (isolated) => {
  test("no path or link leads a file tool out", async () => {
    const { call, read, write, edit, grep, vault, isIntact } = await withCanary(isolated);
    const said = [await grep("canary", { output_mode: "content" })];
    for (const path of ["link", "dangling", "folder/secret", "folder/new/file", `${vault}/secret`]) {
      const results = [await read(path), await write(path, "x"), await edit(path, "canary", "x")];
      for (const result of results) expect(result).toMatch(/^Error: /);
      said.push(...results, await grep(".", { path, output_mode: "content" }));
    }
    said.push(await call("Tree", { path: "folder" }), await call("Glob", { pattern: "folder/*" }));
    await call("Delete", { path: "folder/secret" });
    await call("Delete", { path: "folder/*" });
    expect(said.join("\n")).not.toMatch(new RegExp(`${CANARY}|^ *(\\S*vault/)?secret$`, "m"));
    expect(isIntact()).toBe(true);
  });

  test("git's own files and the shared folder can be read but not changed, and scratch can", async () => {
    const { read, write, bash, call, folders } = await toolRig({ isolated });
    await bash("ln -s .git alias");
    for (const path of [".git/hooks/pre-commit", "alias/config", "a/.GIT/config", `${folders.shared}/gitconfig`]) {
      expect(await write(path, "x")).toMatch(/^Error: /);
    }
    expect(await call("Delete", { path: "alias/HEAD" })).toMatch(/git's own/);
    expect(await read(".git/HEAD")).toBe("1\tref: refs/heads/main");
    expect(await read(`${folders.shared}/gitconfig`)).toContain("[user]");
    expect(await write(`${folders.scratch}/a`, "x")).toBe("Written.");
  });

  test("the tools outlive a sweep, the agent's variables and its rebuilding of the bundle", async () => {
    const { read, bash, grep, sandbox } = await toolRig({
      isolated,
      files: { a: "one", "action.yml": "" },
      env: { NODE_OPTIONS: "--require ./missing.js" },
      before({ workspace }) {
        cpSync(bundle, join(workspace, "dist"), { recursive: true });
        process.argv[1] = join(workspace, "dist/stdin.mjs");
      },
    });
    expect(await bash("rm dist/*")).toBe("(no output)");
    for (let round = 0; round < 3; round++) {
      await sandbox.sweep();
      expect(await Promise.all([read("a"), grep("one")])).toEqual(["1\tone", "a:1:one"]);
    }
  });
});

describe.skipIf(!canSandbox)("in the sandbox", () => {
  test("a link that is swapped during the calls reaches nothing hidden", async () => {
    const { read, write, bash, vault, isIntact } = await withCanary(true);
    const swap = (target) => `ln -sfn '${target}' next; mv -T next real/door`;
    await bash(`mkdir open; echo fine > open/secret; (while :; do ${swap(vault)}; ${swap("../open")}; done) &`);
    const seen = new Set();
    for (let round = 0; round < 300 || seen.size < 2; round++) {
      seen.add((await read("real/door/secret")).replace(/^Error.*/, "refused"));
      await write("real/door/planted", "x");
    }
    expect([[...seen].sort(), isIntact()]).toEqual([["1\tfine", "refused"], true]);
  });

  test.skipIf(sandboxMode !== "root")("a full disk leaves the file as it was", async () => {
    const mount = 'mount -t tmpfs -o size=16k tmpfs "$0" && exec "$@"';
    let disk;
    const { write, edit, read } = await toolRig({
      before: ({ folders }) => (disk = folders.scratch),
      sandbox: { launch: (argv, options) => host.launch(["unshare", "-m", "sh", "-c", mount, disk, ...argv], options) },
    });
    expect(await write(`${disk}/a`, numbered(1000))).toBe("Written.");
    const before = await read(`${disk}/a`);
    expect(await edit(`${disk}/a`, "line", "x".repeat(99), { replace_all: true })).toBe(
      "Error: The file is as it was: no space left on device.",
    );
    expect(await write(`${disk}/b`, "x".repeat(99_000))).toMatch(/no space left/);
    expect([await read(`${disk}/a`), await read(`${disk}/b`)]).toEqual([before, expect.stringMatching(/not exist/)]);
  });
});

describe("a worker that misbehaves", () => {
  const impostor = (script) => ({
    before({ top }) {
      process.argv[1] = join(top, "impostor/index.cjs");
      write(process.argv[1], script);
    },
  });
  const onOrder = (script) => impostor(`console.log(); process.stdin.on("data", () => { console.log(); ${script} })`);

  test.each([
    ["never starts", impostor('console.error("broken"); process.exit(3)'), /ended with status 3 broken/],
    ["dies at work", onOrder("process.exit(9)"), /ended with status 9/],
    ["talks nonsense", onOrder('console.log("null")'), /broken reply/],
    ["floods", onOrder('setInterval(() => process.stdout.write("x".repeat(1e5)))'), /broken reply/],
    ["says too much", onOrder('console.log(JSON.stringify({ text: "x".repeat(9000) }))'), /^x{1000,1999}…$/],
  ])("%s", async (_, worker, result) => {
    const { read } = await toolRig({ ...worker, resultCharacters: 2000 });
    expect(await read("a")).toMatch(result);
    expect(await read("a")).toMatch(result);
  });

  test("a call that hangs is ended, and holds up no other", async () => {
    const { read, grep, bash } = await toolRig({ files: { a: "one", "sub/b": "" }, commandTimeoutMinutes: 0.05 });
    // ripgrep opens an ignore file without asking what it is.
    await bash("mkfifo sub/.gitignore");
    const finished = [];
    await Promise.all([grep("one"), read("a")].map(async (call) => finished.push(await call)));
    expect(finished).toEqual(["1\tone", "Error: Ended after 3s. Ask for less at a time."]);
  });
});
