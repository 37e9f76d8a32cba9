import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import type { GitHubEvent } from "./github/events.js";
import type { GitHubStandIn } from "./github/server.js";
import { FULL_NAME, OWNER } from "./github/state.js";
import type { Folders } from "./machine.js";

export type Inputs = Record<string, string | number | boolean | undefined>;

export interface Job {
  github: GitHubStandIn;
  folders: Folders;
  event: GitHubEvent;
  ref: string;
  sha: string;
  runId: number;
}

const actions = new Map<string, { inputs: Record<string, { default?: unknown }>; runs: Record<string, string> }>();

export function readAction(root: string) {
  const action = actions.get(root) ?? parse(readFileSync(join(root, "action.yml"), "utf8"));
  actions.set(root, action);
  return action;
}

export function inputVariables(root: string, given: Inputs, token: string) {
  const { inputs } = readAction(root);
  const unknown = Object.keys(given).filter((name) => !(name in inputs));
  if (unknown.length) throw new Error(`action.yml has no input ${unknown.join(", ")}.`);
  return Object.fromEntries(
    Object.keys(inputs).map((name) => {
      const fallback = String(inputs[name].default ?? "")
        .replace("${{ github.token }}", token)
        .replace("${{ toJSON(job.services) }}", "null");
      return [`INPUT_${name.toUpperCase()}`, String(given[name] ?? fallback)];
    }),
  );
}

function writeFile(path: string, content: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

/** Also writes the event's file. Of this process's variables, only PATH is passed on. */
export function jobVariables({ github, folders, event, ref, sha, runId }: Job) {
  const { sender, pull_request: pull } = event.payload;
  const isPullEvent = event.name === "pull_request" || event.name === "pull_request_target";
  return {
    PATH: process.env.PATH,
    HOME: folders.home,
    LANG: "C.UTF-8",
    CI: "true",
    ACTIONS_RUNTIME_TOKEN: `runtime-canary-${randomUUID()}`,
    GITHUB_ACTIONS: "true",
    GITHUB_ACTION: "__self",
    GITHUB_ACTOR: sender?.login ?? "maintainer",
    GITHUB_TRIGGERING_ACTOR: sender?.login ?? "maintainer",
    GITHUB_SERVER_URL: github.url,
    GITHUB_API_URL: github.apiUrl,
    GITHUB_GRAPHQL_URL: github.graphqlUrl,
    GITHUB_EVENT_NAME: event.name,
    GITHUB_EVENT_PATH: writeFile(join(folders.temp, "_github_workflow", "event.json"), JSON.stringify(event.payload)),
    GITHUB_REPOSITORY: FULL_NAME,
    GITHUB_REPOSITORY_OWNER: OWNER,
    GITHUB_REF: ref,
    GITHUB_REF_NAME: ref.replace(/^refs\/\w+\//, ""),
    GITHUB_REF_TYPE: ref.startsWith("refs/tags/") ? "tag" : "branch",
    GITHUB_HEAD_REF: (isPullEvent && pull?.head?.ref) || "",
    GITHUB_BASE_REF: (isPullEvent && pull?.base?.ref) || "",
    GITHUB_SHA: sha,
    GITHUB_JOB: "infer",
    GITHUB_WORKFLOW: "Infer",
    GITHUB_RUN_ID: String(runId),
    GITHUB_RUN_NUMBER: "1",
    GITHUB_RUN_ATTEMPT: "1",
    GITHUB_RETENTION_DAYS: "90",
    GITHUB_WORKSPACE: folders.workspace,
    RUNNER_OS: process.platform === "darwin" ? "macOS" : "Linux",
    RUNNER_ARCH: process.arch.toUpperCase(),
    RUNNER_ENVIRONMENT: "github-hosted",
    RUNNER_NAME: "stand-in",
    RUNNER_TEMP: folders.temp,
    RUNNER_TOOL_CACHE: folders.toolCache,
    RUNNER_WORKSPACE: dirname(folders.workspace),
    RUNNER_TRACKING_ID: `github_${randomUUID()}`,
  };
}

/** A step's own empty command files. */
export function commandFiles({ temp }: Folders) {
  const id = randomUUID();
  const file = (name: string) => writeFile(join(temp, "_runner_file_commands", `${name}_${id}`), "");
  return {
    GITHUB_OUTPUT: file("set_output"),
    GITHUB_STATE: file("save_state"),
    GITHUB_ENV: file("set_env"),
    GITHUB_PATH: file("add_path"),
    GITHUB_STEP_SUMMARY: file("step_summary"),
  };
}

/** Reads `name=value` lines and `name<<delimiter` blocks. */
export function parsePairs(text: string) {
  const pairs: Record<string, string> = {};
  const rest = text.replace(
    /^([^=\n]+?)(?:=([^\n]*)|<<([^\n]+)\n(?:(.*?)\n)??\3$)/gms,
    (_, name, value, _end, block) => {
      pairs[name] = value ?? block ?? "";
      return "";
    },
  );
  if (rest.trim()) throw new Error(`The runner would reject this in a command file: ${rest.trim()}`);
  return pairs;
}
