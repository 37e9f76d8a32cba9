import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { referenceFiles } from "../../scripts/reference.js";
import { PROVIDER_INPUTS } from "../../src/config/config.js";
import { configReads } from "../support/config-reads.js";
import { PROJECT, sourcesIn } from "../support/sources.js";

const read = (path: string) => readFileSync(`${PROJECT}/${path}`, "utf8");
const action = parse(read("action.yml"));
const words = (text: string) => text.trim().split(/\s+/);

test.each(Object.entries(referenceFiles()))("%s is what `npm run generate` writes", (path, text) => {
  expect(read(path)).toBe(text);
});

test("action.yml holds no expression that the runner would refuse", () => {
  expect(read("action.yml").match(/\$\{\{.*?\}\}/g)).toEqual(["${{ toJSON(job.services) }}", "${{ github.token }}"]);
  expect(action.description.length).toBeLessThanOrEqual(125);
});

describe("workflows written for the original action", () => {
  const INPUTS = words(`
    github-token github-app-slug github-app-user-id model trigger-phrase direct-prompt version apt languages max-turns
    custom-instructions system-prompt-issue system-prompt-pr system-prompt-pr-fork system-prompt-direct task-issue
    task-pr task-direct bash-allow-append web-fetch-domains vision-model image-model enable-git-operations
    enable-git-hooks hooks-path mirror-agent-logs memory-repo memory-branch memory-sync-on-start memory-sync-on-finish
    memory-deploy-key memory-token review-inline reminders-config dry-run mock-agent-scenario record-demo skills plugins
    skills-discovery skills-repository agents upload-artifacts artifact-extensions debug no-color show-footer
    compact-auto-at enable-heuristic-redaction otel-exporter-otlp-endpoint otel-exporter-otlp-headers otel-service-name
    otel-resource-attributes otel-collector anthropic-api-key openai-api-key google-api-key deepseek-api-key
    groq-api-key mistral-api-key cloudflare-api-key cohere-api-key ollama-cloud-api-key moonshot-api-key minimax-api-key
    nvidia-api-key zai-api-key llamacpp-api-key llamacpp-api-url ollama-api-url`);
  const OUTPUTS = words(`
    result exit-code pr-url run-duration-ms stopped-early timed-out failed-tool-calls-count total-tool-calls-count`);
  const DEFAULTS = {
    "trigger-phrase": "@infer",
    "max-turns": "150",
    "enable-git-operations": "true",
    "enable-git-hooks": "true",
    "hooks-path": ".githooks",
    "review-inline": "false",
    "dry-run": "false",
    "mock-agent-scenario": "happy",
    "record-demo": "false",
    "otel-service-name": "infer-action",
    "otel-collector": "true",
  };

  test("find each of its inputs and outputs, and its defaults", () => {
    expect(INPUTS.filter((name) => !(name in action.inputs))).toEqual([]);
    expect(OUTPUTS.filter((name) => !(name in action.outputs))).toEqual([]);
    for (const [name, value] of Object.entries(DEFAULTS)) expect(action.inputs[name].default, name).toBe(value);
  });
});

describe("nothing in action.yml is idle", () => {
  const code = sourcesIn("src").filter(({ path }) => !/^src\/config\/(inputs|outputs)\.ts$/.test(path));
  const tests = sourcesIn("test").filter(({ path }) => /^test\/(e2e|unit|sandbox)\/|support\/stage/.test(path));
  // The providers' inputs come from one table, and test/unit/providers.test.ts calls every row of it.
  const inputs = Object.keys(action.inputs).filter((name) => !(name in PROVIDER_INPUTS));
  const outputs = Object.keys(action.outputs);

  const member = (object: string, name: string) => `${object}(\\.${name}\\b|\\["${name}"\\])`;
  const key = (name: string) => `[{,]\\s*("${name}":|${name}\\s*[:,}])`;
  const unused = (names: string[], files: typeof code, pattern: (name: string) => string) =>
    names.filter((name) => !files.some(({ text }) => new RegExp(pattern(name)).test(text)));

  test("each input is read by code", () => {
    const reads = configReads();
    // A dry run reads every input that it switches off, which is no use of it.
    const counts = (name, path) => name === "mock-agent-scenario" || !path.startsWith("src/dry-run/");
    expect(inputs.filter((name) => !reads.get(name)?.some((path) => counts(name, path)))).toEqual([]);
    // That file names this input in a message, which is no read.
    expect(reads.get("verify-attempts")).not.toContain("src/report/report.ts");
  });

  test("each input is set by a test", () => {
    const set = (name: string) => `(inputs|Inputs|configWith|ask)\\b[^;]*?${key(name)}|"${name}":`;
    expect(unused(inputs, tests, set)).toEqual([]);
  });

  test("each output is written by code", () => {
    const writers = code.filter(({ path }) => path === "src/report/publish.ts");
    expect(unused(outputs, writers, key)).toEqual([]);
  });

  test("each output is checked by a test", () => {
    expect(unused(outputs, tests, (name) => `${member("outputs", name)}|outputs\\b[^;]*?${key(name)}`)).toEqual([]);
  });
});
