import { join } from "node:path";
import type { BrokerAddress } from "../broker/server.js";
import type { Config } from "../config/config.js";
import type { Env } from "../config/job.js";
import { log } from "../lib/log.js";
import { holdsSecret } from "../lib/redact.js";
import type { RunContext } from "../run/context.js";
import { gatewayName } from "./gateway.js";

const REMINDERS = {
  focus: "Keep to the request, and keep your todos current.",
  repeated: "{tool_name} has failed {count} times with the same arguments. Check your assumptions and try another way.",
  stalled:
    "These todos are still open:\n{todo_list}Do them now, or mark the finished ones completed. If you cannot go on, say why.",
  truncated: "Your reply was cut off at the length limit. Continue, in smaller pieces.",
};

/** Whatever else the CLI's system message holds is added to the action's prompt. */
export const PROMPT_PLACEHOLDER = "[infer-action system prompt]";

const GITHUB_DOMAINS = ["github.com", "githubusercontent.com"];
const A_DAY = "86400";

const UNUSED_TOOLS = ["AGENT", "WAIT", "WEB_SEARCH", "SCHEDULE", "ASK_USER_QUESTION", "BASH_BACKGROUND_SHELLS"];
const IMAGE_TOOLS = ["IMAGE_GENERATION", "IMAGE_EDIT", "IMAGE_VARIATION"];

const all = (names: string[], variable: (name: string) => string, value: string) =>
  Object.fromEntries(names.map((name) => [`INFER_${variable(name)}`, value]));

/** The step's own `INFER_*` variables may not set these: they lead round the broker, or hold a credential. */
const RESERVED =
  /^INFER_(GATEWAY|SUBAGENT|STORAGE|MEMORY_BACKEND|TOOLS_BASH_MODE|CHANNELS)_|_(KEY|TOKEN|SECRET|PASSWORD|HEADERS)$/;

export function remindersFor(config: Config): string {
  const reminders = [
    { name: "focus", hook: "pre_stream", trigger: "interval", interval: 25, text: REMINDERS.focus },
    {
      name: "repeated-failure",
      hook: "post_tool",
      trigger: "on_repeated_failure",
      threshold: 3,
      text: REMINDERS.repeated,
    },
    { name: "open-todos", hook: "post_stream", trigger: "on_stalled_todos", threshold: 2, text: REMINDERS.stalled },
    { name: "cut-off", hook: "post_stream", trigger: "on_truncation", text: REMINDERS.truncated },
  ].map((reminder) => ({ ...reminder, text: `<system-reminder>${reminder.text}</system-reminder>` }));
  return config["reminders-config"] || JSON.stringify({ enabled: true, reminders }, null, 1);
}

export function fetchDomains(config: Config, jobEnv: Env): string[] {
  const given = config["web-fetch-domains"];
  const more =
    jobEnv.INFER_TOOLS_WEB_FETCH_ALLOWED_DOMAINS?.toLowerCase()
      .split(/[\s,]+/)
      .filter(Boolean) ?? [];
  return [...(given.length > 0 ? given : GITHUB_DOMAINS), ...more];
}

/** The CLI's variables: our defaults, then the step's own and the features', then what nothing may change. */
export function cliVariables(
  { config, job: { env: jobEnv, workspace }, folders }: RunContext,
  broker: BrokerAddress,
  options: CliOptions,
): Env {
  const given = Object.entries(jobEnv).filter(([name]) => name.startsWith("INFER_"));
  const fromStep = given.filter(([name, value]) => !RESERVED.test(name) && !holdsSecret(value));
  const dropped = given.filter((entry) => !fromStep.includes(entry)).map(([name]) => name);
  if (dropped.length > 0) {
    log.warning(
      `The CLI does not get ${dropped.join(", ")}: the action holds the keys. For a gateway, set \`gateway-api-url\`.`,
    );
  }
  return {
    ...all([...UNUSED_TOOLS, ...IMAGE_TOOLS], (tool) => `TOOLS_${tool}_ENABLED`, "false"),
    ...all(
      ["TELEMETRY", "A2A", "MEMORY", "AGENT_SKILLS", "CONVERSATION_TITLE_GENERATION"],
      (part) => `${part}_ENABLED`,
      "false",
    ),
    INFER_TOOLS_SAFETY_REQUIRE_APPROVAL: "false",
    INFER_TOOLS_WEB_FETCH_ENABLED: "true",
    INFER_TOOLS_SANDBOX_PROTECTED_PATHS: ".git/",
    // The CLI splits this at spaces. Inside the sandbox the mounts decide.
    INFER_TOOLS_SANDBOX_DIRECTORIES:
      config.sandbox || /\s/.test(workspace + folders.root) ? "/" : `${workspace} ${folders.agent} ${folders.shared}`,
    INFER_AGENT_SYSTEM_PROMPT_WITH_DEFAULTS: "false",
    INFER_REMINDERS_CONFIG: remindersFor(config),
    INFER_LOGGING_DEBUG: String(config.debug),
    ...Object.fromEntries(fromStep),
    ...optionVariables(options, jobEnv, broker),

    HOME: folders.cliHome,
    INFER_GATEWAY_RUN: "false",
    INFER_GATEWAY_MOCK: "false",
    INFER_GATEWAY_URL: broker.url,
    INFER_GATEWAY_API_KEY: broker.token,
    INFER_GATEWAY_TIMEOUT: A_DAY,
    INFER_CLIENT_TIMEOUT: A_DAY,
    // The action counts the turns. The CLI would stop at 50.
    INFER_AGENT_MAX_TURNS: "1000000",
    INFER_CLIENT_RETRY_ENABLED: "false",
    INFER_CLIENT_STALL_THRESHOLD_SEC: "0",
    INFER_LOGGING_DIR: join(folders.agent, "logs"),
    INFER_LOGGING_STDOUT: "false",
    INFER_STORAGE_TYPE: "jsonl",
    INFER_STORAGE_JSONL_PATH: join(folders.agent, "conversations"),
    INFER_PROMPTS_AGENT_SYSTEM_PROMPT: PROMPT_PLACEHOLDER,
    // The base's AGENTS.md is in our prompt.
    INFER_AGENT_AGENTS_MD_ENABLED: "false",
    // The action compacts, and reads results from the CLI's output, so its renderings of them can be tiny.
    INFER_COMPACT_ENABLED: "false",
    INFER_TOOLS_MAX_RESULT_BYTES: "1000",
    // A subagent inlines any file that the model names, and writes even when it is read-only.
    INFER_TOOLS_AGENT_ENABLED: "false",
    // Only the CLI's hooks run commands through it, and the action checks those itself.
    INFER_TOOLS_BASH_ALLOW_APPEND: ".*",
  };
}

// The CLI's optional parts, which features turn on.

export interface CliOptions {
  /** The folder that the Memory tool works on. */
  memoryFolder?: string;
  /** The model behind the tools that make images. */
  imageModel?: string;
  /** The model behind ImageDecode. */
  visionModel?: string;
  /** The CLI's spans and metrics wait in `folder`. They join the trace of `traceparent`. */
  telemetry?: { folder: string; resource: Record<string, string>; traceparent: string };
}

/** The CLI is killed when a run is cut short, and loses what it has not sent. */
const FLUSH_SECONDS = "5";

function imageVariables(model: string, jobEnv: Env): Env {
  const entries = ["GENERATION", "EDIT", "VARIATION"].flatMap((tool) => {
    const prefix = `INFER_TOOLS_IMAGE_${tool}`;
    return [
      [`${prefix}_ENABLED`, jobEnv[`${prefix}_ENABLED`] ?? "true"],
      [`${prefix}_MODEL`, gatewayName(model)],
      [`${prefix}_REQUIRE_APPROVAL`, "false"],
    ];
  });
  return Object.fromEntries(entries);
}

function optionVariables(options: CliOptions, jobEnv: Env, broker: BrokerAddress): Env {
  const { memoryFolder, imageModel, visionModel, telemetry } = options;
  return {
    ...(memoryFolder && {
      INFER_MEMORY_ENABLED: "true",
      INFER_MEMORY_DIR: memoryFolder,
      INFER_MEMORY_BACKEND_TYPE: "local",
      INFER_PROMPTS_TOOLS_MEMORY_DESCRIPTION: "Read, write or delete a fact that outlasts this run.",
    }),
    ...(imageModel && imageVariables(imageModel, jobEnv)),
    ...(visionModel && {
      INFER_VISION_ANNOTATOR_ENABLED: "true",
      INFER_VISION_ANNOTATOR_MODEL: gatewayName(visionModel),
    }),
    // The CLI exports to the broker with the run's token, and never learns of the real collector.
    ...(telemetry && {
      INFER_TELEMETRY_ENABLED: "true",
      INFER_TELEMETRY_OTLP_ENDPOINT: broker.url,
      INFER_TELEMETRY_OTLP_INTERVAL: FLUSH_SECONDS,
      OTEL_EXPORTER_OTLP_HEADERS: `authorization=Bearer%20${broker.token}`,
      OTEL_RESOURCE_ATTRIBUTES: Object.entries(telemetry.resource)
        .map(([key, value]) => `${key}=${encodeURIComponent(value)}`)
        .join(","),
      TRACEPARENT: telemetry.traceparent,
    }),
  };
}
