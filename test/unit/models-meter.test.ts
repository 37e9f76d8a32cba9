import { expect, test } from "vitest";
import { CapReached } from "../../src/models/chat.js";
import { converse, KEY } from "../support/model/client.js";
import { PNG_BASE64 } from "../support/model/server.js";
import { bash } from "../support/model/steps.js";

const CLAUDE = "anthropic/claude-sonnet-4-6";
const IMAGE = "openai/gpt-image-2";
const signal = new AbortController().signal;
const using = (input, output, cached = 0) => ({ ...bash("ls"), usage: { input, output, cached } });
const generation = () =>
  new Request("http://127.0.0.1/", { method: "POST", body: JSON.stringify({ model: "other", prompt: "A cat" }) });

test("counts turns, broken attempts, side calls and images as the provider does", async () => {
  const chat = await converse(CLAUDE, [{ cut: true, text: "Half" }, { status: 529 }, using(1000, 50, 400)]);
  await chat.turn();
  await chat.models.complete(CLAUDE, { messages: chat.messages }, signal);
  await chat.models.image(IMAGE, "/images/generations", generation());
  // The server bills nothing for the broken reply's one token.
  expect(chat.metered()).toEqual({ ...chat.server.totals, requests: 4, output: chat.server.totals.output + 1 });
});

test.each([
  [CLAUDE, "", 0.042, 0.15],
  [`gateway/${CLAUDE}`, "", 0.042, 0.15],
  [CLAUDE, `${CLAUDE}: input=1, output=2, cache-read=0.5`, 0.03, 0.02],
  ["ollama/x", "input=1, output=2", 0.05, 0.02],
  ["ollama/x", "input=9, output=9\nollama/x: input=0, output=0", 0, 0],
])("prices %s with %j", async (model, pricing, input, output) => {
  const chat = await converse(model, [using(50_000, 10_000, 40_000)], { inputs: { "model-pricing": pricing } });
  await chat.turn();
  expect(chat.usage().cost).toEqual({ input: expect.closeTo(input, 8), output: expect.closeTo(output, 8) });
});

test("one call without a price makes the total unknown, not smaller", async () => {
  const chat = await converse(CLAUDE, []);
  await chat.models.complete("ollama/gpt-4o", { messages: chat.messages }, signal);
  await chat.turn();
  expect(chat.usage()).toMatchObject({ requests: 2, cost: null });
});

test.each(["ollama/x", "azure/x", "google/x", "openrouter/x/y"])("%s: missing usage is estimated", async (model) => {
  const chat = await converse(model, [{ noUsage: true, text: "word ".repeat(400) }]);
  chat.messages.push({ role: "user", content: "x".repeat(40_000) });
  const { inputTokens, outputTokens } = await chat.turn();
  expect([Math.round(inputTokens / 1000), Math.round(outputTokens / 100)]).toEqual([10, 5]);
  expect(chat.usage()).toMatchObject({ inputTokens, outputTokens, estimated: true });
});

test.each([
  ["max-total-tokens", "10000", "it used 10,000 tokens, and `max-total-tokens` is 10,000 tokens"],
  ["max-cost-usd", "0.95", "it used $1.00, and `max-cost-usd` is $0.95"],
])("%s warns, then lets no call start", async (input, cap, cause) => {
  const inputs = { [input]: cap, "model-pricing": "input=100, output=100" };
  const chat = await converse(CLAUDE, using(900, 100), { inputs });
  const near: boolean[] = [];
  while (near.length < 10) {
    await chat.turn();
    near.push(chat.models.nearCap());
  }
  expect(near.indexOf(true)).toBe(7);
  const error = await chat.turn().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(CapReached);
  expect(error.message).toContain(cause);
  expect(error.remedy).toContain(input);
  await expect(chat.models.image(IMAGE, "/images/generations", generation())).rejects.toThrow(CapReached);
  expect(chat.server.requests).toHaveLength(10);
});

test("large calls bring the warning forward", async () => {
  const chat = await converse(CLAUDE, using(3400, 100), { inputs: { "max-total-tokens": "10000" } });
  await chat.turn();
  expect(chat.models.nearCap()).toBe(true);
});

test("a retry does not start past the cap", async () => {
  const chat = await converse(CLAUDE, { ...using(600, 0), cut: true }, { inputs: { "max-total-tokens": "1000" } });
  await expect(chat.turn()).rejects.toThrow(CapReached);
  expect(chat.server.requests).toHaveLength(2);
});

test("a reply that breaks off before its usage counts by estimate, and a refused call does not", async () => {
  const chat = await converse("openai/gpt-4o", [{ status: 503 }, { cut: true, text: "Half" }, using(1000, 50)]);
  await chat.turn();
  expect(chat.usage()).toMatchObject({ requests: 2, estimated: true });
  expect(chat.usage().inputTokens).toBeGreaterThan(1000);
});

test("a cost cap needs a price", async () => {
  const chat = await converse("nvidia/x", [], { inputs: { "max-cost-usd": "1" } });
  const needsPricing = { remedy: expect.stringContaining("`model-pricing`") };
  await expect(chat.models.prepare("nvidia/x")).rejects.toMatchObject(needsPricing);
  await expect(chat.turn()).rejects.toMatchObject(needsPricing);
  expect(chat.server.requests).toEqual([]);
});

test.each([
  ["openai/gpt-4o", "", 128_000],
  ["anthropic/claude-haiku-4-5", "", 200_000],
  ["anthropic/claude-haiku-4-5", "50000", 50_000],
  ["anthropic/claude-opus-9", "", 1_000_000],
  ["bedrock/eu.anthropic.claude-opus-9-v1:0", "", 1_000_000],
  ["openai/gpt-9", "", 1_050_000],
  ["google/gemini-2.5-pro", "", 1_048_576],
  ["openai/qwen3", "", 128_000],
  ["nvidia/unknown", "", 128_000],
  ["llamacpp/unknown", "", 32_000],
])("the context window of %s, given %j", async (model, given, contextWindow) => {
  const { models } = await converse(model, [], { inputs: { "context-window": given } });
  expect(await models.prepare(model)).toMatchObject({ contextWindow });
});

test("an image call goes to the run's own model, with the key", async () => {
  const { models, server } = await converse(IMAGE, []);
  const response = await models.image(IMAGE, "/v1/images/generations", generation());
  expect(await response.json()).toMatchObject({ data: [{ b64_json: PNG_BASE64 }] });
  expect(server.requests[0]).toMatchObject({
    path: "/openai/v1/images/generations",
    headers: { authorization: `Bearer ${KEY}` },
    json: { model: "gpt-image-2", prompt: "A cat" },
  });
});

test("an image edit keeps its file", async () => {
  const { models, server, usage } = await converse(IMAGE, [], { side: { noUsage: true } });
  const body = new FormData();
  body.set("model", "other");
  body.set("image", new Blob(["pixels"], { type: "image/png" }), "cat.png");
  await models.image(IMAGE, "/images/edits", new Request("http://127.0.0.1/", { method: "POST", body }));
  const [{ headers, body: sent }] = server.requests;
  const form = await new Response(sent, { headers: { "content-type": `${headers["content-type"]}` } }).formData();
  expect([form.get("model"), await (form.get("image") as File).text()]).toEqual(["gpt-image-2", "pixels"]);
  expect(usage().estimated).toBe(true);
});

test("a failed image call gives its cause", async () => {
  const { models } = await converse(IMAGE, [], { side: { status: 401 } });
  await expect(models.image(IMAGE, "/images/generations", generation())).rejects.toThrow("did not accept the key");
  await expect(models.image(CLAUDE, "/images/generations", generation())).rejects.toThrow("no image endpoint");
});

test("calls that start together cannot pass a cap together", async () => {
  const chat = await converse(CLAUDE, () => using(900, 100), { inputs: { "max-total-tokens": "1500" } });
  const results = await Promise.allSettled(Array.from({ length: 10 }, () => chat.turn()));
  expect(results.filter(({ status }) => status === "fulfilled")).toHaveLength(2);
  expect(chat.server.requests).toHaveLength(2);
});
