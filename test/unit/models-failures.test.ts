import { expect, test } from "vitest";
import { ActionError } from "../../src/lib/errors.js";
import { addSecret } from "../../src/lib/redact.js";
import { converse } from "../support/model/client.js";
import { startModelServer } from "../support/model/server.js";
import { say } from "../support/model/steps.js";

const GPT = "openai/gpt-5.4";
const CLAUDE = "anthropic/claude-opus-4-8";
const GEMINI = "google/gemini-2.5-pro";

const http = (status, error, headers?) => ({ status, body: typeof error === "string" ? error : { error }, headers });
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );

const googleRateLimit = (retryDelay) =>
  http(429, {
    code: 429,
    status: "RESOURCE_EXHAUSTED",
    message: "You exceeded your current quota, please check your plan and billing details.",
    details: [{ retryDelay }],
  });

test.each([
  [GEMINI, http(400, "API key not valid. Please pass a valid API key."), 1, "accept the key", "google-api-key"],
  ["xai/grok-4", http(400, "Incorrect API key provided"), 1, "accept the key", "xai-api-key"],
  [CLAUDE, http(403, "Request not allowed"), 1, "denied access", "anthropic-api-key"],
  [GPT, http(429, { message: "Quota", code: "insufficient_quota" }), 1, "out of credit", "openai-api-key"],
  [CLAUDE, http(400, "Your credit balance is too low"), 1, "out of credit", "anthropic-api-key"],
  ["deepseek/x", http(402, "Pay"), 1, "out of credit", "deepseek-api-key"],
  ["moonshot/x", http(429, { message: "No", type: "exceeded_current_quota_error" }), 1, "out of credit", "moonshot"],
  ["zai/x", http(429, { code: "1113", message: "余额不足" }), 1, "out of credit", "zai-api-key"],
  [GPT, http(429, "Slow down"), 21, "rate limit", "`model`"],
  [GPT, http(429, "Slow down", { "retry-after": "301" }), 1, "asked to wait 301 s", "`model`"],
  [GPT, http(429, "Slow down", { "retry-after": "Fri, 01 Jan 2100 00:00:00 GMT" }), 1, "rate limit", "`model`"],
  [GEMINI, googleRateLimit("3600s"), 1, "rate limit", "`model`"],
  ["bedrock/x", { status: 429, body: { message: "Too many tokens, please wait" } }, 21, "rate limit", "`model`"],
  [CLAUDE, http(529, "Overloaded"), 21, "overloaded", "`model`"],
  [
    CLAUDE,
    { streamError: { type: "error", error: { type: "overloaded_error", message: "Busy" } } },
    21,
    "overloaded",
    "`model`",
  ],
  ["openrouter/x/y", { streamError: { error: { code: 402, message: "Pay" } } }, 1, "out of credit", "openrouter"],
  [GPT, http(500, "Oops"), 7, "internal error", "`model`"],
  [CLAUDE, http(404, "model: claude-opus-4-8"), 1, `does not know the model \`${CLAUDE}\``, "`model`"],
  ["deepseek/x", http(400, "Model Not Exist"), 1, "does not know the model", "`model`"],
  [CLAUDE, http(400, "prompt is too long: 210000 tokens > 200000 maximum"), 1, "too long", "context-window"],
  [GPT, http(400, { message: "No", code: "context_length_exceeded" }), 1, "too long", "compact-auto-at"],
  [GPT, http(429, "Request too large for gpt-5.4 on tokens per min"), 1, "too long", "context-window"],
  [GPT, { cut: true, text: "Half" }, 4, "cut its reply short", "openai-api-url"],
  [CLAUDE, { finish: "refusal" }, 1, "refused to answer", "`model`"],
  [GEMINI, { finish: "refusal" }, 1, "SAFETY", "`model`"],
  ["azure/gpt-5", { finish: "refusal", text: "Well" }, 1, "content filter", "`model`"],
  [GPT, http(400, "Unsupported value"), 1, "rejected the request (HTTP 400): Unsupported value", "reasoning-effort"],
  ["mistral/x", { status: 422, body: { detail: "Extra inputs" } }, 1, "Extra inputs", "`model`"],
])("%s answers %j", async (model, fault, attempts, cause, remedy) => {
  const chat = await converse(model, fault);
  const error = await failureOf(chat.turn());
  expect(error).toBeInstanceOf(ActionError);
  expect(error.message).toContain(cause);
  expect(error.remedy).toContain(remedy);
  expect(chat.server.requests).toHaveLength(attempts);
});

test("recovers from a rate limit, an overload and a cut stream in one call", async () => {
  const chat = await converse(GEMINI, [googleRateLimit("0.001s"), http(503, "Busy"), { cut: true }, say("Whole")]);
  expect((await chat.turn()).text).toBe("Whole");
});

test("adds up the waits that a provider asks for", async () => {
  const chat = await converse(GPT, http(429, "Wait", { "retry-after-ms": "4" }), { patience: { totalWaitMs: 10 } });
  await expect(chat.turn()).rejects.toThrow("3 attempts");
});

test("backs off when a provider asks for no wait", async () => {
  const patience = { firstWaitMs: 8, longestWaitMs: 100, totalWaitMs: 10 };
  const chat = await converse(GPT, http(429, "Wait", { "retry-after": "0" }), { patience });
  await expect(chat.turn()).rejects.toThrow("(HTTP 429, 2 attempts)");
});

test("gives up on a provider that stays silent", async () => {
  const chat = await converse(GPT, { hang: true }, { patience: { silenceMs: 30 } });
  await expect(chat.turn()).rejects.toThrow("OpenAI went silent (2 attempts)");
});

test("names the URL of a server that is not there", async () => {
  const gone = await startModelServer();
  await gone.close();
  const chat = await converse("ollama/x", [], { inputs: { "ollama-api-url": gone.urlFor("ollama") } });
  const error = await failureOf(chat.turn());
  expect(error.message).toMatch(/Ollama could not be reached.*ECONNREFUSED/);
  expect(error.remedy).toContain("ollama-api-url");
});

test("does not carry the key along a redirect", async () => {
  const other = await startModelServer();
  const chat = await converse(CLAUDE, http(307, "Moved", { location: `${other.urlFor("anthropic")}/messages` }));
  const error = await failureOf(chat.turn());
  await other.close();
  expect(error.remedy).toContain("anthropic-api-url");
  expect(other.requests).toEqual([]);
});

test("keeps a secret that the provider repeats out of the cause", async () => {
  addSecret("a-secret-that-is-echoed");
  const chat = await converse(GPT, http(401, `${"x".repeat(390)} a-secret-that-is-echoed`));
  expect((await failureOf(chat.turn())).message).not.toContain("a-secret");
});

test.each([
  ["while the provider is silent", { hang: true }],
  ["while waiting to retry", http(429, "Wait", { "retry-after": "200" })],
])("stops when told to, %s", async (_, step) => {
  const chat = await converse(GPT, step);
  const stop = new AbortController();
  const failure = failureOf(chat.turn(stop.signal));
  await chat.server.waitForRequest(1);
  setTimeout(() => stop.abort(new Error("Cancelled")), 20);
  expect((await failure).message).toBe("Cancelled");
  expect(chat.server.requests).toHaveLength(1);
});
