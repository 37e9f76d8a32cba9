import { expect, test } from "vitest";
import { baseUrlOf, resolveModel } from "../../src/models/target.js";
import { configOf } from "../support/model/client.js";

const openai = { "openai-api-key": "k" };
const AWS = { AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "secret" };

test.each([
  ["openai/gpt-5", openai, {}, "openai/gpt-5"],
  ["OpenAI/GPT-5", openai, {}, "openai/GPT-5"],
  ["gpt-5", openai, {}, "openai/gpt-5"],
  ["gpt-5", openai, AWS, "openai/gpt-5"],
  ["nova", {}, AWS, "bedrock/nova"],
  ["qwen3:8b", { "ollama-api-url": "http://127.0.0.1:1" }, {}, "ollama/qwen3:8b"],
  ["ollama-cloud/qwen3", { "ollama-cloud-api-key": "k" }, {}, "ollama_cloud/qwen3"],
  ["openrouter/openai/gpt-5", { "openrouter-api-key": "k" }, {}, "openrouter/openai/gpt-5"],
])("resolves %s", (name, inputs, env, expected) => {
  expect(resolveModel(name, configOf(inputs), env)).toBe(expected);
});

test.each([
  ["", openai, "`model`"],
  ["openai/", openai, "`model`"],
  ["gpt-5", {}, "provider/name"],
  ["gpt-5", { ...openai, "groq-api-key": "k" }, "`openai/gpt-5` or `groq/gpt-5`"],
  ["constructor/x", openai, "openai, anthropic"],
  ["anthropic/x", openai, "`anthropic-api-key`"],
  ["ollama_cloud/x", openai, "`ollama-cloud-api-key`"],
  ["llamacpp/x", openai, "`llamacpp-api-url`"],
  ["cloudflare/@cf/x", { "cloudflare-api-key": "k" }, "`cloudflare-api-url`"],
  ["azure/x", { "azure-api-key": "k" }, "`azure-api-url`"],
  ["bedrock/x", {}, "aws-actions/configure-aws-credentials"],
  ["vertex/x", {}, "google-github-actions/auth"],
])("refuses %j", (name, inputs, remedy) => {
  expect(() => resolveModel(name, configOf(inputs), {})).toThrow(
    expect.objectContaining({ remedy: expect.stringContaining(remedy) }),
  );
});

test("access comes from a key or a login", () => {
  const config = configOf(openai);
  for (const id of ["openai", "bedrock"]) expect(resolveModel(`${id}/x`, config, AWS)).toBe(`${id}/x`);
  for (const id of ["anthropic", "vertex"]) expect(() => resolveModel(`${id}/x`, config, AWS)).toThrow("no key");
});

test.each([
  ["ollama", "http://box:11434/", "http://box:11434/v1"],
  ["ollama", "http://box:11434/v1", "http://box:11434/v1"],
  ["azure", "https://team.openai.azure.com/", "https://team.openai.azure.com/openai/v1"],
  ["azure", "", "https://env.openai.azure.com/openai/v1"],
  ["openai", "http://box", "http://box"],
])("the base URL of %s, given %j", (id, url, expected) => {
  expect(baseUrlOf(id, configOf({ [`${id}-api-url`]: url }), { AZURE_RESOURCE_NAME: "env" })).toBe(expected);
});
