import { describe, expect, test } from "vitest";
import { PROVIDERS } from "../../src/config/providers.js";
import { converse, KEY } from "../support/model/client.js";
import { PNG_BASE64, startModelServer } from "../support/model/server.js";
import { bash, say, together } from "../support/model/steps.js";

const bearer = ["authorization", `Bearer ${KEY}`];
const THOUGHT = "Look before editing";
const SIGNATURE = "signature-1";
const compatible = { path: "/chat/completions", auth: bearer, replays: [THOUGHT], effort: '"reasoning_effort":"high"' };

const CASES = [
  { ...compatible, model: "openai/gpt-5.4", replays: [] },
  { ...compatible, model: "openai/qwen3" },
  {
    model: "anthropic/claude-opus-4-8",
    path: "/messages",
    auth: ["x-api-key", KEY],
    replays: [THOUGHT, SIGNATURE],
    effort: '"effort":"high"',
    marks: 4,
  },
  {
    model: "anthropic/claude-haiku-4-5",
    path: "/messages",
    auth: ["x-api-key", KEY],
    replays: [THOUGHT, SIGNATURE],
    effort: '"budget_tokens":24000',
    marks: 4,
  },
  {
    model: "google/gemini-3-pro-preview",
    path: ":streamGenerateContent",
    auth: ["x-goog-api-key", KEY],
    replays: [SIGNATURE],
    effort: '"thinkingLevel":"high"',
  },
  {
    model: "vertex/gemini-2.5-pro",
    path: ":streamGenerateContent",
    auth: ["x-goog-api-key", KEY],
    replays: [SIGNATURE],
    effort: '"thinkingBudget":24000',
  },
  { ...compatible, model: "mistral/mistral-small-latest" },
  { ...compatible, model: "groq/openai/gpt-oss-120b" },
  {
    model: "cohere/command-a-reasoning",
    path: "/chat",
    auth: bearer,
    replays: [],
    effort: '"token_budget":24000',
    cached: 0,
  },
  { ...compatible, model: "deepseek/deepseek-v4-flash" },
  { ...compatible, model: "moonshot/kimi-k2.5", effort: '"thinking":{"type":"enabled"' },
  { ...compatible, model: "xai/grok-4", replays: [] },
  {
    ...compatible,
    model: "openrouter/anthropic/claude-sonnet-4.5",
    replays: [THOUGHT, SIGNATURE],
    effort: '"reasoning":{"effort":"high"}',
    marks: 3,
  },
  {
    model: "azure/my-deployment",
    path: "/responses",
    auth: ["api-key", KEY],
    replays: [`"encrypted_content":"${SIGNATURE}"`],
    effort: '"effort":"high"',
  },
  {
    model: "bedrock/us.anthropic.claude-sonnet-4-6",
    path: "/converse-stream",
    auth: bearer,
    replays: [THOUGHT, SIGNATURE],
    effort: '"effort":"high"',
    marks: 3,
  },
  ...["cloudflare", "minimax", "nvidia", "zai", "ollama_cloud", "ollama", "llamacpp", "gateway"].map((id) => ({
    ...compatible,
    model: `${id}/maker/model`,
  })),
];

const MARK = /"cache_control"|"cachePoint"/g;

/** Marks move from turn to turn, and are no part of the cached prefix. */
function withoutMarks(body: string) {
  return JSON.parse(body, (key, value) => {
    if (key === "cache_control") return undefined;
    if (!Array.isArray(value)) return value;
    const parts = value.filter((part) => !part?.cachePoint);
    return key === "content" && parts.length === 1 && parts[0].type === "text" ? parts[0].text : parts;
  });
}

function expectSamePrefix(earlier: string, later: string) {
  const [before, after] = [withoutMarks(earlier), withoutMarks(later)];
  const history = ["messages", "input", "contents"].find((key) => key in before) as string;
  after[history].length = before[history].length;
  expect(JSON.stringify(after)).toBe(JSON.stringify(before));
}

test("every provider has a case", () => {
  expect(new Set(CASES.map(({ model }) => model.split("/")[0]))).toEqual(new Set(Object.keys(PROVIDERS)));
});

describe.each(CASES)("$model", ({ model, path, auth, replays, effort, marks = 0, cached = 600 }) => {
  test("carries a tool call through its turns", async () => {
    const first = { ...together(say("Looking."), bash("ls")), thinking: THOUGHT };
    const last = { text: "Fixed ✅", usage: { input: 900, output: 20, cached } };
    const chat = await converse(model, [first, bash("pwd"), last], { inputs: { "reasoning-effort": "high" } });

    expect(await chat.turn()).toMatchObject({
      text: "Looking.",
      finishReason: "tool_calls",
      toolCalls: [{ function: { name: "Bash", arguments: '{"command":"ls"}' } }],
    });
    chat.messages.push({ role: "user", content: "A reminder." });
    await chat.turn();
    expect(await chat.turn()).toMatchObject({ text: "Fixed ✅", finishReason: "stop", inputTokens: 900 });

    const [one, two, three] = chat.server.requests;
    expect(one.path).toContain(path);
    expect(one.headers[auth[0]]).toBe(auth[1]);
    expect(one).toMatchObject({ system: "You fix bugs.", tools: ["Bash", "Read"] });
    expect(one.body).toContain(effort);
    expect(two.toolResults).toEqual(["add.js"]);
    for (const part of replays) expect(two.body).toContain(part);
    expect(two.body.match(MARK) ?? []).toHaveLength(marks);
    expectSamePrefix(one.body, two.body);
    expectSamePrefix(two.body, three.body);
    expect(chat.metered()).toEqual(chat.server.totals);
    expect(chat.usage().estimated).toBe(false);
  });

  test("retries a stream that ends early, and passes on only the whole reply", async () => {
    const broken = together(say("Half"), bash("rm x"));
    const chat = await converse(model, [{ ...broken, cut: true }, { ...broken, cut: "reset" }, say("Whole")]);
    expect(await chat.turn()).toMatchObject({ text: "Whole", toolCalls: [] });
    expect(chat.server.requests).toHaveLength(3);
  });

  test("sends an image, and reports a reply that ran out of room", async () => {
    const chat = await converse(model, [{ text: "A red", finish: "length" }]);
    const url = `data:image/png;base64,${PNG_BASE64}`;
    chat.messages.push({ role: "user", content: [{ type: "image_url", image_url: { url } }] });
    expect((await chat.turn()).finishReason).toBe("length");
    expect(chat.server.requests[0].images).toBe(1);
  });

  test("names the input for a bad key", async () => {
    const chat = await converse(model, [{ status: 401, body: "Who are you?" }]);
    await expect(chat.turn()).rejects.toMatchObject({
      message: expect.stringMatching(/did not accept the key.*Who are you/),
      remedy: expect.stringContaining(`${model.split("/")[0].replace("_", "-")}-api-key`),
    });
  });
});

test("OpenAI's own host gets the Responses API", async () => {
  const server = await startModelServer();
  const asked: string[] = [];
  const toLoopback = (url, init) => {
    asked.push(url);
    return fetch(`${server.urlFor("openai")}/responses`, init);
  };
  const connection = { apiKey: KEY, baseURL: PROVIDERS.openai.url as string, fetch: toLoopback };
  const model = await PROVIDERS.openai.load("gpt-5.4", connection, undefined as never);
  const { stream } = await model.doStream({ prompt: [{ role: "user", content: [{ type: "text", text: "Hi" }] }] });
  await stream.pipeTo(new WritableStream());
  await server.close();
  expect(asked).toEqual(["https://api.openai.com/v1/responses"]);
});

test("the Responses API stores nothing, caches by repository and is not strict", async () => {
  const chat = await converse("azure/gpt-5.4", []);
  await chat.turn();
  expect(chat.server.requests[0].json).toMatchObject({
    store: false,
    include: ["reasoning.encrypted_content"],
    prompt_cache_key: expect.stringMatching(/^\w{32}$/),
    tools: [{ strict: false }, { strict: false }],
  });
});

test("Mistral never gets a user message straight after a tool message", async () => {
  const chat = await converse("mistral/devstral-latest", [bash("ls")]);
  await chat.turn();
  chat.messages.push({ role: "user", content: "A reminder." });
  await chat.turn();
  const roles = chat.server.requests[1].messages.map(({ role }) => role);
  expect(roles).toEqual(["user", "assistant", "tool", "assistant", "user"]);
});
