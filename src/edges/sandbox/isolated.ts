import { appendFileSync, mkdirSync, realpathSync } from "node:fs";
import { join, relative } from "node:path";
import { ActionError } from "../../values/error.js";
import { type Git, gitAt } from "../git.js";
import type { Job } from "../job.js";
import { log } from "../log.js";
import { pathOutside } from "../outside-env.js";
import { host } from "../process.js";
import { enter } from "./enter.js";
import { type Holder, startHolder } from "./holder.js";
import { possibleModes } from "./modes.js";
import { visibleMounts } from "./mount-table.js";
import { protectOwnFiles } from "./own-files.js";
import { entryAt, within } from "./paths.js";
import { agentGitFolder, coverRepositories, stateFolder } from "./repositories.js";
import type { Sandbox } from "./sandbox.js";
import { buildStage, type Rule, type Stage, type View } from "./stage.js";
import { type ViewPlan, viewOfRunner } from "./view.js";

function cannotIsolate(reason: string): ActionError {
  return new ActionError(
    `This runner cannot isolate the agent (${reason}).`,
    "Use a Linux runner with root, passwordless sudo or user namespaces (a `container:` job needs `options: " +
      "--privileged`), or set `sandbox: false` to let the agent run where it can reach the job's credentials.",
  );
}

/** Asks the kernel what came of the plan, so that a mount which appeared meanwhile cannot leave a hole. */
function checked(holder: Holder, stage: Stage): Holder {
  const hole = visibleMounts(holder.pid).find(
    ({ path, writable }) => writable && !stage.mayWrite(path) && entryAt(path),
  );
  if (!hole) return holder;
  holder.release();
  throw cannotIsolate(`${hole.path} stayed writable`);
}

async function hold(folder: string, view: View): Promise<Holder> {
  const reasons: string[] = [];
  let stage: Stage | undefined;
  for (const mode of possibleModes()) {
    stage ??= buildStage(folder, view, true);
    let result = await startHolder(mode, stage.folder);
    if ("reason" in result && result.started) {
      const { reason } = result;
      stage = buildStage(folder, view, false);
      result = await startHolder(mode, stage.folder);
      if ("pid" in result)
        log.warning(`Toolchain caches are read-only in the sandbox, for want of overlays: ${reason}`);
    }
    if ("pid" in result) {
      log.debug(`Sandbox mode: ${mode.name}`);
      return checked(result, stage);
    }
    if (result.started) stage = undefined;
    reasons.push(`${mode.name}: ${result.reason}`);
  }
  throw cannotIsolate(reasons.join("; "));
}

function gitOutside(job: Job, workspace: string): Git {
  const { env } = job;
  const kept = Object.entries(env).filter(([name]) =>
    /^(HOME|XDG_CONFIG_HOME|GIT_CONFIG_(GLOBAL|(NO)?SYSTEM))$/.test(name),
  );
  return gitAt(host, { cwd: workspace, env: { ...Object.fromEntries(kept), PATH: pathOutside(job) } });
}

/** A tracked file is in the repository's history anyway, and covering it would look like an edit. */
async function trackedAmong(git: Git, workspace: string, rules: Rule[]): Promise<Rule[]> {
  if (rules.length === 0) return [];
  const options = [`--git-dir=${workspace}/.git`, "--literal-pathspecs", "-c", "core.fsmonitor=false"];
  const listed = await git([...options, "ls-files", "-z", "--", ...rules.map((rule) => rule.path)]);
  const tracked = listed.split("\0").map((name) => join(workspace, name));
  return rules.filter((rule) => tracked.some((path) => within(rule.path, path)));
}

export async function openIsolated(plan: ViewPlan): Promise<Sandbox> {
  if (process.platform !== "linux") throw cannotIsolate("the sandbox needs Linux");
  const { job, folders } = plan;
  const workspace = realpathSync(job.workspace);
  const folder = stateFolder(folders);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const git = gitOutside(job, workspace);
  const inWorkspace = (rule: Rule) => rule.path !== workspace && within(workspace, rule.path);

  // The view is worked out while git and find run.
  const [repositories, runner] = await Promise.all([
    coverRepositories(git, job, folders, workspace),
    Promise.resolve().then(() => viewOfRunner(plan, workspace)),
  ]);
  const masks = runner.rules.filter((rule) => inWorkspace(rule) && !within(folders.root, rule.path));
  const tracked = await trackedAmong(git, workspace, masks);
  if (repositories.fresh) {
    const names = masks.flatMap((rule) => (tracked.includes(rule) ? [] : relative(workspace, rule.path)));
    const patterns = names.map((name) => `\n/${name.replace(/[*?[\\ ]/g, "\\$&")}\n`);
    appendFileSync(join(agentGitFolder(folders), "info/exclude"), patterns.join(""));
  }

  const rules = [
    ...runner.rules.filter((rule) => !tracked.includes(rule)),
    ...protectOwnFiles(plan.readable, workspace, join(folder, "own")),
    ...repositories.rules,
  ].map((rule) => (inWorkspace(rule) ? { ...rule, pinned: true } : rule));
  const sandbox = enter(await hold(folder, { rules, links: runner.links }));

  let closing: Promise<void> | undefined;
  return { ...sandbox, close: () => (closing ??= sandbox.close().then(repositories.clear)) };
}
