import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { canSandbox, realCli } from "./capabilities.js";
import { type CheckoutOptions, checkOut, refOf } from "./checkout.js";
import type { GitHubEvent } from "./github/events.js";
import { type GitHubOptions, startGitHub } from "./github/server.js";
import { createFolders, type Folders, remove, resetForJob } from "./machine.js";
import { type ModelServer, startModelServer } from "./model/server.js";
import { ACTION_NODE, ACTION_ROOT, type RunnerOptions, startAction } from "./runner.js";
import { readAction } from "./runner-env.js";

const SAMPLE = fileURLToPath(new URL("../fixtures/sample", import.meta.url));

export const sampleFiles = Object.fromEntries(
  readdirSync(SAMPLE, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => [relative(SAMPLE, path), readFileSync(path, "utf8")]),
);

export interface StageOptions extends GitHubOptions {
  /** `files` are added to the sample project's, unless this is false. */
  sample?: boolean;
  /** Where the stage's folder is made, for a test that must not be under the sandbox's private /tmp. */
  parent?: string;
  /** Arguments for the Node of each step. A runner gives it none. */
  nodeOptions?: string[];
}

type ModelArguments = Parameters<typeof startModelServer>;

export interface RunOptions extends RunnerOptions {
  event: GitHubEvent;
  script?: ModelArguments[0];
  /** Answers the model requests that carry no tools. */
  side?: NonNullable<ModelArguments[1]>["side"];
  /** A server that the test started, when other inputs need its address. */
  model?: ModelServer;
  /** False leaves the workspace empty. */
  checkout?: CheckoutOptions | false;
  /** The job's earlier steps. */
  before?: (workspace: string, folders: Folders) => unknown;
}

const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

/** A program with the CLI's name that runs the action's bundled agent. */
function bundledAgent(folder: string, { root = ACTION_ROOT, node = ACTION_NODE }: RunnerOptions) {
  const path = join(folder, "infer");
  mkdirSync(folder, { recursive: true });
  writeFileSync(path, `#!/bin/sh\nexec ${quoted(node)} ${quoted(join(root, "dist/index.js"))} "$@"\n`, { mode: 0o755 });
  return path;
}

/** A GitHub, a runner and a scripted model around the built action. */
export async function createStage(stageOptions: StageOptions = {}) {
  const { files, sample = true, parent = tmpdir(), nodeOptions, ...options } = stageOptions;
  const root = mkdtempSync(join(realpathSync(parent), "stage-"));
  chmodSync(root, 0o755);
  const github = await startGitHub(join(root, "github"), {
    ...options,
    files: { ...(sample && sampleFiles), ...files },
  });
  const firstRunner = createFolders(join(root, "runner"));
  const apiKey = `sk-canary-${randomBytes(16).toString("hex")}`;
  const busy = new Set<Folders>();
  const undo: (() => unknown)[] = [];
  const logs: (() => string)[] = [];
  let lastRunId = 7000;

  function inputsFor(run: RunOptions, model: ModelServer, runId: number) {
    const chosen = String(run.inputs?.model ?? "");
    const provider = chosen.includes("/") ? chosen.slice(0, chosen.indexOf("/")) : "openai";
    const prefix = provider.replaceAll("_", "-");
    const defaults = {
      model: "openai/gpt-4o",
      [`${prefix}-api-key`]: apiKey,
      [`${prefix}-api-url`]: model.urlFor(provider),
      "infer-path": realCli ?? bundledAgent(join(root, `agent-${runId}`), run),
      sandbox: canSandbox ? undefined : false,
    };
    // A test may name a provider that does not exist.
    const declared = readAction(run.root ?? ACTION_ROOT).inputs;
    const inputs = {
      ...Object.fromEntries(Object.entries(defaults).filter(([name]) => name in declared)),
      ...run.inputs,
    };
    if (realCli) return inputs;
    // The sandbox hides /home and /tmp, where the bundled agent and its Node may be.
    const needed = [join(run.root ?? ACTION_ROOT, "dist"), run.node ?? ACTION_NODE].filter(
      (path) => !path.startsWith("/usr/"),
    );
    return { ...inputs, "pass-paths": [...needed, inputs["pass-paths"] ?? ""].join("\n") };
  }

  /** Runs in turn share one runner, and so its home and tool cache. One that overlaps another gets its own. */
  async function start(run: RunOptions) {
    const runId = ++lastRunId;
    const folders = busy.has(firstRunner) ? createFolders(join(root, `runner-${runId}`)) : firstRunner;
    const { workspace } = folders;
    busy.add(folders);
    resetForJob(folders);
    const job = { github, folders, event: run.event, runId, ...refOf(github, run.event) };
    if (run.checkout !== false) await checkOut(github, folders, job.ref, run.checkout);
    await run.before?.(workspace, folders);
    const model = run.model ?? (await startModelServer(run.script, { side: run.side }));
    if (!run.model) undo.push(() => model.close());

    github.runs.set(runId, "in_progress");
    const action = startAction(job, { nodeOptions, ...run, inputs: inputsFor(run, model, runId) });
    undo.push(action.abort);
    logs.push(action.log);
    const extras = { model, workspace, folders, runId };
    const finished = action.finished.then((result) => {
      busy.delete(folders);
      github.runs.delete(runId);
      return { ...result, ...extras };
    });
    const thenFinished =
      <A extends unknown[]>(signal: (...args: A) => unknown) =>
      (...args: A) =>
        Promise.resolve(signal(...args)).then(() => finished);
    return { ...action, ...extras, finished, cancel: thenFinished(action.cancel), kill: thenFinished(action.kill) };
  }

  return {
    ...firstRunner,
    root,
    github,
    /** The made-up key that each run gives its provider. */
    apiKey,
    logs: () => logs.map((log) => log()),
    start,
    run: async (run: RunOptions) => (await start(run)).finished,

    /** `maintainer` comments on a new issue, or on the issue or pull request given. */
    mention: (text: string, on: { number: number } = github.openIssue()) =>
      github.events.issueComment(github.comment(on, text)),

    /** Throws if anything broke GitHub's published descriptions. */
    async close() {
      for (const step of undo.reverse()) await step();
      await github.stop();
      remove(root);
      if (github.violations.length) throw new Error(`The GitHub stand-in objects:\n${github.violations.join("\n")}`);
    },
  };
}

export type Stage = Awaited<ReturnType<typeof createStage>>;
export type RunResult = Awaited<ReturnType<Stage["run"]>>;
