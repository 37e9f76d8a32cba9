import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buildSync } from "esbuild";
import { describe, onTestFinished } from "vitest";
import { createFolders } from "../../src/sandbox/folders.js";
import { NO_OPTIMISERS } from "../support/short-lived.js";
import { asUser, hasMode, MODES, type Mode } from "./modes.js";

const availableModes = MODES.filter(hasMode);

export function inEachMode(tests: (mode: Mode) => void) {
  for (const mode of MODES) {
    const available = availableModes.includes(mode);
    describe.skipIf(!available)(available ? mode : `${mode} (this machine cannot sandbox that way)`, () => tests(mode));
  }
}

// One file, since another user may not be able to read this checkout.
const STEP = buildSync({
  entryPoints: [join(import.meta.dirname, "step.ts")],
  bundle: true,
  platform: "node",
  // The table of providers names them all, and a step loads none.
  external: ["@ai-sdk/*", "@openrouter/*"],
  minifyWhitespace: true,
  write: false,
}).outputFiles[0].text;

export function write(path, text, mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
}

/** Tells when a process has ended, in whichever namespace it runs: its connection closes. */
export async function lifeline() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const ended = once(server, "connection").then(([socket]) => once(socket.resume(), "close"));
  const { port } = server.address();
  return { port, hold: `exec 9<>/dev/tcp/127.0.0.1/${port}`, ended };
}

/** A self-hosted runner's folders, with a checkout, in a temporary folder that lasts for one test. */
export function fakeRunner(mode: Mode, parent = tmpdir()) {
  const top = realpathSync(mkdtempSync(join(parent, "infer-sandbox-")));
  chmodSync(top, 0o755);
  const home = join(top, "home");
  const installed = join(top, "the runner");
  const work = join(installed, "_work");
  const [temp, tools, workspace] = ["_temp", "_tool", "app/app"].map((name) => join(work, name));
  for (const path of [home, temp, tools, workspace]) mkdirSync(path, { recursive: true });
  write(join(installed, ".runner"), "{}");
  write(join(top, "step/step.cjs"), STEP);
  const folders = createFolders(temp);
  const env: Record<string, string> = {
    PATH: "/usr/local/bin:/usr/bin:/bin",
    HOME: home,
    RUNNER_TEMP: temp,
    RUNNER_TOOL_CACHE: tools,
    GITHUB_WORKSPACE: workspace,
    GITHUB_REPOSITORY: "acme/app",
    GITHUB_SERVER_URL: "http://127.0.0.1:1",
    GITHUB_ENV: join(temp, "_runner_file_commands/set_env"),
  };
  write(env.GITHUB_ENV, "");
  const gitconfig = join(folders.shared, "gitconfig");
  const settings = ["[user]", "name=maintainer", "email=maintainer@example.com", "[safe]", "directory=*"];
  write(gitconfig, [...settings, "[init]", "defaultBranch=main", '[protocol "file"]', "allow=always", ""].join("\n"));

  /** Another step of the job. */
  const outside = (script, cwd = workspace) =>
    execFileSync("bash", ["--norc", "-ec", script], {
      cwd,
      env: { ...env, GIT_CONFIG_GLOBAL: gitconfig },
      encoding: "utf8",
      stdio: "pipe",
    });
  outside("git init -q; echo one >file; git add .; git commit -qm first");

  /** A command to start each step through. */
  const wrapper = [];
  const stops = [];
  onTestFinished(async () => {
    for (const stop of stops) await stop();
    // Overlays and Go's module cache leave folders that only root can delete as they are.
    if (process.getuid?.() !== 0) {
      const cleaner = startStep();
      await cleaner.call("remove", []);
      await cleaner.die();
      execFileSync("chmod", ["-R", "u+rwx", top]);
    }
    execFileSync("rm", ["-rf", top]);
  });

  function startStep() {
    const argv = [process.execPath, ...NO_OPTIMISERS, join(top, "step/step.cjs"), folders.root];
    const [program, ...args] = [...wrapper, ...asUser(mode, top, argv)];
    const child = spawn(program, args, { cwd: top, env, stdio: ["ignore", "pipe", "inherit", "ipc"] });
    const exited = once(child, "exit");
    let log = "";
    child.stdout.on("data", (chunk) => {
      log += chunk;
    });
    async function call(action, ...args) {
      child.send({ action, args });
      const [{ value, error }] = await once(child, "message");
      if (error) throw new Error(error);
      return value;
    }
    const attempt = (script) =>
      call("run", ["bash", "--norc", "-c", `export GIT_CONFIG_GLOBAL="$0"; ${script}`, gitconfig]);
    async function die() {
      child.kill("SIGKILL");
      await exited;
    }
    stops.push(async () => {
      if (child.connected && !child.killed) await call("close");
      await die();
    });
    return {
      pid: child.pid,
      call,
      attempt,
      die,
      log: () => log,
      /** Runs a script that must succeed, and returns what it printed. */
      async sh(script) {
        const { code, stdout, stderr } = await attempt(`set -e; ${script}`);
        if (code !== 0) throw new Error(`Exit code ${code}: ${stdout}${stderr}`);
        return stdout;
      },
    };
  }

  async function open(plan = {}) {
    const step = startStep();
    // All of /tmp is hidden. Showing this folder makes it like any other disk, where only the rules hide things.
    await step.call("open", { ...plan, readable: [top, ...(plan.readable ?? [])] });
    return step;
  }

  return { top, home, installed, work, temp, tools, workspace, folders, env, wrapper, outside, open };
}
