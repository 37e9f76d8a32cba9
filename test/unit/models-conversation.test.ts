import fc from "fast-check";
import { expect, test } from "vitest";
import { toPrompt } from "../../src/models/model-prompt.js";
import { Replies } from "../../src/models/replies.js";
import { converse } from "../support/model/client.js";
import { PNG_BASE64 } from "../support/model/server.js";
import { bash, call, say } from "../support/model/steps.js";

const CLAUDE = "anthropic/claude-opus-4-8";
const signal = new AbortController().signal;
const image = (url) => ({ role: "user" as const, content: [{ type: "image_url" as const, image_url: { url } }] });
const PNG = image(`data:image/png;base64,${PNG_BASE64}`);

test.each([CLAUDE, "ollama/x", "bedrock/x"])("%s: characters survive being split across chunks", async (model) => {
  const chat = await converse(model, [{ text: "héllo 世界 🎉", chunkBytes: 3 }]);
  expect((await chat.turn()).text).toBe("héllo 世界 🎉");
});

test("ids that a server repeats become unique, and still pair each call with its result", async () => {
  const step = { calls: [{ name: "Bash", args: {}, id: "callfirst" }] };
  const chat = await converse("mistral/x", [step, step]);
  const ids = [(await chat.turn()).toolCalls[0].id, (await chat.turn()).toolCalls[0].id];
  await chat.turn();
  expect(ids).toEqual(["callfirst", expect.stringMatching(/^(?!callfirst)[a-z0-9]{9}$/)]);
  const { messages } = chat.server.requests[2].json;
  expect(messages.flatMap((message) => message.tool_calls ?? []).map(({ id }) => id)).toEqual(ids);
  expect(messages.flatMap((message) => message.tool_call_id ?? [])).toEqual(ids);
});

test.each(['{"command": "l', "[1]", "null"])("the arguments %s reach the tool, but not the history", async (args) => {
  const chat = await converse(CLAUDE, [call("Bash", args)]);
  expect((await chat.turn()).toolCalls[0].function.arguments).toBe(args);
  await chat.turn();
  expect(chat.server.requests[1].json.messages[1].content[0].input).toEqual({});
});

test("two replies with the same words each get their own thinking back", async () => {
  const chat = await converse(CLAUDE, [
    { text: "Done.\n", thinking: "first" },
    { text: "Done.\n", thinking: "second" },
  ]);
  for (const _ of [1, 2, 3]) {
    await chat.turn();
    chat.messages.push({ role: "user", content: "The checks failed." });
  }
  const { messages } = chat.server.requests[2].json;
  expect([messages[1].content[0].thinking, messages[3].content[0].thinking]).toEqual(["first", "second"]);
});

test("thinking that the provider no longer accepts is dropped", async () => {
  const refusal = { status: 400, body: "messages.1.content.0: Invalid `signature` in `thinking` block" };
  const chat = await converse(CLAUDE, [{ ...bash("ls"), thinking: "Hm" }, refusal, say("Fine")]);
  await chat.turn();
  expect((await chat.turn()).text).toBe("Fine");
  expect(chat.server.requests[2].body).not.toContain("signature");
  expect(chat.server.requests[2].toolResults).toEqual(["add.js"]);
});

test("the reply that was used longest ago is forgotten first", () => {
  const replies = new Replies(new Set(), 2500);
  const accept = (text) =>
    replies.accept(
      [
        { type: "reasoning", text: "x".repeat(1000) },
        { type: "text", text },
      ],
      [],
    );
  const partCount = (content) => replies.recall({ role: "assistant", content }, []).length;
  accept("a");
  accept("b");
  partCount("a");
  accept("c");
  expect(["a", "b", "c"].map(partCount)).toEqual([2, 1, 2]);
});

test("any history becomes one in which each call is followed by its result", () => {
  const id = fc.constantFrom("a", "b", "c");
  const content = fc.constantFrom("", " ", "text", null);
  const toolCall = id.map((id) => ({ id, type: "function", function: { name: "Bash", arguments: "{" } }));
  const message = fc.oneof(
    fc.record({ role: fc.constantFrom("system", "user"), content }),
    fc.record({ role: fc.constant("tool"), content, tool_call_id: id }),
    fc.record({ role: fc.constant("assistant"), content, tool_calls: fc.array(toolCall, { maxLength: 2 }) }),
  );
  const property = fc.property(fc.array(message), (messages) => {
    const waiting: string[] = [];
    for (const [index, { role, content }] of toPrompt(messages, new Replies(new Set()), true).entries()) {
      expect(content.length).toBeGreaterThan(0);
      if (role === "system") expect(index).toBe(0);
      if (role === "tool") expect(content[0].toolCallId).toBe(waiting.shift());
      else expect(waiting).toEqual([]);
      if (role === "assistant") waiting.push(...content.flatMap((part) => part.toolCallId ?? []));
    }
    expect(waiting).toEqual([]);
  });
  fc.assert(property, { seed: 1 });
});

test("an image's URL is neither fetched nor passed on", async () => {
  const chat = await converse(CLAUDE, []);
  chat.messages.push(image(`${chat.server.urlFor("x")}/images/generations`));
  await chat.turn();
  expect(chat.server.requests).toMatchObject([{ images: 0 }]);
  expect(chat.server.requests[0].body).not.toContain("127.0.0.1");
});

test.each([
  [400, "unknown variant `image_url`, expected `text`"],
  [404, "No endpoints found that support image input"],
  [500, "image input is not supported"],
])("a model that answers images with %i is asked again without them, from then on", async (status, body) => {
  const chat = await converse("llamacpp/x", (request) => (request.images ? { status, body } : bash("ls")));
  chat.messages.push(PNG);
  await chat.turn();
  await chat.turn();
  expect(chat.server.requests.map(({ images }) => images)).toEqual([1, 0, 0]);
});

test("an output limit that is too high for the model is lowered, from then on", async () => {
  const tooHigh = { status: 400, body: "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]" };
  const chat = await converse("deepseek/x", ({ json }) => (json.max_tokens > 8192 ? tooHigh : bash("ls")));
  await chat.turn();
  await chat.turn();
  expect(chat.server.requests.map(({ json }) => json.max_tokens)).toEqual([32_000, 8192, 8192]);
});

test("a side call keeps its own limit, and pays for no cache write or thinking", async () => {
  const chat = await converse(CLAUDE, [], { inputs: { "reasoning-effort": "high" }, side: say("Summary") });
  const reply = await chat.models.complete(CLAUDE, { messages: chat.messages, max_tokens: 5000 }, signal);
  expect(reply.text).toBe("Summary");
  expect(chat.server.requests[0].json.max_tokens).toBe(5000);
  expect(chat.server.requests[0].body).not.toMatch(/cache_control|thinking/);
});

test.each(["none", "minimal", "low", "medium", "high", "xhigh"])(
  "every package takes the effort %s",
  async (effort) => {
    const ids = "openai anthropic google mistral groq cohere deepseek moonshot xai openrouter azure bedrock vertex zai";
    for (const id of ids.split(" ")) {
      const chat = await converse(`${id}/gpt-5`, [], { inputs: { "reasoning-effort": effort } });
      expect((await chat.turn()).text).toBe("Done.");
    }
  },
);
