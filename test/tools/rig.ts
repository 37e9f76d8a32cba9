import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { inject, onTestFinished } from "vitest";
import { readJob } from "../../src/config/job.js";
import { createHostGit } from "../../src/git/git.js";
import { openSandbox } from "../../src/sandbox/open.js";
import { createTools, toolProgramPaths } from "../../src/tools/toolbox.js";
import { fakeRunner, write } from "../sandbox/fake-runner.js";

/** Stands for dist/: a program that serves the tools, as the bundle does. */
export const bundle = mkdtempSync(join(inject("scratch"), "tools-"));
buildSync({
  stdin: {
    contents: 'import { serveTools } from "../../src/tools/worker.js"; await serveTools();',
    resolveDir: import.meta.dirname,
  },
  banner: { js: 'import { createRequire as r } from "node:module"; const require = r(import.meta.url);' },
  outdir: bundle,
  outExtension: { ".js": ".mjs" },
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
});

const ANYTHING = { source: ".*", matches: () => true };
export const allowing = (changes = {}) => ({
  ...{ reading: [], plain: [], patterns: [ANYTHING], ownWork: [], summary: [], writable: true },
  ...changes,
});

/** The tools in a checkout of their own, with none of this process's variables. */
export async function toolRig({ files = {}, isolated = false, env = {}, before = (_runner) => {}, ...setting } = {}) {
  const runner = fakeRunner("root");
  const { workspace, folders } = runner;
  const at = (name) => join(workspace, name);
  rmSync(at("file"));
  for (const [name, content] of Object.entries(files)) {
    if (name.endsWith("/")) mkdirSync(at(name), { recursive: true });
    else write(at(name), content);
  }
  process.argv[1] = join(bundle, "stdin.mjs");
  before(runner);
  const job = readJob(runner.env);
  const hostGit = createHostGit(job, folders, async () => "");
  const plan = { job, hostGit, folders, passPaths: [], readable: toolProgramPaths() };
  const sandbox = await openSandbox({ ...plan, isolate: isolated });
  onTestFinished(() => sandbox.close());
  const blocked = [];
  const tools = createTools({
    sandbox,
    spawnOptions: { cwd: workspace, env: { PATH: runner.env.PATH, HOME: runner.home, ...env } },
    folders,
    isolated,
    allowList: allowing(),
    verifyCommand: "",
    commandTimeoutMinutes: 1,
    fetchDomains: [],
    resultCharacters: 100_000,
    onBlocked: (...what) => blocked.push(what),
    explain: (result) => result,
    ...setting,
  });
  const outcome = (name, args, signal = new AbortController().signal) =>
    tools.find(({ definition }) => definition.function.name === name).run(args, signal);
  const call = async (name, args = {}) => (await outcome(name, args)).text;
  return {
    ...{ runner, folders, sandbox, tools, blocked, at, outcome, call },
    bytes: (name) => readFileSync(at(name)),
    text: (name) => readFileSync(at(name), "utf8"),
    read: (file_path, more = {}) => call("Read", { file_path, ...more }),
    write: (file_path, content) => call("Write", { file_path, content }),
    edit: (file_path, old_string, new_string, more = {}) =>
      call("Edit", { file_path, old_string, new_string, ...more }),
    grep: (pattern, more = {}) => call("Grep", { pattern, ...more }),
    bash: (command, more = {}) => call("Bash", { command, ...more }),
  };
}
