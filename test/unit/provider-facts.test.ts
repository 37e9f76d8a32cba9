// What each provider's SDK and guides say that it wants, against what the action sends.
import { expect, test, vi } from "vitest";
import { readJob } from "../../src/config/job.js";
import { resourceOf } from "../../src/features/telemetry/signals.js";
import { log } from "../../src/lib/log.js";
import { CapReached, ContextOverflow, ModelUnavailable } from "../../src/models/chat.js";
import { withFallbacks } from "../../src/models/models.js";
import { configOf, converse, TOOLS } from "../support/model/client.js";
import { bash, say } from "../support/model/steps.js";

const CLAUDE = "anthropic/claude-opus-4-8";
const PROFILE = "bedrock/arn:aws:bedrock:us-east-1:1:application-inference-profile/x";
const signal = new AbortController().signal;
const sent = (chat) => chat.server.requests.map(({ json }) => json);
const refusing = (pattern, body) => (request) => (pattern.test(request.body) ? { status: 400, body } : bash("ls"));

async function firstRequest(model, effort = "") {
  const chat = await converse(model, [], { inputs: { "reasoning-effort": effort } });
  await chat.turn();
  return chat.server.requests[0];
}

test("the README's model thinks, caches and is priced with no further input", async () => {
  const chat = await converse(CLAUDE, [{ text: "Hi", usage: { input: 1e5, cached: 9e4, output: 1000 } }]);
  await chat.turn();
  expect(sent(chat)[0]).toMatchObject({ thinking: { type: "adaptive" }, max_tokens: 128_000 });
  expect(sent(chat)[0].messages[0].content[0].cache_control).toEqual({ type: "ephemeral" });
  expect(chat.usage().cost).toEqual({ input: expect.closeTo(0.095, 8), output: expect.closeTo(0.025, 8) });
  expect(await chat.models.prepare(CLAUDE)).toEqual({ contextWindow: 1e6 });
});

test.each([
  ["bedrock/us.anthropic.claude-sonnet-4-6", "", '"thinking":{"type":"adaptive"}'],
  ["openrouter/anthropic/claude-opus-4.8", "", '"reasoning":{"enabled":true}'],
  ["anthropic/claude-sonnet-4-6", "xhigh", '"effort":"high"'],
  [CLAUDE, "xhigh", '"effort":"xhigh"'],
  ["bedrock/us.anthropic.claude-opus-4-8", "xhigh", '"maxTokens":64000'],
  ["google/gemini-3.1-pro-preview", "minimal", '"thinkingLevel":"low"'],
  ["google/gemini-3.5-flash", "minimal", '"thinkingLevel":"minimal"'],
  ["google/gemini-2.5-pro", "none", '"thinkingBudget":128'],
  ["openai/gpt-5.6", "minimal", '"reasoning_effort":"low"'],
  ["openai/gpt-5-mini", "none", '"reasoning_effort":"minimal"'],
  ["mistral/devstral", "", '"prompt_cache_key":"'],
  ["moonshot/kimi-k2.5", "", '"prompt_cache_key":"'],
  [`gateway/${CLAUDE}`, "", '"content":"Fix add().","cache_control":{"type":"ephemeral"}'],
  [PROFILE, "", '"cachePoint"'],
])("%s at effort %j is sent %s", async (model, effort, part) => {
  expect((await firstRequest(model, effort)).body).toContain(part);
});

test.each(["anthropic/claude-haiku-4-5", "openrouter/anthropic/claude-sonnet-4.5", "anthropic/MiniMax-M2"])(
  "%s is not asked to think adaptively",
  async (model) => expect((await firstRequest(model)).body).not.toMatch(/thinking|reasoning/),
);

test("xAI gets its cache key as a header", async () => {
  expect((await firstRequest("xai/grok-4")).headers["x-grok-conv-id"]).toMatch(/^\w{32}$/);
});

test("a proxy for OpenAI gets the Responses API once the model refuses chat completions", async () => {
  const body = "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions.";
  const chat = await converse("openai/gpt-5.6", [{ status: 400, body }, bash("ls")]);
  await chat.turn();
  await chat.turn();
  expect(chat.server.requests.map(({ path }) => path.split("/").at(-1))).toEqual([
    "completions",
    "responses",
    "responses",
  ]);
});

test.each([
  ["llamacpp/x", /stream_options/, "Unknown field: stream_options"],
  ["mistral/x", /prompt_cache_key/, "prompt_cache_key: Extra inputs are not permitted"],
  [PROFILE, /cachePoint/, "You invoked an unsupported model or your request did not allow prompt caching."],
  [CLAUDE, /effort/, "This model does not support effort level 'xhigh'."],
])("%s is asked again without %s, from then on", async (model, field, message) => {
  const chat = await converse(model, refusing(field, message), { inputs: { "reasoning-effort": "xhigh" } });
  await chat.turn();
  await chat.turn();
  expect(chat.server.requests.map(({ body }) => field.test(body))).toEqual([true, false, false]);
});

test("a guessed window and a package's warning are logged, the warning once", async () => {
  const info = vi.spyOn(log, "info");
  const chat = await converse("anthropic/claude-opus-5-5", [], { inputs: { "reasoning-effort": "none" } });
  await chat.models.prepare("anthropic/claude-opus-9");
  await chat.turn();
  await chat.turn();
  expect(info.mock.calls.flat()).toEqual([
    expect.stringMatching(/taken as 1,000,000 tokens, as for claude-opus/),
    expect.stringMatching(/claude-opus-5-5: .*thinking/),
  ]);
  info.mockRestore();
});

test.each([
  ["openai/gpt-5.4", 272_000],
  ["anthropic/claude-haiku-5-5", 100_000],
])("the price of %s rises at %i tokens", async (model, priceStep) => {
  expect(await (await converse(model, [])).models.prepare(model)).toMatchObject({ priceStep });
});

test.each([say("x".repeat(40_000)), bash("x".repeat(40_000))])("a broken stream counts what it sent", async (step) => {
  const chat = await converse(CLAUDE, [{ ...step, cut: true }, say("")]);
  await chat.turn();
  expect(Math.round(chat.usage().outputTokens / 1000)).toBe(10);
  expect(chat.usage().estimated).toBe(true);
});

test("a stream that runs far past the cap is stopped", async () => {
  const step = { text: "x".repeat(8000), calls: bash("y".repeat(2e6)).calls, chunkBytes: 4000 };
  const chat = await converse(CLAUDE, step, { inputs: { "max-cost-usd": "0.01" } });
  await expect(chat.turn()).rejects.toThrow(CapReached);
  expect([chat.usage().outputTokens, chat.server.requests.length]).toEqual([2000, 1]);
});

test("a reply that thinking filled is asked for again with more room, as far as the model allows", async () => {
  const full = { thinking: "Hm", finish: "length" };
  const chat = await converse("deepseek/x", [full, full, { status: 400, body: "Invalid max_tokens" }, say("Yes")]);
  expect((await chat.turn()).text).toBe("Yes");
  expect(sent(chat).map(({ max_tokens }) => max_tokens)).toEqual([32_000, 64_000, 128_000, 64_000]);
});

test("Claude's cache is kept warm between turns, while that is cheaper than a miss, and the meter counts it", async () => {
  const chat = await converse(CLAUDE, say("Hi"), { patience: { pingMs: 1 } });
  await chat.turn();
  await vi.waitFor(() => expect(chat.usage().requests).toBe(12), 20_000);
  const [first, ...pings] = sent(chat);
  expect(pings).toEqual(Array(11).fill({ ...first, max_tokens: 1 }));
  expect(chat.metered()).toEqual(chat.server.totals);
});

test.each([
  [
    CLAUDE,
    { status: 429, body: { error: { message: "No", details: { error_code: "enforced_spend_limit_reached" } } } },
  ],
  ["openai/gpt-5.4", { status: 429, body: { error: { message: "No", code: "project_spend_limit_exceeded" } } }],
  [
    "google/x",
    { status: 429, body: { error: { message: "No", details: [{ quotaId: "GenerateRequestsPerDayPerProject" }] } } },
  ],
  [CLAUDE, { status: 429, headers: { "x-should-retry": "false" } }],
])("%s is not asked again after %j", async (model, step) => {
  const chat = await converse(model, step);
  await expect(chat.turn()).rejects.toThrow(step.headers ? "rate limit" : "is used up");
  expect(chat.server.requests).toHaveLength(1);
});

const ending = (reason) => ({ text: "Half", rewrite: [/"(stop|STOP|end_turn)"/, JSON.stringify(reason)] });

test("each finish reason is taken for what it is", async () => {
  const after = async (model, step) => (await converse(model, [step, say("Whole")])).turn();
  await expect(after("zai/x", ending("sensitive"))).rejects.toThrow("refused to answer");
  await expect(after("zai/x", ending("model_context_window_exceeded"))).rejects.toThrow(ContextOverflow);
  await expect(after(CLAUDE, ending("model_context_window_exceeded"))).rejects.toThrow(ContextOverflow);
  expect((await after("zai/x", ending("network_error"))).text).toBe("Whole");
  expect((await after("zai/x", ending("eos_token"))).text).toBe("Half");
  expect((await after("google/x", ending("UNEXPECTED_TOOL_CALL"))).brokenCall).toBe(true);
  expect((await after("google/x", say(""))).text).toBe("Whole");
});

test("a stream that closes with its usage needs no finish reason", async () => {
  const chat = await converse("llamacpp/x", [{ ...bash("ls"), rewrite: [/(?<="finish_reason":)"\w+"/, "null"] }]);
  expect((await chat.turn()).toolCalls).toHaveLength(1);
  expect(chat.metered()).toEqual(chat.server.totals);
  expect(chat.usage().estimated).toBe(false);
});

test("a refusal gives its reason", async () => {
  const details = '"refusal","stop_details":{"type":"refusal","category":"cyber","explanation":"An exploit."}';
  const chat = await converse(CLAUDE, { finish: "refusal", rewrite: ['"refusal"', details] });
  await expect(chat.turn()).rejects.toThrow("cyber: An exploit.");
});

test("a provider that has answered gets longer to come back", async () => {
  const chat = await converse("ollama/x", [bash("ls")]);
  await chat.turn();
  await chat.server.close();
  await expect(chat.turn()).rejects.toThrow(/could not be reached \(2\d attempts/);
});

test("telemetry names a provider as the conventions do", () => {
  const nameOf = (id) =>
    resourceOf({ config: configOf({}), job: readJob({}), journal: { task: {}, run: { model: `${id}/x` } } })[
      "gen_ai.provider.name"
    ];
  expect(["bedrock", "google", "azure", "xai", "zai"].map(nameOf)).toEqual([
    "aws.bedrock",
    "gcp.gemini",
    "azure.ai.openai",
    "x_ai",
    "zai",
  ]);
});

async function chainOf(models, script, inputs = {}) {
  const chat = await converse(models[0], script, { inputs });
  const takeOvers = [];
  const chain = withFallbacks(chat.models, models, async (...told) => void takeOvers.push(told));
  return {
    ...chat,
    takeOvers,
    ask: (model = models[0]) => chain.complete(model, { messages: chat.messages, tools: TOOLS }, signal),
  };
}

test.each([{ status: 529, headers: { "retry-after": "31" } }, { status: 402 }, { status: 404 }, { finish: "refusal" }])(
  "after %j the next model takes over the conversation for good",
  async (fault) => {
    const first = { thinking: "Hm", calls: [{ name: "Bash", args: {}, id: "toolu_01:long" }] };
    const chat = await chainOf([CLAUDE, "mistral/x"], [first, fault, say("One"), say("Two")]);
    await chat.turn();
    expect([(await chat.ask()).text, (await chat.ask()).text]).toEqual(["One", "Two"]);
    expect(chat.server.requests.map(({ path }) => path.split("/")[1])).toEqual([
      "anthropic",
      "anthropic",
      "mistral",
      "mistral",
    ]);
    const [call, result] = sent(chat)[2].messages.slice(2);
    expect(call.tool_calls[0].id).toMatch(/^\w{9}$/);
    expect(result).toMatchObject({ tool_call_id: call.tool_calls[0].id, content: "add.js" });
    expect(chat.takeOvers).toEqual([["mistral/x", expect.stringContaining("Anthropic")]]);
  },
);

test("Gemini can take over calls that it did not sign", async () => {
  const chat = await chainOf([CLAUDE, "google/gemini-3.1-pro-preview"], [bash("ls"), { status: 404 }]);
  await chat.turn();
  await chat.ask();
  expect(chat.server.requests[2].body).toContain("skip_thought_signature_validator");
});

test("no model takes over from a bad key, a cap, the last model or one outside the chain", async () => {
  const models = [CLAUDE, "mistral/x"];
  await expect((await chainOf(models, [{ status: 401 }])).ask()).rejects.toThrow("accept the key");
  await expect((await chainOf(models, { status: 404 })).ask()).rejects.toThrow("Mistral does not know");
  await expect((await chainOf(models, [{ status: 404 }])).ask("zai/x")).rejects.toThrow(ModelUnavailable);
  const capped = await chainOf(models, [{ finish: "refusal" }], { "max-total-tokens": "10" });
  await expect(capped.ask()).rejects.toThrow(CapReached);
  expect(capped.server.requests).toHaveLength(1);
});
