// What set-up will run, on which commit, and whether with the network.

import { homedir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Config } from "../config/config.js";
import type { Env } from "../config/job.js";
import type { Git } from "../git/git.js";
import type { Thread } from "../github/thread.js";
import { messageOf } from "../lib/errors.js";
import { linesWithin, paragraphs } from "../lib/format.js";
import { log } from "../lib/log.js";
import { code, codeList, fenced } from "../lib/markdown.js";
import type { PlannedRun } from "../run/context.js";
import { agentEnvironment } from "../sandbox/environment.js";
import type { Folders } from "../sandbox/folders.js";
import { shellQuote } from "../sandbox/shell.js";
import { newestWithoutAgent, withPeoplesDependencies } from "./accepted-commits.js";
import type { Checkout } from "./checkout.js";
import type { InstallCommands } from "./install-commands.js";
import { DEPENDENCY_FILE, findProjects, type Project, TOOLS_FILE } from "./projects.js";

export type SetupStep = Pick<Project, "name" | "folder" | keyof InstallCommands> & Partial<Pick<Project, "locked">>;

export interface SetupPlan {
  /** The newest commit without work of the agent's. */
  accepted: string;
  /** The same, with the dependencies that people have changed since. `online` runs on it. */
  commit: string;
  /** That has the same dependencies as the run's start. */
  isOfStart: boolean;
  online: SetupStep[];
  /** Run first, online and on the base, so that the agent can install what a merge of the base brings. */
  forBase: SetupStep[];
  /** Run afterwards, on the run's start and behind the wall. */
  offline: SetupStep[];
  /** It would show a reading agent another commit's files, or leave an earlier step's install half changed. */
  onDemand: boolean;
  /** Lock files for which nothing is run, with the reason. */
  skipped: string[];
  /** For set-up, and for every command of the agent's. */
  env: Env;
  path: string[];
  /** For the agent's commands alone. */
  offlineEnv: Env;
}

const MOST_PROJECTS = 10;
/** Behind the wall a retry only waits for the same refusal. pnpm 11 has its own names. */
export const NPM_FROM_CACHE: Env = {
  npm_config_prefer_offline: "true",
  npm_config_fetch_retries: "0",
  pnpm_config_prefer_offline: "true",
  pnpm_config_fetch_retries: "0",
};

/** After an edit of the manifest, these programs would ask the registry about what they have in their cache. */
const OFFLINE_SETTINGS: Record<string, Env> = {
  uv: { UV_OFFLINE: "1" },
  cargo: { CARGO_NET_OFFLINE: "true" },
  npm: { ...NPM_FROM_CACHE, npm_config_audit: "false" },
  pnpm: NPM_FROM_CACHE,
};
/** A second install takes time, so it needs a sign that the base will be merged. */
const MAY_MERGE = /merg|rebas|conflict|sync|updat|up.to.date|out.of.date|behind/i;

/** Holds the package managers that the runner lacked, and links to the Python environment and the gems. */
export const setupToolsFolder = (folders: Folders) => join(folders.agent, "setup");

/** Each file that names dependencies, with its blob. */
export async function dependencyFiles(git: Git, commit: string): Promise<Map<string, string>> {
  const entry = new RegExp(
    String.raw`blob (\w+)\t((?:[^\0]*/)?(?:${DEPENDENCY_FILE.source}|${TOOLS_FILE.source}))\0`,
    "g",
  );
  const listing = await git(["ls-tree", "-r", "-z", commit]);
  return new Map([...listing.matchAll(entry)].map(([, blob = "", path = ""]) => [path, blob]));
}

/** Reads each file once, though several questions are asked of a manifest. */
export function projectsAmong(git: Git, files: DependencyFiles): Promise<Project[]> {
  const texts = new Map<string, Promise<string>>();
  return findProjects([...files.keys()], (path) => {
    const text = texts.get(path) ?? git(["cat-file", "blob", files.get(path) ?? ""]);
    texts.set(path, text);
    return text;
  });
}

/** The checkout is a mount of its own, so pnpm would put its store there. */
function pnpmStore({ job: { env }, config }: PlannedRun, projects: Project[]): Env {
  if (!config.sandbox || !projects.some(({ manager }) => manager === "pnpm")) return {};
  const data = env.XDG_DATA_HOME || join(env.HOME || homedir(), ".local/share");
  const store =
    env.pnpm_config_store_dir || env.npm_config_store_dir || join(env.PNPM_HOME || join(data, "pnpm"), "store");
  // pnpm 11 renamed the variable.
  return { npm_config_store_dir: store, pnpm_config_store_dir: store };
}

/** Not for uv, which would write the folder's path into a lock file. Its own projects build from its cache. */
function keptWheels({ job, config, folders }: PlannedRun, projects: Project[]): Env {
  if (config["setup-command"] || !projects.some(({ manager }) => manager === "pip")) return {};
  // The job's own value may hold a login.
  const links = [
    agentEnvironment(job, []).env.PIP_FIND_LINKS,
    pathToFileURL(join(setupToolsFolder(folders), "wheels")),
  ];
  return { PIP_FIND_LINKS: links.join(" ").trim(), ...(reachesNoRegistry(config) && { PIP_NO_INDEX: "1" }) };
}

export const givenStep = (install: string): SetupStep => ({
  name: "setup-command",
  folder: ".",
  install,
  environment: '[ ! -d .venv ] || echo "$PWD/.venv"',
});

/** An install without a lock file then fails, as it asks the registry even when it has all that it needs. */
export const reachesNoRegistry = (config: Config) => config.walled && config["network-allow"].length === 0;

export const asUpdate = (project: Project): SetupStep => ({ ...project, install: project.update ?? project.install });

type DependencyFiles = Map<string, string>;
const areSame = (...both: [DependencyFiles, DependencyFiles]) =>
  new Set(both.map((files) => [...files].filter(([path]) => !TOOLS_FILE.test(path)).join())).size === 1;

const installsSame = ({ pinnedBy }: Project, one: DependencyFiles, other: DependencyFiles) =>
  pinnedBy ? one.get(pinnedBy) === other.get(pinnedBy) : areSame(one, other);

/** Those of the online steps that would install something else on the base. */
async function stepsForBase(
  run: PlannedRun,
  thread: Thread,
  checkout: Checkout,
  online: SetupStep[],
  before: DependencyFiles,
) {
  const { plan, task, hostGit, config } = run;
  if (plan.route === "none" || plan.start === plan.trusted || !MAY_MERGE.test(task.text)) return [];
  const atBase = await dependencyFiles(hostGit, plan.trusted);
  if (areSame(atBase, before)) return [];
  const onBase = { ...run, plan: { ...plan, start: plan.trusted } };
  if ((await newestWithoutAgent(onBase, thread, checkout).catch(() => undefined)) !== plan.trusted) return [];
  if (config["setup-command"]) return online;
  const differs = (project: Project) =>
    online.some(({ name }) => name === project.name) && !installsSame(project, atBase, before);
  return (await projectsAmong(hostGit, atBase)).filter(differs).map(asUpdate);
}

/** Nothing if the run has no set-up. Call it while the checkout is as earlier steps left it. */
export async function planSetup(run: PlannedRun, thread: Thread, checkout: Checkout): Promise<SetupPlan | undefined> {
  const { config, plan, hostGit, job, folders } = run;
  const given = config["setup-command"];
  // A workflow that runs none of the repository's code must not begin to run its install scripts.
  if (given === false || plan.fork || (!given && !(config.walled && config["allow-commands"] !== false)))
    return undefined;
  const atStart = await dependencyFiles(hostGit, plan.start);
  const projects = await projectsAmong(hostGit, atStart);
  if (!given && projects.length === 0) return undefined;

  const [newest, commit] = await newestWithoutAgent(run, thread, checkout)
    .then(async (found) => [found, await withPeoplesDependencies(run, found)])
    .catch((error) => {
      log.warning(`Set-up gets no network, as the agent's commits cannot be told from others: ${messageOf(error)}`);
      return [];
    });
  const filesOf = async (id?: string) => (id === plan.start ? atStart : id ? dependencyFiles(hostGit, id) : undefined);
  const [before, checkedOut] = await Promise.all([filesOf(commit), filesOf(checkout.head)]);
  const tools = setupToolsFolder(folders);
  const isClosed = reachesNoRegistry(config);
  const setup: SetupPlan = {
    accepted: newest ?? plan.start,
    commit: commit ?? plan.start,
    isOfStart: before !== undefined && areSame(atStart, before),
    online: [],
    forBase: [],
    offline: [],
    onDemand: commit !== plan.start,
    skipped: [],
    env: pnpmStore(run, projects),
    path: ["bin", "python/bin", "gems/bin", "linters"].map((folder) => join(tools, folder)),
    offlineEnv: Object.assign(
      keptWheels(run, projects),
      ...(isClosed ? [{ DO_NOT_TRACK: "1" }, ...projects.map(({ manager }) => OFFLINE_SETTINGS[manager])] : []),
    ),
  };
  async function withBase(planned: SetupPlan): Promise<SetupPlan> {
    const atFork = newest === commit ? before : await filesOf(newest);
    const forBase = atFork ? await stepsForBase(run, thread, checkout, planned.online, atFork) : [];
    return { ...planned, forBase, onDemand: planned.onDemand || forBase.length > 0 };
  }
  if (given) {
    const steps = [givenStep(given)];
    return withBase({ ...setup, online: before ? steps : [], offline: setup.isOfStart || !config.walled ? [] : steps });
  }

  // The agent's package.json must not choose even the version of a program that runs online.
  const accepted = before === atStart ? projects : await projectsAmong(hostGit, before ?? new Map());
  for (const [index, project] of projects.entries()) {
    const { name: lockFile, folder } = project;
    const wanted = atStart.get(lockFile);
    const isThere = project.isInstalledIn?.(join(job.workspace, folder));
    const installed = isThere ? checkedOut?.get(lockFile) : undefined;
    if (installed === wanted) setup.skipped.push(`${code(lockFile)} (installed already)`);
    else if (index >= MOST_PROJECTS)
      setup.skipped.push(`${code(lockFile)} (not installed: over ${MOST_PROJECTS} projects)`);
    else {
      const twin = accepted.find((other) => other.name === lockFile);
      if (twin && before?.get(lockFile) !== installed) setup.online.push(isThere ? asUpdate(twin) : twin);
      const isNew = !twin || !before || !installsSame(project, before, atStart);
      if (isNew && (project.locked || !isClosed)) setup.offline.push(asUpdate(project));
      else if (isNew)
        setup.skipped.push(
          `${code(lockFile)} (whatever this branch adds is not installed, as that needs the workflow's \`network-allow\`)`,
        );
      if (isThere) setup.onDemand = true;
    }
  }
  return withBase(setup);
}

/** For the system prompt. */
export function describeSetup({ online, offline, forBase, skipped }: SetupPlan): string {
  const names = [...new Set([...online, ...offline].map(({ name }) => name))];
  const installs = `Set-up installs the dependencies (${codeList(names, MOST_PROJECTS)}) before your first edit or command, and you are told if it fails. Any build that the tests need is yours to run.`;
  const installed = `Dependencies: ${linesWithin(skipped, 500).replaceAll("\n", ", ")}.`;
  const advice = new Set(online.map((step) => step.advice));
  const again = forBase.flatMap(({ folder, install, locked }) =>
    locked === false ? [] : folder === "." ? install : `(cd ${shellQuote(folder)} && ${install})`,
  );
  return paragraphs(
    [names.length > 0 && installs, ...advice, skipped.length > 0 && installed].filter(Boolean).join(" "),
    again.length > 0 &&
      `The base has other dependencies, which set-up caches. Once you have merged it, install them with:\n${fenced(again.join("\n"), "sh")}`,
  );
}
